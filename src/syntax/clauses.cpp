#include "syntax/clauses.h"

#include <optional>
#include <utility>

#include "syntax/clause_writer.h"
#include "syntax/error.h"

namespace weir::syntax {
namespace {

using Kind = Clause::Kind;

// What has been read of the query in one pair of parentheses.
struct Level {
  enum class Part { kOther, kTargets, kFrom, kWhere, kLater };
  Part part = Part::kOther;
  bool is_select = false;
  Place item = 0;  // where the FROM item in hand begins
  Place where = 0;
};

class Finder {
 public:
  explicit Finder(const Tokens& tokens) : tokens_(tokens) {
    for (Place place = 0; place < tokens.size(); ++place) visit(place);
  }

  std::vector<Clause> clauses;
  std::optional<Place> misplaced;  // a PREFERRING

 private:
  using Part = Level::Part;

  [[nodiscard]] bool is_match_recognize(Place place) const {
    return tokens_.at(place, "match_recognize (") &&
           !tokens_.at(place + 2, {"measures ,", "measures )"}) &&
           tokens_.at(place + 2, {"partition by", "order by", "measures", "one row", "all rows",
                                  "after match", "pattern ("});
  }

  // An alias is followed by the end of its item, or by names in parentheses and then that.
  [[nodiscard]] bool is_preferring(Place place) const {
    if (!tokens_.at(place, "preferring") || !tokens_.follows_operand(place)) return false;
    const Place next = place + 1;
    return !tokens_.at_end_of_group(next) && !tokens_.at_later_clause(next) &&
           !tokens_.at(next, {",", "where", "on", "using", "join", "inner", "cross", "natural",
                              "full", "left join", "left outer", "right join", "right outer",
                              "tablesample", "preferring", "match_recognize ("});
  }

  void visit(Place place) {
    const Token& token = tokens_[place];
    if (token.closes_group() && levels_.size() > 1) levels_.pop_back();
    if (token.opens_group()) {
      // A join may be in parentheses.
      const bool is_item = levels_.back().part == Part::kFrom && levels_.back().item == place;
      levels_.push_back({is_item ? Part::kFrom : Part::kOther, false, place + 1});
    } else if (!tokens_.at(place - 1, ".")) {
      visit_word(place, levels_.back());
    }
  }

  void visit_word(Place place, Level& level) {
    const Token& token = tokens_[place];
    if (token.is("select")) {
      level = {Part::kTargets, true};
    } else if (tokens_.at(place, "check preferring (")) {
      clauses.push_back({Kind::kConstraint, place, place});
    } else if ((token.is("from") && !tokens_.at(place - 2, {"is distinct", "not distinct"}) &&
                level.part != Part::kFrom) ||
               (token.is("using") && !level.is_select && !tokens_.at(place + 1, "(")) ||
               (tokens_.at(place, {"join", "lateral", ","}) && level.part == Part::kFrom)) {
      level.part = Part::kFrom;
      level.item = place + 1;
    } else if (token.is("where")) {
      level.part = Part::kWhere;
      level.where = place;
    } else if (level.part == Part::kFrom && place > level.item && is_match_recognize(place)) {
      clauses.push_back({Kind::kMatchRecognize, level.item, place});
    } else if (level.part > Part::kTargets && is_preferring(place)) {
      if (!level.is_select || level.part == Part::kLater) {
        misplaced = place;
      } else {
        clauses.push_back(
            {Kind::kPreferring, level.part == Part::kWhere ? level.where : place, place});
      }
      level.part = Part::kLater;
    } else if (level.part > Part::kTargets && tokens_.at_later_clause(place)) {
      level.part = Part::kLater;
    }
  }

  const Tokens& tokens_;
  std::vector<Level> levels_{1};
};

// The statements whose parse trees ddl/raw_locations.cpp knows.
bool may_hold_one(const Tokens& tokens) {
  if (!tokens.at(0, "create")) {
    return tokens.at(0, {"select", "(", "with", "values", "insert", "update", "delete", "merge",
                         "copy", "declare", "prepare", "explain", "alter table"});
  }
  Place place = 1;
  while (tokens.at(place, {"or", "replace", "global", "local", "temp", "temporary", "unlogged",
                           "materialized", "foreign"})) {
    ++place;
  }
  return tokens.at(place, {"view", "table"});
}

}  // namespace

bool may_have_clause(std::string_view text) noexcept {
  return has_word(text, "preferring", 'g') || has_word(text, "match_recognize", 'z');
}

bool seems_to_have_clause(Lexer statement) {
  const Tokens tokens(statement);
  const Finder found(tokens);
  return !found.clauses.empty() || found.misplaced;
}

StockSql rewrite_clauses(std::string_view statement, Dialect dialect) {
  const Tokens tokens(Lexer(statement, dialect));
  const Finder found(tokens);
  if (found.misplaced) {
    fail_at(tokens[*found.misplaced],
            "PREFERRING comes after the FROM and WHERE of a SELECT, and before its GROUP BY. To "
            "apply it to groups, put those in a subquery.");
  }
  if (!found.clauses.empty() && !may_hold_one(tokens)) {
    const Clause& first = found.clauses.front();
    throw Error(
        Fault::kNotSupported, tokens[first.word].offset,
        std::string(first.kind == Kind::kMatchRecognize ? "MATCH_RECOGNIZE" : "PREFERRING") +
            " is not supported in this statement",
        "Put the query in a view, and read that.");
  }
  ClauseWriter writer(statement, dialect, tokens, found.clauses);
  writer.copy({0, tokens.size()});
  return std::move(writer).finish();
}

}  // namespace weir::syntax
