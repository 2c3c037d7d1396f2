//   WHERE w PREFERRING a LOWEST AND b AROUND 5 GROUPING g TOP 3
//
// becomes
//
//   WHERE (w) AND weir_internal.preferring('(<<)', 3, a, weir_internal.distance(b, 5, 5), g)
//
// Each base preference is reduced to a score, of which either less or more is better. The string
// says which, and how they combine; see engine/ranking/preference.h.
#include <utility>

#include "syntax/clause_writer.h"
#include "syntax/error.h"
#include "syntax/quoting.h"

namespace weir::syntax {
namespace {

constexpr const char* kBaseHint =
    "A preference is an expression followed by LOWEST, HIGHEST, AROUND, BETWEEN, IN, NOT IN or "
    "LAYERED.";

// With the other arguments, they must fit in a call of a function.
constexpr std::size_t kMaxTerms = 90;
constexpr int kMaxPreferenceNesting = 50;

struct Base {
  enum class Kind { kValue, kDistance, kLayers };
  Kind kind = Kind::kValue;
  Range value;
  std::vector<Range> operands = {};  // two bounds; or the layers, of which OTHERS is empty
};

class Rule {
 public:
  Rule(ClauseWriter& writer, Place begin)
      : writer_(writer), tokens_(writer.tokens()), begin_(begin), at_(begin) {
    shape_ = priorities(0);
    if (accept("grouping")) {
      do {
        grouping_.push_back(operand(","));
        refuse_position(tokens_, grouping_.back());
      } while (accept(","));
    }
    if (bases_.size() + grouping_.size() > kMaxTerms) {
      throw Error(Fault::kTooLong, tokens_[begin].offset,
                  "PREFERRING can have at most " + std::to_string(kMaxTerms) +
                      " preferences and GROUPING columns");
    }
  }

  void read_top() {
    if (accept("top")) top_ = operand();
  }

  [[nodiscard]] Place end() const { return at_; }

  void write() {
    writer_.insert("weir_internal.preferring('" + shape_ + "',", begin_);
    top_.empty() ? writer_.insert("NULL", begin_) : writer_.copy_in_parentheses(top_);
    if (!top_.empty()) writer_.insert("::pg_catalog.int8", top_.begin);
    for (const Base& base : bases_) {
      writer_.insert(",", base.value.begin);
      write(base);
    }
    for (const Range key : grouping_) {
      writer_.insert(",", key.begin);
      writer_.copy_in_parentheses(key);
    }
    writer_.insert(")", at_);
  }

 private:
  bool accept(std::string_view phrase) {
    if (!tokens_.at(at_, phrase)) return false;
    at_ += std::ranges::count(phrase, ' ') + 1;
    return true;
  }

  [[nodiscard]] bool ends_preference(Place place) const {
    return tokens_.at_end_of_group(place) || tokens_.at_later_clause(place) ||
           tokens_.at(place, {"and", "prior to", "grouping", "top"});
  }

  Range operand(std::string_view separator = "and") {
    const Range range = tokens_.until(
        at_, [&](Place place) { return ends_preference(place) || tokens_.at(place, separator); });
    if (range.empty()) fail_at(tokens_[at_]);
    at_ = range.end;
    return range;
  }

  // What is inside the parentheses that come next.
  Range group() {
    const Place open = at_;
    at_ = tokens_.after_item(open);
    if (!tokens_.at(open, "(")) fail_at(tokens_[open]);
    if (!tokens_.at(at_ - 1, ")")) fail_at(tokens_[at_]);
    if (at_ == open + 2) fail_at(tokens_[at_ - 1]);
    return {open + 1, at_ - 1};
  }

  template <typename Part>
  std::string list(std::string_view separator, std::string_view brackets, Part part) {
    std::string shape = part();
    if (!tokens_.at(at_, separator)) return shape;
    while (accept(separator)) shape += part();
    return brackets[0] + shape + brackets[1];
  }

  std::string priorities(int depth) {
    if (depth > kMaxPreferenceNesting) {
      throw Error(Fault::kTooDeep, tokens_[at_].offset,
                  "preference is nested more than " + std::to_string(kMaxPreferenceNesting) +
                      " levels deep");
    }
    return list("prior to", "[]", [&] { return list("and", "()", [&] { return term(depth); }); });
  }

  std::string term(int depth) {
    if (!tokens_.at(at_, "(") || !ends_preference(tokens_.after_item(at_))) return base();
    ++at_;
    std::string shape = priorities(depth + 1);
    if (!accept(")")) fail_at(tokens_[at_]);
    return shape;
  }

  std::string base() {
    const Range value = tokens_.until(at_, [&](Place place) {
      return ends_preference(place) || tokens_.at(place, {"lowest", "highest", "around", "between",
                                                          "in", "not in", "layered"});
    });
    if (value.empty()) fail_at(tokens_[at_], kBaseHint);
    at_ = value.end;
    Base& base = bases_.emplace_back(Base{Base::Kind::kValue, value});
    if (accept("highest")) return ">";
    if (accept("lowest")) return "<";
    base.kind =
        tokens_.at(at_, {"around", "between"}) ? Base::Kind::kDistance : Base::Kind::kLayers;
    if (accept("around")) {
      base.operands.assign(2, operand());
    } else if (accept("between")) {
      base.operands.push_back(operand());
      if (!accept("and")) fail_at(tokens_[at_], "Write BETWEEN low AND high.");
      base.operands.push_back(operand());
    } else if (accept("layered")) {
      base.operands = layers(group());
    } else {
      if (accept("in")) base.operands.push_back(group());
      base.operands.emplace_back();
      if (accept("not in")) base.operands.push_back(group());
      if (base.operands.size() == 1) fail_at(tokens_[at_], kBaseHint);
    }
    return "<";
  }

  [[nodiscard]] std::vector<Range> layers(Range list) const {
    std::vector<Range> found;
    bool has_others = false;
    for (const Range layer : tokens_.split(list)) {
      if (layer.end == layer.begin + 1 && tokens_.at(layer.begin, "others") && !has_others) {
        has_others = true;
        found.emplace_back();
      } else if (tokens_.at(layer.begin, "(") && tokens_.after_item(layer.begin) == layer.end &&
                 layer.end > layer.begin + 2) {
        found.push_back({layer.begin + 1, layer.end - 1});
      } else {
        fail_at(tokens_[layer.begin], "Write LAYERED (('a', 'b'), ('c'), OTHERS, ('d')).");
      }
    }
    if (!has_others) found.emplace_back();
    return found;
  }

  void write(const Base& base) {
    const Place place = base.value.begin;
    if (base.kind == Base::Kind::kValue) return writer_.copy_in_parentheses(base.value);
    writer_.insert(base.kind == Base::Kind::kDistance ? "weir_internal.distance(" : "CASE WHEN",
                   place);
    writer_.copy_in_parentheses(base.value);
    if (base.kind == Base::Kind::kDistance) {
      for (const Range bound : base.operands) {
        writer_.insert(",", place);
        writer_.copy_in_parentheses(bound);
      }
      return writer_.insert(")", place);
    }
    writer_.insert("IS NULL THEN NULL", place);
    std::size_t others = 0;
    for (std::size_t score = 0; score < base.operands.size(); ++score) {
      const Range layer = base.operands[score];
      if (layer.empty()) {
        others = score;
        continue;
      }
      writer_.insert("WHEN", place);
      writer_.copy_in_parentheses(base.value);
      writer_.insert("IN", base.value.end);
      writer_.copy_in_parentheses(layer);
      writer_.insert("THEN " + std::to_string(score), place);
    }
    writer_.insert("ELSE " + std::to_string(others) + " END", place);
  }

  ClauseWriter& writer_;
  const Tokens& tokens_;
  Place begin_;
  Place at_;
  std::vector<Base> bases_;
  std::string shape_;
  std::vector<Range> grouping_;
  Range top_;
};

}  // namespace

Place rewrite_preferring(ClauseWriter& writer, const Clause& clause) {
  const Tokens& tokens = writer.tokens();
  Rule rule(writer, clause.word + 1);
  rule.read_top();
  if (!tokens.at_end_of_group(rule.end()) && !tokens.at_later_clause(rule.end()))
    fail_at(tokens[rule.end()],
            "Preferences are joined by AND or PRIOR TO, and followed by GROUPING and then TOP.");
  writer.insert("WHERE", clause.begin);
  if (clause.begin != clause.word) {
    writer.copy_in_parentheses({clause.begin + 1, clause.word});
    writer.insert("AND", clause.word);
  }
  rule.write();
  return rule.end();
}

//   CHECK PREFERRING (p) WITH DOMINATED PUSH INTO t
//   CHECK (weir_internal.dominated(weir_internal.preferring(...), 't'::regclass))
Place rewrite_preference_constraint(ClauseWriter& writer, const Clause& clause) {
  constexpr const char* kHint =
      "Write CHECK PREFERRING (preference) WITH DOMINATED DELETE, or WITH DOMINATED PUSH INTO "
      "table.";
  const Tokens& tokens = writer.tokens();
  Rule rule(writer, clause.word + 3);
  Place at = rule.end();
  for (const char* word : {")", "with", "dominated"}) {
    if (!tokens.at(at, word)) fail_at(tokens[at], kHint);
    ++at;
  }
  writer.insert("CHECK (weir_internal.dominated(", clause.word);
  rule.write();
  if (tokens.at(at, "delete")) {
    writer.insert(", NULL))", at);
    return at + 1;
  }
  if (!tokens.at(at, "push into")) fail_at(tokens[at], kHint);
  const Place target = at + 2;
  std::string name;
  for (at = target;; at += 2) {
    if (!is_plain_name(tokens[at])) fail_at(tokens[at], kHint);
    name += quoted_name(tokens[at]);
    if (!tokens.at(at + 1, ".")) break;
    name += '.';
  }
  writer.insert(", " + string_literal(name) + "::pg_catalog.regclass))", target);
  return at + 1;
}

}  // namespace weir::syntax
