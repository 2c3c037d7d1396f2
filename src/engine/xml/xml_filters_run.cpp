// One document's pass through the automaton of xml_filters.h.
#include <algorithm>
#include <array>
#include <cmath>
#include <unordered_set>
#include <utility>

#include "engine/xml/xml_filters.h"
#include "engine/xml/xml_reader.h"

namespace weir::engine {
namespace {

constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();
constexpr std::size_t kWorkBetweenPolls = 1 << 14;
constexpr std::size_t kFindingsKept = 256;

template <typename T>
void sort_distinct(std::vector<T>& values) {
  std::ranges::sort(values);
  values.erase(std::unique(values.begin(), values.end()), values.end());
}

// All that any term can ask about the values of a set of nodes.
struct Summary {
  std::size_t order = 0;  // in the document, of the first node
  const std::string* buffer = nullptr;
  std::size_t offset = 0;
  std::size_t size = 0;
  double least = kNaN;
  double greatest = kNaN;
  bool has_nan = false;
  bool texts_differ = false;

  [[nodiscard]] std::string_view first() const {
    return buffer == nullptr ? std::string_view() : std::string_view(*buffer).substr(offset, size);
  }

  void merge(Summary other) {
    if (other.order < order) std::swap(*this, other);
    least = std::fmin(least, other.least);
    greatest = std::fmax(greatest, other.greatest);
    has_nan = has_nan || other.has_nan;
    // No literal equals a longer text, so those need not be compared.
    texts_differ =
        texts_differ || other.texts_differ || size > kMaxPathBytes || first() != other.first();
  }
};

}  // namespace

class XmlFilters::Run final : public XmlHandler {
 public:
  Run(const XmlFilters& filters, void (*poll)()) : in_(filters), poll_(poll) {}

  std::vector<std::uint32_t> match(std::string_view document) {
    frames_.emplace_back();
    activate(frames_[0], kRoot);
    begin_value(frames_[0], texts_);
    read_xml(document, *this);
    settle();
    std::ranges::sort(matches_);
    return std::move(matches_);
  }

  void start_element(XmlName name, std::span<const XmlAttribute> attributes) override {
    end_text();
    const unsigned leads_to = open(XmlNode::kElement, name, texts_).leads_to;
    name_parts(name);
    if ((leads_to & bit(XmlNode::kAttribute)) == 0) return;
    for (const XmlAttribute& each : attributes) attribute(each);
  }

  void text(std::string_view piece) override {
    begin_text(is_in_cdata_ ? Text::kCdata : Text::kPlain);
    if (capturing_ > 0) texts_ += piece;
  }

  void end_element() override {
    end_text();
    close();
  }

  void comment_or_instruction() override { end_text(); }

  // As in xpath_exists(), CDATA is a text node apart from plain text. A run of sections is one.
  void cdata(bool begins) override {
    is_in_cdata_ = begins;
    if (begins) begin_text(Text::kCdata);
  }

 private:
  enum class Text { kAbsent, kPlain, kCdata };

  // A term is true of this node or one below, and is on its way up to the term's `from`.
  struct Finding {
    Id at;  // the state of this node that it has reached
    Id term;
    Summary values;  // for a route's summary

    [[nodiscard]] std::uint64_t key() const { return edge(at, term); }
  };

  // An open node.
  struct Frame {
    std::vector<Id> states;  // in order
    std::vector<Finding> findings;
    std::size_t compacted = 0;  // how many there were when last merged
    unsigned leads_to = 0;
    bool needs_value = false;
    Summary value;

    [[nodiscard]] bool has(Id state) const { return std::ranges::binary_search(states, state); }
  };

  // Going down

  Frame& open(XmlNode node, XmlName name, const std::string& buffer) {
    if (++depth_ == frames_.size()) frames_.emplace_back();
    const Frame& parent = frames_[depth_ - 1];
    Frame& frame = frames_[depth_];
    frame.states.clear();
    frame.findings.clear();
    frame.compacted = 0;
    frame.leads_to = 0;
    frame.needs_value = false;

    std::array<Id, 3> tests = {kNone, kNone, kNone};
    if ((parent.leads_to & bit(node)) != 0) {
      tests[0] = in_.find_name(node, {}, {});
      if (!name.local.empty()) {
        tests[1] = in_.find_name(node, name.uri, name.local);
        if (!name.uri.empty()) tests[2] = in_.find_name(node, name.uri, {});
      }
    }
    for (const Id state : parent.states) {
      if (in_.states_[state].is_loop && node == XmlNode::kElement) activate(frame, state);
      if ((in_.states_[state].leads_to & bit(node)) == 0) continue;
      for (const Id test : tests) {
        if (test != kNone) activate(frame, follow(in_.steps_, state, test));
      }
    }
    sort_distinct(frame.states);
    begin_value(frame, buffer);
    work(parent.states.size() + 1);
    return frame;
  }

  void activate(Frame& frame, Id id) const {
    for (; id != kNone; id = in_.states_[id].loop) {
      frame.states.push_back(id);
      frame.leads_to |= in_.states_[id].leads_to;
      frame.needs_value |= in_.states_[id].needs_value;
    }
  }

  void begin_value(Frame& frame, const std::string& buffer) {
    frame.value = {.order = nodes_++, .buffer = &buffer, .offset = buffer.size()};
    if (frame.needs_value) ++capturing_;
  }

  void attribute(const XmlAttribute& attribute) {
    if (open(XmlNode::kAttribute, attribute.name, attributes_).needs_value)
      attributes_ += attribute.value;
    name_parts(attribute.name);
    close();
  }

  void name_parts(XmlName name) {
    for (const auto& [node, part] :
         {std::pair(XmlNode::kLocalName, name.local), std::pair(XmlNode::kNamespace, name.uri)}) {
      if ((frames_[depth_].leads_to & bit(node)) == 0) continue;
      open(node, {}, *names_.emplace(part).first).value.offset = 0;
      work(part.size());
      close();
    }
  }

  void begin_text(Text kind) {
    if (text_ == kind) return;
    end_text();
    if ((frames_[depth_].leads_to & bit(XmlNode::kText)) == 0) return;
    open(XmlNode::kText, {}, texts_);
    name_parts({});
    text_ = kind;
  }

  void end_text() {
    if (std::exchange(text_, Text::kAbsent) != Text::kAbsent) close();
  }

  // Coming up

  void close() {
    settle();
    Frame& frame = frames_[depth_];
    Frame& parent = frames_[--depth_];
    for (const Finding& finding : frame.findings) {
      const State& at = in_.states_[finding.at];
      if (at.is_loop) {
        if (parent.has(finding.at)) parent.findings.push_back(finding);
      } else if (finding.at != in_.terms_[finding.term].from) {
        parent.findings.push_back({at.parent, finding.term, finding.values});
      }
    }
    // Or each level of a deep document would keep room for all that has passed through it.
    if (frame.findings.capacity() > kFindingsKept) frame.findings = std::vector<Finding>();
    if (parent.findings.size() > 2 * parent.compacted + 64) compact(parent);
  }

  // Evaluates the terms that the innermost node may make true.
  void settle() {
    Frame& frame = frames_[depth_];
    std::vector<Finding>& findings = frame.findings;
    // What has reached a loop has also reached the state before the //, if this node has that.
    for (std::size_t i = 0, count = findings.size(); i < count; ++i) {
      const State& at = in_.states_[findings[i].at];
      if (at.is_loop && frame.has(at.parent))
        findings.push_back({at.parent, findings[i].term, findings[i].values});
    }
    woken_.clear();
    note_value(frame);
    compact(frame);
    for (const Finding& finding : findings) {
      if (finding.at == in_.terms_[finding.term].from) wake(finding);
    }
    sort_distinct(woken_);
    std::erase_if(woken_, [&](Id id) { return !is_true(in_.terms_[id].operands[0], frame); });
    for (const Id id : woken_) {
      const Term& term = in_.terms_[id];
      matches_.insert(matches_.end(), term.filters.begin(), term.filters.end());
      findings.push_back({term.to, id, {}});
    }
  }

  void note_value(Frame& frame) {
    if (frame.needs_value) {
      --capturing_;
      frame.value.size = frame.value.buffer->size() - frame.value.offset;
    }
    constexpr unsigned kNumeric = bit(Op::kEquals) | bit(Op::kDiffers) | bit(Op::kLess) |
                                  bit(Op::kAtMost) | bit(Op::kGreater) | bit(Op::kAtLeast);
    Summary& value = frame.value;
    bool is_parsed = false;
    for (const Id at : frame.states) {
      const State& state = in_.states_[at];
      woken_.insert(woken_.end(), state.sleepless.begin(), state.sleepless.end());
      for (const Id id : state.routes) {
        const Route& route = in_.routes_[id];
        if ((route.ops & kNumeric) != 0 && !std::exchange(is_parsed, true)) {
          value.least = value.greatest = xml_number(value.first());
          value.has_nan = std::isnan(value.least);
          work(value.size);
        }
        for (const Id term : {route.is_summarized ? route.summary : kNone,
                              in_.find_value(id, Op::kTextEquals, value.first()),
                              in_.find_value(id, Op::kEquals, {}, value.least)}) {
          if (term != kNone) frame.findings.push_back({at, term, value});
        }
      }
    }
  }

  // Sorts the findings, and merges those of one term.
  void compact(Frame& frame) {
    std::vector<Finding>& findings = frame.findings;
    work(findings.size());
    std::ranges::sort(findings, {}, &Finding::key);
    std::size_t kept = 0;
    for (const Finding& finding : findings) {
      if (kept == 0 || findings[kept - 1].key() != finding.key()) {
        findings[kept++] = finding;
      } else if (in_.terms_[finding.term].op == Op::kExists) {
        findings[kept - 1].values.merge(finding.values);
      }
    }
    findings.resize(kept);
    frame.compacted = kept;
  }

  void wake(Id id) {
    if (id == kNone) return;
    const std::vector<Id>& sleepers = in_.terms_[id].wakes;
    woken_.insert(woken_.end(), sleepers.begin(), sleepers.end());
  }

  void wake(const Finding& finding) {
    wake(finding.term);
    const Term& term = in_.terms_[finding.term];
    if (term.op != Op::kExists) return;
    const Route& route = in_.routes_[term.route];
    const Summary& values = finding.values;
    for (const Id id : route.by_presence) wake(id);
    for (const Threshold& bound : route.by_greatest) {
      if (std::isnan(values.greatest) || values.greatest < bound.number) break;
      wake(bound.term);
    }
    for (const Threshold& bound : route.by_least) {
      if (std::isnan(values.least) || values.least > bound.number) break;
      wake(bound.term);
    }
    const std::string_view text = values.first();
    if ((route.ops & bit(Op::kNormalizesTo)) != 0) {
      work(text.size());
      wake(in_.find_value(term.route, Op::kNormalizesTo, normalize_space(text)));
    }
    spelled_.clear();
    if (route.prefixes != kNone) find_prefixes(route.prefixes, text);
    for (std::size_t i = 0; route.contained != kNone && i < text.size(); ++i)
      find_prefixes(route.contained, text.substr(i));
    for (const Id id : spelled_) wake(id);
  }

  void find_prefixes(Id node, std::string_view text) {
    for (const unsigned char letter : text) {
      work(1);
      node = follow(in_.letters_, node, letter);
      if (node == kNone) return;
      if (in_.spelled_[node] != kNone) spelled_.insert(in_.spelled_[node]);
    }
  }

  static const Summary* find(const Frame& frame, Id at, Id term) {
    const auto found = std::ranges::lower_bound(frame.findings, edge(at, term), {}, &Finding::key);
    return found != frame.findings.end() && found->key() == edge(at, term) ? &found->values
                                                                           : nullptr;
  }

  bool is_true(Id id, const Frame& frame) {
    const Term& term = in_.terms_[id];
    const auto holds = [&](Id operand) { return is_true(operand, frame); };
    work(1);
    switch (term.op) {
      case Op::kAnd:
        return std::ranges::all_of(term.operands, holds);
      case Op::kOr:
        return std::ranges::any_of(term.operands, holds);
      case Op::kNot:
        return !holds(term.operands[0]);
      case Op::kExists:
      case Op::kHolds:
      case Op::kTextEquals:
      case Op::kEquals:
        return find(frame, term.from, id) != nullptr;
      default:
        break;
    }
    const Summary* values = find(frame, term.from, in_.routes_[term.route].summary);
    if (term.op < Op::kContains) return values != nullptr && compare(term, *values);
    const std::string_view text = values == nullptr ? std::string_view() : values->first();
    if (term.op == Op::kStartsWith) return text.starts_with(term.text);
    work(text.size());
    if (term.op == Op::kContains) return text.find(term.text) != std::string_view::npos;
    return normalize_space(text) == term.text;
  }

  static bool compare(const Term& term, const Summary& values) {
    switch (term.op) {
      case Op::kTextDiffers:
        return values.texts_differ || values.first() != term.text;
      case Op::kDiffers:
        return values.has_nan || values.least != term.number || values.greatest != term.number;
      case Op::kLess:
        return values.least < term.number;
      case Op::kAtMost:
        return values.least <= term.number;
      case Op::kGreater:
        return values.greatest > term.number;
      default:
        return values.greatest >= term.number;
    }
  }

  void work(std::size_t amount) {
    if ((work_ += amount) < kWorkBetweenPolls) return;
    work_ = 0;
    if (poll_ != nullptr) poll_();
  }

  const XmlFilters& in_;
  void (*poll_)();
  std::size_t work_ = 0;

  std::vector<Frame> frames_;  // those past depth_ are kept for their memory
  std::size_t depth_ = 0;
  std::size_t nodes_ = 0;
  Text text_ = Text::kAbsent;  // what the innermost frame is
  bool is_in_cdata_ = false;

  // The values that some term needs. An element's is all the text that came while it was open.
  std::string texts_;
  std::string attributes_;
  std::unordered_set<std::string>
      names_;  // each once, since a short prefix can stand for a long URI
  int capturing_ = 0;

  std::vector<Id> woken_;
  std::unordered_set<Id> spelled_;
  std::vector<std::uint32_t> matches_;
};

std::vector<std::uint32_t> XmlFilters::match(std::string_view document, void (*poll)()) const {
  return Run(*this, poll).match(document);
}

}  // namespace weir::engine
