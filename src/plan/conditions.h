// Conditions: what the planner finds in those of a query, and those that it makes of its own.
#pragma once

#include <optional>

#include "pg/key_type.h"

namespace weir::plan {

// The range table indexes of its own level that an expression refers to.
Bitmapset* relations_used_by(const void* expression);

// If the condition equates two values in the way that a KeyTable tells keys apart, their type.
std::optional<pg::KeyType> key_type_of(const Node* condition);

// For a IS NOT DISTINCT FROM b, a = b with the same list of arguments; else null.
Node* equality_in_not_distinct(const Node* condition);

// CASE WHEN condition THEN value ELSE otherwise END.
Expr* choice(Expr* condition, Expr* value, Expr* otherwise);

// An aggregate's FILTER. Unlike WHERE, it goes on past a null term of an AND.
Expr* is_true(Expr* filter);

// An aggregate's input, which is not evaluated for the rows that its FILTER, if any, leaves out.
Expr* only_where(Expr* filter, Expr* value);

}  // namespace weir::plan
