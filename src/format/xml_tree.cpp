#include "format/xml_tree.h"

#include <algorithm>
#include <functional>
#include <map>
#include <set>
#include <span>

#include "engine/xml/xml_reader.h"
#include "format/decoding.h"

namespace weir::format {
namespace {

using Kind = XmlItem::Kind;

class TreeBuilder final : public engine::XmlHandler {
 public:
  TreeBuilder(std::string_view document, engine::Arena& arena, std::vector<XmlItem>& nodes)
      : document_(document), arena_(arena), nodes_(nodes) {}

  void start_element(engine::XmlName name,
                     std::span<const engine::XmlAttribute> attributes) override {
    end_text();
    add(Kind::kElement, name, document_.substr(extent().first, extent().second - extent().first));
    open_ = nodes_.size() - 1;
    for (const auto& [attribute, value] : attributes) {
      add(Kind::kAttribute, attribute, keep_in(arena_, value));
    }
  }

  void text(std::string_view piece) override { text_ += piece; }

  void end_element() override {
    end_text();
    XmlItem& element = nodes_[open_];
    element.size = static_cast<std::uint32_t>(nodes_.size() - open_);
    const std::size_t start = element.text.data() - document_.data();
    element.text = document_.substr(start, std::max(extent().second, start) - start);
    open_ -= element.from_parent;
  }

 private:
  void add(Kind kind, engine::XmlName name, std::string_view text) {
    // A URI may be long, and is that of any number of names.
    auto uri = uris_.find(name.uri);
    if (uri == uris_.end()) uri = uris_.insert(keep_in(arena_, name.uri)).first;
    nodes_.push_back({kind, 1, static_cast<std::uint32_t>(nodes_.size() - open_), *uri,
                      keep_in(arena_, name.prefix), keep_in(arena_, name.local), text});
  }

  void end_text() {
    if (!text_.empty()) add(Kind::kText, {}, keep_in(arena_, text_));
    text_.clear();
  }

  std::string_view document_;
  engine::Arena& arena_;
  std::vector<XmlItem>& nodes_;
  std::set<std::string_view> uris_;
  std::size_t open_ = 0;
  std::string text_;
};

void append_name(const XmlItem& node, std::string& out) {
  if (!node.prefix.empty()) out.append(node.prefix) += ':';
  out += node.name;
}

class MarkupWriter {
 public:
  explicit MarkupWriter(std::string& out) : out_(out) {}

  void write(const XmlItem& node) {
    if (node.kind == Kind::kDocument) {
      for (const XmlItem& inner : node) write(inner);
    } else if (node.is_element()) {
      write_element(node);
    } else {
      append_xml_text(node.text, false, out_);
    }
    // A namespace that is declared once outside may have to be declared many times inside.
    constexpr std::size_t kLongest = std::size_t{256} << 20;
    if (out_.size() > kLongest) throw Malformed("the markup for a column is larger than 256 MB");
  }

 private:
  void write_element(const XmlItem& element) {
    std::vector<std::string_view> declared;
    append_name(element, out_ += '<');
    declare(element, declared);
    auto inner = element.begin();
    for (; inner != element.end() && (*inner).kind == Kind::kAttribute; ++inner) {
      if (!(*inner).prefix.empty()) declare(*inner, declared);
      append_name(*inner, out_ += ' ');
      write_value((*inner).text);
    }
    if (inner == element.end()) {
      out_ += "/>";
    } else {
      out_ += '>';
      for (; inner != element.end(); ++inner) write(*inner);
      append_name(element, out_ += "</");
      out_ += '>';
    }
    for (const std::string_view prefix : declared) scopes_[prefix].pop_back();
  }

  void declare(const XmlItem& node, std::vector<std::string_view>& declared) {
    std::vector<std::string_view>& uris = scopes_[node.prefix];
    if (node.prefix == "xml" || node.uri == (uris.empty() ? "" : uris.back())) return;
    uris.push_back(node.uri);
    declared.push_back(node.prefix);
    out_.append(node.prefix.empty() ? " xmlns" : " xmlns:").append(node.prefix);
    write_value(node.uri);
  }

  void write_value(std::string_view value) {
    append_xml_text(value, true, out_ += "=\"");
    out_ += '"';
  }

  std::string& out_;
  std::map<std::string_view, std::vector<std::string_view>> scopes_;  // URIs by prefix
};

}  // namespace

const XmlItem* XmlItem::child(Kind wanted, std::string_view local_name) const {
  for (const XmlItem& each : *this) {
    if (each.kind == wanted && each.name == local_name) return &each;
  }
  return nullptr;
}

bool XmlItem::has_elements() const {
  return std::any_of(this + 1, this + size, std::mem_fn(&XmlItem::is_element));
}

void XmlItem::append_text(std::string& out) const {
  if (kind == Kind::kAttribute) out += text;
  for (const XmlItem& each : std::span(this, size)) {
    if (each.kind == Kind::kText) out += each.text;
  }
}

void XmlItem::append_markup(std::string& out) const { MarkupWriter(out).write(*this); }

void read_xml_tree(std::string_view document, engine::Arena& arena, std::vector<XmlItem>& nodes) {
  nodes.assign(1, {});
  TreeBuilder builder(document, arena, nodes);
  try {
    engine::read_xml(document, builder, {.bytes = SIZE_MAX, .depth = kMaxDepth});
  } catch (const engine::XmlError& error) {
    throw Malformed(std::string("invalid XML at ") + error.what());
  }
  nodes[0].size = static_cast<std::uint32_t>(nodes.size());
}

void append_xml_text(std::string_view text, bool is_attribute, std::string& out) {
  for (const char byte : text) {
    if (byte == '&' || byte == '<' || byte == '>') {
      out += byte == '&' ? "&amp;" : byte == '<' ? "&lt;" : "&gt;";
    } else if (byte == '\n' || byte == '\r' || (is_attribute && (byte == '\t' || byte == '"'))) {
      out.append("&#").append(std::to_string(byte)) += ';';
    } else {
      out += byte;
    }
  }
}

}  // namespace weir::format
