// MATCH_RECOGNIZE, read back from its stock form (syntax/match_recognize.cpp), which is one level
// of a query. Its expressions are taken apart into three layers:
//
//   inputs  what is kept of each row: expressions of that level
//   terms   what is read from a match, such as LAST(a.x) or sum(b.x): over one row's inputs
//   the conditions and the outputs: over terms
//
// A layer refers to the one before it as pg/expression_compiler.h says.
#pragma once

#include <optional>

#include "pg/memory.h"
#include "pg/value_type.h"

extern "C" {
#include "parser/parse_node.h"
}

namespace weir::plan {

struct PatternTerm {
  // Beside the inputs, which follow these, a row has the following.
  static constexpr int kClassifier = 0;
  static constexpr int kMatchNumber = 1;
  static constexpr int kFirstInput = 2;

  enum class Kind {
    kOwnRow,  // the one that is being tried or put out; for a whole match, the one that it starts
              // at
    kFirst,
    kLast,
    kAggregate,
  };
  Kind kind = Kind::kOwnRow;
  Expr* value = nullptr;      // or the Aggref
  const char* variable = "";  // or a subset; empty for all
  int64 skipped = 0;          // of the variable's rows
  int64 moved = 0;            // from there, over the partition's rows
  bool is_final = false;
};

struct PatternCall {
  struct Key {
    Expr* value = nullptr;
    SortGroupClause* clause = nullptr;
  };
  struct Condition {
    const char* variable = nullptr;
    Expr* test = nullptr;
  };

  const char* clauses = nullptr;  // see syntax/row_pattern.h
  std::optional<int64> within = {};
  Node* source = nullptr;  // the item in FROM
  pg::Array<Key> partition = {};
  pg::Array<Key> order = {};

  List* inputs = NIL;  // with WITHIN and ORDER BY, the first is the time
  pg::Array<PatternTerm> terms = {};
  pg::Array<Condition> conditions = {};
  pg::Array<PatternTerm> results = {};  // the terms of the outputs
  List* outputs = NIL;                  // for the level's targets
};

bool is_pattern(const Query* level);

// For a level that is one. `errors` has the statement's text, or is null. If the call has WITHIN
// and no ORDER BY, `own_time` stands for that; it may be null.
PatternCall read_pattern(Query* level, ParseState* errors = nullptr, Expr* own_time = nullptr);

// The number of an input, which is added if need be.
int input_for(PatternCall& call, Expr* value);

// An output in terms of these values of the results.
Expr* with_results(const Expr* output, const List* values);

}  // namespace weir::plan
