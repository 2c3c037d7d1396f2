#include "engine/models/element.h"

#include <algorithm>

#include "engine/models/values.h"
#include "engine/xml/xml_reader.h"

namespace weir::engine::models {

class TreeBuilder final : public XmlHandler {
 public:
  TreeBuilder(std::deque<Element>& elements, Arena& strings, const Recode& recode)
      : elements_(elements), strings_(strings), recode_(recode) {}

  void start_element(XmlName name, std::span<const XmlAttribute> attributes) override {
    Element& element = elements_.emplace_back();
    element.name_ = keep(name.local);
    element.line_ = static_cast<std::uint32_t>(position().line);
    nodes_ += 1 + attributes.size();
    if (nodes_ > kMaxDocumentNodes) {
      element.past_limit("more than " + std::to_string(kMaxDocumentNodes) +
                         " elements and attributes");
    }
    element.attributes_.reserve(attributes.size());
    for (const XmlAttribute& each : attributes) {
      // Those of another namespace, such as xsi:schemaLocation, are not PMML's.
      if (each.name.uri.empty())
        element.attributes_.push_back({keep(each.name.local), keep(each.value)});
    }
    // The specification lets any reader pass over an Extension.
    if (name.local == "Extension") element.use_ = Element::Use::kSkipped;
    if (!open_.empty()) {
      element.parent_ = open_.back();
      open_.back()->children_.push_back(&element);
    }
    open_.push_back(&element);
    text_.clear();
  }

  void text(std::string_view piece) override { text_.append(piece); }

  void end_element() override {
    if (open_.back()->children_.empty()) open_.back()->text_ = keep(text_);
    open_.pop_back();
    text_.clear();
  }

 private:
  std::string_view keep(std::string_view text) {
    if (text.empty()) return "";
    std::string recoded;
    if (recode_ && std::ranges::any_of(text, [](unsigned char byte) { return byte >= 0x80; }))
      text = recoded = recode_(text);
    char* place = strings_.allocate<char>(text.size());
    return {place, text.copy(place, text.size())};
  }

  std::deque<Element>& elements_;
  Arena& strings_;
  const Recode& recode_;
  std::vector<Element*> open_;
  std::string text_;
  std::size_t nodes_ = 0;
};

Document::Document(std::string_view utf8, const Recode& recode) {
  TreeBuilder builder(elements_, strings_, recode);
  try {
    read_xml(utf8, builder, {.bytes = kMaxDocumentBytes, .depth = kMaxDocumentDepth});
  } catch (const XmlError& error) {
    throw ModelError(error.kind() == XmlError::Kind::kLimit ? ModelError::Kind::kLimit
                                                            : ModelError::Kind::kMalformed,
                     std::string("PMML cannot be read at ") + error.what());
  }
}

std::optional<std::string_view> Element::find(std::string_view attribute) const {
  const auto found = std::ranges::find(attributes_, attribute, &Attribute::name);
  if (found == attributes_.end()) return std::nullopt;
  found->is_read = true;
  return found->value;
}

std::string_view Element::string(std::string_view attribute) const {
  const std::optional<std::string_view> value = find(attribute);
  if (!value) malformed("lacks the attribute " + std::string(attribute));
  return *value;
}

double Element::number(std::string_view attribute) const {
  const std::string_view text = string(attribute);
  const std::optional<double> value = parse_number(text);
  if (!value || std::isnan(*value))
    malformed("has " + std::string(attribute) + "=" + in_quotes(text) + ", which is not a number");
  return *value;
}

std::optional<double> Element::find_number(std::string_view attribute) const {
  return find(attribute) ? std::optional(number(attribute)) : std::nullopt;
}

double Element::number(std::string_view attribute, double otherwise) const {
  return find_number(attribute).value_or(otherwise);
}

double Element::count(std::string_view attribute) const {
  const double value = number(attribute);
  if (value < 0 || std::isinf(value))
    malformed("has a negative or infinite " + std::string(attribute));
  return value;
}

bool Element::flag(std::string_view attribute, bool otherwise) const {
  return choice<bool>(attribute, {{"true", true}, {"1", true}, {"false", false}, {"0", false}},
                      otherwise ? "true" : "false");
}

void Element::allow_only(std::string_view attribute, std::string_view value) const {
  if (find(attribute).value_or(value) != value) refuse_value(attribute);
}

const Element* Element::find_child(std::string_view name) const {
  const auto found = std::ranges::find(children_, name, &Element::name_);
  if (found == children_.end()) return nullptr;
  (*found)->use_ = Use::kRead;
  return *found;
}

const Element& Element::child(std::string_view name) const {
  const Element* found = find_child(name);
  if (found == nullptr) malformed("lacks the element " + std::string(name));
  return *found;
}

std::vector<const Element*> Element::children(std::string_view name) const {
  std::vector<const Element*> found;
  for (const Element* each : children_) {
    if (each->name_ != name) continue;
    each->use_ = Use::kRead;
    found.push_back(each);
  }
  return found;
}

const Element& Element::next_child(const char* what) const {
  const auto found = std::ranges::find(children_, Use::kUnread, &Element::use_);
  if (found == children_.end()) malformed(std::string("lacks ") + what);
  (*found)->use_ = Use::kRead;
  return **found;
}

std::vector<const Element*> Element::other_children() const {
  std::vector<const Element*> found;
  for (const Element* each : children_) {
    if (each->use_ != Use::kUnread) continue;
    each->use_ = Use::kRead;
    found.push_back(each);
  }
  return found;
}

// Spaces divide the items, except between double quotes, where \" stands for a quote.
std::vector<std::string> Element::items() const {
  if (name_ != "Array") refuse();
  skip_attributes({"type"});
  std::vector<std::string> found;
  for (std::string_view rest = without_spaces(text_); !rest.empty(); rest = without_spaces(rest)) {
    if (found.size() == kMaxDocumentNodes)
      past_limit("more than " + std::to_string(kMaxDocumentNodes) + " items in an array");
    std::string& item = found.emplace_back();
    if (!rest.starts_with('"')) {
      item = rest.substr(0, rest.find_first_of(" \t\r\n"));
      rest.remove_prefix(item.size());
      continue;
    }
    for (rest.remove_prefix(1); !rest.starts_with('"'); rest.remove_prefix(1)) {
      if (rest.empty()) malformed("has a quote that is not closed");
      if (rest.starts_with("\\\"")) rest.remove_prefix(1);
      item.push_back(rest.front());
    }
    rest.remove_prefix(1);
  }
  const auto size = static_cast<double>(found.size());
  if (number("n", size) != size) malformed("does not have as many items as n says");
  return found;
}

std::vector<double> Element::numbers() const {
  std::vector<double> found;
  for (const std::string& item : items()) {
    const std::optional<double> value = parse_number(item);
    if (!value || !std::isfinite(*value))
      malformed("has " + in_quotes(item) + ", which is not a number");
    found.push_back(*value);
  }
  return found;
}

void Element::skip_attributes(Names names) const {
  for (const Attribute& each : attributes_) {
    if (std::ranges::count(names, each.name) != 0) each.is_read = true;
  }
}

void Element::skip_children(Names names) const {
  for (const Element* each : children_) {
    if (each->use_ == Use::kUnread && std::ranges::count(names, each->name_) != 0)
      each->use_ = Use::kSkipped;
  }
}

void Element::fail(ModelError::Kind kind, const std::string& message) const {
  throw ModelError(kind, message + " (line " + std::to_string(line_) + ")");
}

void Element::malformed(const std::string& problem) const {
  fail(ModelError::Kind::kMalformed, "PMML element " + std::string(name_) + " " + problem);
}

void Element::past_limit(const std::string& problem) const {
  fail(ModelError::Kind::kLimit, "PMML document has " + problem);
}

void Element::refuse() const {
  fail(ModelError::Kind::kUnsupported,
       "PMML element " + std::string(name_) + " is not supported" +
           (parent_ == nullptr ? "" : " in " + std::string(parent_->name_)));
}

void Element::refuse(const std::string& what) const {
  fail(ModelError::Kind::kUnsupported,
       what + " is not supported in PMML element " + std::string(name_));
}

void Element::refuse_value(std::string_view attribute) const {
  refuse(std::string(attribute) + "=" + in_quotes(find(attribute).value_or("")));
}

void Element::check_all_read() const {
  for (const Attribute& each : attributes_) {
    if (!each.is_read) refuse("attribute " + std::string(each.name));
  }
  for (const Element* each : children_) {
    if (each->use_ == Use::kUnread) each->refuse();
    if (each->use_ == Use::kRead) each->check_all_read();
  }
}

}  // namespace weir::engine::models
