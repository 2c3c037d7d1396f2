// A call of MATCH_RECOGNIZE in the engine's terms.
#pragma once

#include "engine/patterns/matcher.h"
#include "plan/pattern_call.h"
#include "syntax/row_pattern.h"

namespace weir::runtime {

struct PatternProgram {
  // On a stream a match is to appear as soon as it can. On a table, matches come in order.
  PatternProgram(const plan::PatternCall& call, bool is_on_stream);

  // All of them for an empty name.
  [[nodiscard]] engine::Variables variables_of(std::string_view name) const;

  syntax::RowPattern pattern;
  engine::Automaton automaton;
  engine::PatternRules rules;

  engine::Variables reads_other_rows;  // those whose conditions read more than the row in hand
  int64 rows_before = 0;               // that PREV can read before a match
  bool counts = false;                 // a partition's rows or matches, which must never start anew
};

// The columns that an expression of plan/pattern_call.h reads.
std::vector<int> columns_read_by(const Expr* expression);

}  // namespace weir::runtime
