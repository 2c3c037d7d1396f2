// The columns of a plan: making them, and finding which stage reads and fills which.
#pragma once

#include <initializer_list>

#include "plan/plan.h"

namespace weir::plan {

// A new column, as an expression or by its number.
Expr* add_column(Plan& plan, const pg::ValueType& type);
int new_column(Plan& plan, Oid type);

Expr* reference_to(const Plan& plan, int column);

// The column that holds an expression's value. Unless it is a column already, this adds a stage.
int compute(Plan& plan, Expr* expression);

// Makes a call take saved states from a column, instead of its inputs.
void merge_states(const Plan& plan, AggregateCall& call, int column);

// The set of these columns, leaving out any −1.
Bitmapset* columns(std::initializer_list<int> numbers);

Bitmapset* columns_in(const void* tree);
Bitmapset* read_by(const Stage& stage);
Bitmapset* filled_by(const Stage& stage);

bool is_in_all_sets(const Grouping& grouping, const GroupKey& key);

// Whether a group's row, once it is there, stays as it is: as for DISTINCT over rows that stay.
bool has_fixed_rows(const Grouping& grouping);

// The last grouping of the branch in hand; and the same, but only if each of its rows gives at most
// one row after the last stage, so that the result table can hold its state.
Grouping* last_grouping(const Plan& plan);
Grouping* result_grouping(const Plan& plan, bool windows_wait = false);

// Once all stages are there: sets what each one carries, and the outputs of those that group.
void find_carried_columns(Plan& plan);

}  // namespace weir::plan
