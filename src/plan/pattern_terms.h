// Takes the expressions of MATCH_RECOGNIZE apart into the layers of pattern_call.h, and checks the
// standard's rules of what may hold what. They are given as the subquery with the measures has
// them.
#pragma once

#include "plan/pattern_call.h"

namespace weir::plan {

// For a stock form that no MATCH_RECOGNIZE is rewritten to.
[[noreturn]] void refuse_malformed_pattern();

class TermReader {
 public:
  TermReader(PatternCall& call, ParseState* errors) : call_(call), errors_(errors) {}

  // One that may read only the columns of a row, as an expression of the pattern's level.
  Expr* plain(const Expr* written);

  // These add terms and inputs to the call.
  Expr* condition(const char* variable, const Expr* written);
  Expr* measure(const Expr* written);
  Expr* own_value(const Expr* written);

 private:
  [[noreturn]] void refuse(const void* where, const char* message) const;

  Expr* over_terms(const Expr* written);
  Expr* add_term(PatternTerm term, const Expr* written);
  PatternTerm read_term(const Expr* written);
  int64 distance_of(const FuncExpr* navigation, int64 otherwise) const;
  Expr* over_inputs(const void* written, const char*& variable);
  Expr* input(Expr* value);
  Expr* lifted(const Expr* written, const char*& variable);
  void note_variable(const char*& variable, const char* found, const void* where) const;

  PatternCall& call_;
  ParseState* errors_;
  bool is_in_condition_ = false;
};

}  // namespace weir::plan
