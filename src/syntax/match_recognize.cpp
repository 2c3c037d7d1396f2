//   FROM t MATCH_RECOGNIZE (PARTITION BY k ORDER BY ts MEASURES LAST(b.x) AS y
//                           PATTERN (a b+) DEFINE b AS x > a.x) m
//
// becomes
//
//   FROM (SELECT match.* FROM t, LATERAL (
//           SELECT k, weir.pattern_call('last', weir.pattern_column(x, 'b', row)) AS y
//           FROM weir.match_recognize('PATTERN (a b+)', NULL, 1) row GROUP BY row
//           HAVING weir.pattern_define('b', x > weir.pattern_column(x, 'a', row))
//           WINDOW w AS (PARTITION BY k ORDER BY ts)) match) m
//
// That is never run as it stands. It has the server check the expressions, track what they depend
// on, and dump them; plan/pattern_call.h reads it back. The input's columns belong to an outer
// query, so they may stand beside aggregates, and `row` keeps the aggregates in the inner one.
#include <utility>

#include "syntax/clause_writer.h"
#include "syntax/error.h"
#include "syntax/pattern_names.h"
#include "syntax/quoting.h"
#include "syntax/row_pattern.h"

namespace weir::syntax {
namespace {

struct Definition {
  Place name = 0;
  Range condition;
};

std::string quoted(std::string_view name) { return '"' + std::string(name) + '"'; }

class Rule {
 public:
  Rule(ClauseWriter& writer, const Clause& clause)
      : writer_(writer), tokens_(writer.tokens()), clause_(clause), at_(clause.word + 2) {
    if (accept("partition by")) partition_ = list();
    if (accept("order by")) order_ = list();
    if (accept("measures")) measures_ = list();
    read_pattern();
    if (accept("define")) read_definitions();
    if (!accept(")")) fail_at(tokens_[at_]);
  }

  Place write() {
    const Place word = clause_.word;
    const bool has_all_rows = pattern_.rows != RowPattern::Rows::kOne;
    const std::vector<Range> shown = shown_keys(has_all_rows);
    const std::string match = quoted(kPatternMatch);
    const std::string rest =
        "LATERAL (SELECT " + quoted(kPatternInput) + ".*) " + quoted("weir$rest");

    writer_.insert("(SELECT " + match + ".* FROM", word);
    writer_.copy({clause_.begin, word});
    if (tokens_.after_item(clause_.begin) == word && tokens_.at(clause_.begin, "("))
      writer_.insert(quoted(kPatternInput), word);
    writer_.insert(has_all_rows ? ", (LATERAL (SELECT" : ", LATERAL (SELECT", word);
    write_select(shown);
    // USING puts the columns in the standard's order: keys, measures, and the input's others.
    if (!has_all_rows) {
      writer_.insert(") " + match + ")", word);
    } else if (shown.empty()) {
      writer_.insert(") " + quoted("weir$measures") + " CROSS JOIN " + rest + ") " + match + ")",
                     word);
    } else {
      writer_.insert(") " + quoted("weir$measures") + " JOIN " + rest + " USING (", word);
      for (const Range& key : shown) {
        writer_.insert((&key == shown.data() ? "" : ", ") + quoted_name(tokens_[key.end - 1]),
                       key.begin);
      }
      writer_.insert(")) " + match + ")", word);
    }
    if (!has_alias()) writer_.insert(writer_.new_alias(), word);
    return at_;
  }

 private:
  bool accept(std::string_view phrase) {
    if (!tokens_.at(at_, phrase)) return false;
    at_ += std::ranges::count(phrase, ' ') + 1;
    return true;
  }

  Range list() {
    const Range range = tokens_.until(at_, [&](Place place) {
      return tokens_.at(place, {"order by", "measures", "one row", "all rows", "after match",
                                "pattern (", "within", "subset", "define"}) &&
             !tokens_.at(place, "within group");
    });
    if (range.empty()) fail_at(tokens_[at_]);
    at_ = range.end;
    return range;
  }

  template <typename Read>
  void read_clauses(Read read) {
    Lexer lexer = writer_.lexer_at(at_);
    read(lexer);
    const Place begin = std::exchange(at_, tokens_.place_of(lexer.peek().offset));
    if (at_ > begin)
      clauses_.append(clauses_.empty() ? "" : " ").append(writer_.text_of({begin, at_}));
  }

  void read_pattern() {
    RowPatternReader reader;
    read_clauses([&](Lexer& lexer) { reader.read_pattern(lexer); });
    const Place pattern_end = at_;
    if (accept("within")) within_ = list();
    read_clauses([&](Lexer& lexer) { reader.read_subsets(lexer); });
    if (within_.empty() && accept("within")) within_ = list();
    pattern_ = std::move(reader).finish();
    if (within_.empty() && pattern_.root.has(PatternNode::Kind::kAbsence)) {
      throw Error(Fault::kSyntax, tokens_[pattern_end].offset, "a pattern with NOT needs WITHIN",
                  "Say how long to wait, as in PATTERN (a -> NOT b) WITHIN '1 hour'.");
    }
  }

  void read_definitions() {
    const Range all = tokens_.until(at_, [](Place) { return false; });
    std::vector<bool> is_defined(pattern_.variables);
    for (const Range each : tokens_.split(all)) {
      const Token& name = tokens_[each.begin];
      if (!is_plain_name(name)) fail_at(name);
      if (!tokens_.at(each.begin + 1, "as")) fail_at(tokens_[each.begin + 1]);
      const std::optional<std::size_t> variable = pattern_.find(name_of(name));
      if (!variable) fail_undefined(name);
      if (*variable >= pattern_.variables || is_defined[*variable]) {
        throw Error(Fault::kSyntax, name.offset,
                    "pattern variable \"" + name_of(name) + "\" is defined twice");
      }
      is_defined[*variable] = true;
      definitions_.push_back({each.begin, {each.begin + 2, each.end}});
    }
    at_ = all.end;
  }

  [[nodiscard]] bool is_column(Range range) const {
    for (Place place = range.begin; place < range.end; place += 2) {
      if (!is_plain_name(tokens_[place])) return false;
      if (place + 1 == range.end) return true;
      if (!tokens_.at(place + 1, ".")) return false;
    }
    return false;
  }

  // The keys that come before the measures. With all rows, they are those that name a column.
  [[nodiscard]] std::vector<Range> shown_keys(bool has_all_rows) const {
    std::vector<Range> keys = partition_.empty() ? std::vector<Range>() : tokens_.split(partition_);
    if (!has_all_rows) return keys;
    for (const Range term : order_.empty() ? std::vector<Range>() : tokens_.split(order_)) {
      keys.push_back(tokens_.until(term.begin, [&](Place place) {
        return tokens_.at(place, {",", "asc", "desc", "using", "nulls"}) || place == term.end;
      }));
    }
    std::vector<Range> columns;
    for (const Range key : keys) {
      const auto is_same = [&](Range other) {
        return name_of(tokens_[other.end - 1]) == name_of(tokens_[key.end - 1]);
      };
      if (is_column(key) && std::ranges::none_of(columns, is_same)) columns.push_back(key);
    }
    return columns;
  }

  void write_select(const std::vector<Range>& shown) {
    const Place word = clause_.word;
    bool is_first = true;
    const auto separate = [&](const char* separator, Place place) {
      if (!std::exchange(is_first, false)) writer_.insert(separator, place);
    };
    for (const Range key : shown) {
      separate(",", key.begin);
      writer_.copy_in_parentheses(key);
    }
    for (const Range measure :
         measures_.empty() ? std::vector<Range>() : tokens_.split(measures_)) {
      separate(",", measure.begin);
      write_measure(measure);
    }

    const std::string row = quoted(kPatternRow);
    writer_.insert("FROM weir.match_recognize(" + string_literal(clauses_) + ",", word);
    within_.empty() ? writer_.insert("NULL", word) : writer_.copy_in_parentheses(within_);
    if (!within_.empty()) writer_.insert("::pg_catalog.interval", within_.begin);
    writer_.insert(", " + std::to_string(shown.size()) + ") " + row + " GROUP BY " + row, word);
    for (const Definition& each : definitions_) {
      writer_.insert(&each == definitions_.data() ? "HAVING" : "AND", each.name);
      // IS TRUE has the server say where a condition is not boolean.
      writer_.insert("weir.pattern_define(" + string_literal(name_of(tokens_[each.name])) + ", (",
                     each.name);
      write_expression(each.condition);
      writer_.insert(") IS TRUE)", each.condition.end);
    }

    writer_.insert("WINDOW w AS (", word);
    if (!partition_.empty()) writer_.copy({partition_.begin - 2, partition_.end});
    if (!order_.empty()) writer_.copy({order_.begin - 2, order_.end});
    writer_.insert(")", word);
  }

  void write_measure(Range measure) {
    if (measure.end < measure.begin + 3 || !tokens_.at(measure.end - 2, "as") ||
        tokens_.at(measure.end - 1, ")")) {
      fail_at(tokens_[measure.end], "Write each measure as: expression AS name.");
    }
    writer_.insert("(", measure.begin);
    write_expression({measure.begin, measure.end - 2});
    writer_.insert(")", measure.end - 2);
    writer_.copy({measure.end - 2, measure.end});
  }

  // Token by token, so that its own stack does not grow with the expression's depth.
  void write_expression(Range range) {
    if (range.empty()) fail_at(tokens_[range.begin]);
    Place copied = range.begin;
    const auto replace = [&](Place begin, Place end, const std::string& sql, Place stands_for) {
      if (begin > copied) writer_.copy({copied, begin});
      writer_.insert(sql, stands_for);
      return copied = end;
    };
    std::vector<Place> closings;  // of the calls that RUNNING and FINAL have become
    for (Place place = range.begin; place < range.end || !closings.empty();) {
      if (!closings.empty() && place >= closings.back()) {
        closings.pop_back();
        replace(place, place, ")", place);
      } else if (tokens_.opens_subquery(place)) {
        place = tokens_.after_item(place);
      } else if (!is_plain_name(tokens_[place]) || tokens_.at(place - 1, {".", "::"})) {
        ++place;
      } else if (const std::optional<Place> end = end_of_qualified_call(place)) {
        closings.push_back(*end);
        place = replace(place, place + 1, call_of(place), place);
      } else if (tokens_.at(place, {"prev (", "next (", "first (", "last ("})) {
        place = replace(place, place + 2, call_of(place), place);
      } else if (tokens_.at(place, "match_number ( )")) {
        place = replace(place, place + 3,
                        call_of(place) + column("NULL::pg_catalog.int8", "") + ")", place);
      } else if (tokens_.at(place, "classifier (")) {
        const Place end = tokens_.after_item(place + 1);
        place = replace(place, end, call_of(place) + classifier({place + 2, end - 1}) + ")", place);
      } else if (is_variables_column(place)) {
        const Token& name = tokens_[place + 2];
        place = replace(place, place + 3,
                        column(name.is("*") ? "true" : quoted_name(name), name_of(tokens_[place])),
                        place);
      } else {
        ++place;
      }
    }
    if (range.end > copied) writer_.copy({copied, range.end});
  }

  [[nodiscard]] std::string call_of(Place name) const {
    return "weir.pattern_call('" + name_of(tokens_[name]) + "', ";
  }

  static std::string column(const std::string& value, const std::string& variable) {
    return "weir.pattern_column(" + value + ", " + string_literal(variable) + ", " +
           quoted(kPatternRow) + ")";
  }

  [[nodiscard]] std::string classifier(Range argument) const {
    const Token& name = tokens_[argument.begin];
    if (argument.empty()) return column("NULL::pg_catalog.text", "");
    if (!is_plain_name(name) || argument.end != argument.begin + 1) fail_at(name);
    if (!pattern_.find(name_of(name))) fail_undefined(name);
    return column("NULL::pg_catalog.text", name_of(name));
  }

  [[nodiscard]] bool is_variables_column(Place place) const {
    return tokens_.at(place + 1, ".") && pattern_.find(name_of(tokens_[place])) &&
           (tokens_.at(place + 1, ". * )") ||
            (is_plain_name(tokens_[place + 2]) && !tokens_.at(place + 3, "(")));
  }

  // For RUNNING or FINAL before a call, where that ends. They are good names for columns too.
  [[nodiscard]] std::optional<Place> end_of_qualified_call(Place place) const {
    if (!tokens_.at(place, {"running", "final"}) || !tokens_[place + 1].is_name() ||
        !tokens_.follows_operand(place + 2) || tokens_.at(place + 1, {"in", "operator"})) {
      return std::nullopt;
    }
    Place end = place + (tokens_.at(place + 2, ".") ? 4 : 2);
    if (!tokens_.at(end, "(")) return std::nullopt;
    end = tokens_.after_item(end);
    if (tokens_.at(end, "within group (")) end = tokens_.after_item(end + 2);
    return tokens_.at(end, "filter (") ? tokens_.after_item(end + 1) : end;
  }

  [[nodiscard]] bool has_alias() const {
    return tokens_[at_].is_name() && !tokens_.at_later_clause(at_) && !writer_.has_clause_at(at_) &&
           !tokens_.at(at_, {"where", "join", "inner", "left", "right", "full", "cross", "natural",
                             "on", "using"});
  }

  ClauseWriter& writer_;
  const Tokens& tokens_;
  Clause clause_;
  Place at_;
  Range partition_;
  Range order_;
  Range measures_;
  Range within_;
  std::string clauses_;
  RowPattern pattern_;
  std::vector<Definition> definitions_;
};

}  // namespace

Place rewrite_match_recognize(ClauseWriter& writer, const Clause& clause) {
  return Rule(writer, clause).write();
}

}  // namespace weir::syntax
