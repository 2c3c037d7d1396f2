// Subqueries that refer to the query around them, made into ones that do not and can be joined.
#pragma once

#include <optional>

#include "pg/nodes.h"

namespace weir::plan {

// The expressions belong to the level above the subquery, in whose range table `query` is to have
// the given index.
struct Decorrelated {
  Query* query = nullptr;
  int index = 0;
  List* conditions = NIL;  // which of its rows belong to an outer row
  List* values = NIL;      // the columns of the subquery as it was written

  // An aggregate without GROUP BY has a row even over nothing. It needs a left join, and `values`
  // hold for an outer row without a match too. There is a row exactly if `having` is true.
  bool is_total = false;
  Expr* having = nullptr;

  // A column that is true in each row.
  [[nodiscard]] Expr* marker() const;
};

// Whether a Query refers to a level outside it, or an expression to one outside its own.
bool is_correlated(const void* tree);

// An aggregate without GROUP BY, that nothing follows which could add or drop rows but HAVING.
bool is_total(const Query* query);

// The count of a LIMIT without ties or an OFFSET, if it is a constant.
std::optional<int64> plain_limit(const Query* query);

// A copy without CTEs, aliases of joins, or clauses that have no effect.
Query* normalized(const Query* query);

// Moves the conditions that refer to outer levels out of the subquery. Past a grouping, DISTINCT,
// OVER or LIMIT only equalities can go, whose inner sides these then partition by. Gives nothing
// if a reference is left; see domain.h.
std::optional<Decorrelated> pull_up(const Query* subquery, int index);

// Does that, where it can, for the subqueries in FROM that no outer join can pad with nulls.
void pull_up_from_items(Query* query);

// Replaces the Vars of a range table entry, in an expression of its level or in the Query itself.
Node* with_values(const void* tree, const RangeTblEntry* entry, int index, const List* values);

}  // namespace weir::plan
