// Where the streams of a query are, and what in it no continuous query can have.
#pragma once

#include "pg/server.h"

namespace weir::plan {

// `construct` completes "... is not supported in a continuous query".
[[noreturn]] void refuse(const char* construct, const char* hint);

// The streams in a Query, an expression or a range table entry, once for each time they are named.
// For changes(x), that is x.
List* streams_in(const void* tree);

// The same, and the continuous views.
List* inputs_in(const void* tree);

// Replaces the references to a query's own CTEs by subqueries.
void inline_ctes(Query* query);

// For one query level above a stream.
void check_clauses(const Query* query);

// Whether an expression calls a volatile function, or one that a user could yet make so. What a
// plan stores must be decided by this, and not by what the catalog says today.
bool may_be_volatile(Node* expression);

// The same, or whether it has a subquery.
bool may_vary(Node* expression);

// Whether an expression can be evaluated again, at a later time, and give the same value.
bool is_repeatable(const void* tree);

// Whether a query reads no relation, and calls no function of a user's that could.
bool is_fixed(const Query* query);

// Refuses what reads the wall clock or waits for events, in the plain views that the tree uses too.
void check_no_clock(const void* tree);

}  // namespace weir::plan
