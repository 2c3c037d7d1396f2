// What a grouping may store as a key or as an aggregate's input, and in what form.
#pragma once

#include "pg/nodes.h"
#include "plan/plan.h"

extern "C" {
#include "catalog/pg_type_d.h"
}

namespace weir::plan {

bool can_store(const pg::ValueType& type);

// An anonymous record cannot be stored, but its fields can. Returns the expression with each field,
// or else all of it, replaced by `field(expression)`.
template <typename Field>
Expr* map_fields(Expr* expression, Field& field) {
  check_stack_depth();
  if (!IsA(expression, RowExpr) || pg::as<RowExpr>(expression)->row_typeid != RECORDOID) {
    return field(expression);
  }
  RowExpr* row = pg::copy(pg::as<RowExpr>(expression));
  for (Expr*& argument : pg::each<Expr>(row->args)) argument = map_fields(argument, field);
  return pg::as<Expr>(row);
}

// These refuse a type that will not do. `role` says what the expression is, for the message.
pg::ValueType storable_type(Expr* expression, const char* role);
pg::ValueType storable_input(const AggregateCall& call, Expr* input);
pg::KeyType key_type(Expr* expression, const char* role);
void check_equality(const SortGroupClause* clause, Expr* expression);

// Whether a call can be kept as pg::AggregateMethod::kCounts.
bool can_use_counts(const Aggref* aggref);

// For a grouping from which rows can leave.
void choose_retracting_methods(Grouping& grouping);

}  // namespace weir::plan
