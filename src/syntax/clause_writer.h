// What the rules for clauses write a statement with. Unlike an Editor it copies tokens in any
// order, and rewrites the clauses within what it copies.
#pragma once

#include <map>
#include <set>

#include "syntax/editor.h"
#include "syntax/tokens.h"

namespace weir::syntax {

// Where one of our clauses is.
struct Clause {
  enum class Kind { kMatchRecognize, kPreferring, kConstraint };
  Kind kind = Kind::kMatchRecognize;
  Place begin =
      0;           // of what it is rewritten with: its FROM item, or the WHERE before it, or itself
  Place word = 0;  // its first
};

class ClauseWriter {
 public:
  ClauseWriter(std::string_view text, Dialect dialect, const Tokens& tokens,
               const std::vector<Clause>& clauses);

  [[nodiscard]] const Tokens& tokens() const { return tokens_; }
  [[nodiscard]] Lexer lexer_at(Place place) const {
    return {text_, dialect_, tokens_[place].offset};
  }
  [[nodiscard]] std::string_view text_of(Range range) const;
  [[nodiscard]] bool has_clause_at(Place word) const;

  // Whether the statement has this name anywhere but before a dot.
  bool may_name_relation(const Token& name);

  // It must not be empty.
  void copy(Range range);
  void copy_in_parentheses(Range range);

  // Adds whole tokens. Any error in them will point at the one that they stand for.
  void insert(std::string_view sql, Place stands_for);

  // An alias that this has not given before.
  std::string new_alias();

  StockSql finish() &&;

 private:
  void append(std::string_view sql, Origin origin);
  Place rewrite(const Clause& clause);

  std::string_view text_;
  Dialect dialect_;
  const Tokens& tokens_;
  const std::vector<Clause>& clauses_;  // in the order of their words
  std::multimap<Place, Clause> by_begin_;
  std::set<std::string> names_;
  int depth_ = 0;
  int aliases_ = 0;
  StockSql out_;
};

// For a key that is a number. In GROUP BY it would name a column, and here it would be a constant.
void refuse_position(const Tokens& tokens, Range key);

// The rules. Each returns the place after its clause, and throws Error.
Place rewrite_match_recognize(ClauseWriter& writer, const Clause& clause);
Place rewrite_preferring(ClauseWriter& writer, const Clause& clause);
Place rewrite_preference_constraint(ClauseWriter& writer, const Clause& clause);

}  // namespace weir::syntax
