// PREFERRING, read back from its stock form (syntax/preferring.cpp): a call that is one of the
// terms of a WHERE. It applies to the rows that the other terms leave.
#pragma once

#include "pg/server.h"

extern "C" {
#include "parser/parse_node.h"
}

namespace weir::plan {

// Its expressions are those of the query.
struct PreferenceCall {
  const char* shape = nullptr;
  Expr* top = nullptr;
  List* scores = NIL;
  List* keys = NIL;
};

// Null if the query has none.
FuncExpr* preference_in(const Query* query);

// The same, and removes it from the query.
FuncExpr* take_preference(Query* query);

// `errors` has the statement's text, or is null.
PreferenceCall read_preference(const FuncExpr* call, ParseState* errors = nullptr);

// Refuses a negative one.
int64 checked_top(int64 top);

}  // namespace weir::plan
