// The parts of a level that are joined because of a subquery, or that refer to those before them.

#include <algorithm>
#include <utility>

#include "pg/compat.h"
#include "plan/domain.h"
#include "plan/level.h"
#include "plan/lookup.h"
#include "plan/sources.h"
#include "plan/subqueries.h"

namespace weir::plan {

void Level::add_entry(RangeTblEntry* entry) {
  query_->rtable = lappend(query_->rtable, entry);
  const int index = list_length(query_->rtable);
  sources_ = static_cast<Source*>(repalloc(sources_, sizeof(Source) * (index + 1)));
  sources_[index] = {};
}

void Level::set_values(int index, List* values, Expr* has_row) {
  sources_[index] = {.computed = pg::make(Computed{values, has_row})};
  joined_ = bms_add_member(bms_copy(joined_), index);
}

Bitmapset* Level::needed_by(Node* item) const {
  Bitmapset* needed = nullptr;
  pg::any_node(select_from(query_, item), [&](Node* node, Index depth) {
    if (IsA(node, Var) && pg::as<Var>(node)->varlevelsup + 1 == depth)
      needed = bms_add_member(needed, pg::as<Var>(node)->varno);
    return false;
  });
  return bms_difference(needed, pg::relations_in(item));
}

// They come last, so that they change neither what the joins in FROM mean nor what those can do.
void Level::apply_subqueries() {
  SubqueryPlanner(*this).filter(std::exchange(waiting_conditions_, NIL));
}

void Level::replace_output_subqueries() {
  if (inputs_in(list_make2(query_->targetList, query_->havingQual)) == NIL) return;
  SubqueryPlanner planner(*this);
  for (TargetEntry* target : pg::each<TargetEntry>(query_->targetList))
    target->expr = pg::as<Expr>(planner.replace(pg::in_base_columns(query_, pg::as(target->expr))));
  query_->havingQual = planner.replace(pg::in_base_columns(query_, query_->havingQual));
}

void Level::join_item(Node* item, Join::Kind kind, bool item_is_first, List* conditions) {
  const Bitmapset* needed = needed_by(item);
  if (bms_is_empty(needed)) {
    join_branch(item, kind, item_is_first, conditions);
  } else if (IsA(item, RangeTblRef) && bms_is_subset(needed, joined_) && !item_is_first) {
    SubqueryPlanner(*this).join_lateral(pg::as<RangeTblRef>(item)->rtindex,
                                        kind != Join::Kind::kInner, conditions);
  } else {
    refuse("a reference from inside a join of streams to something outside it",
           "Write the joins from left to right, without commas or parentheses, and the LATERAL "
           "item after all that it uses.");
  }
}

// Only the outer rows of a subquery can meet a moving window one by one. Neither the subquery's
// rows nor those that stand in for the outer ones may.
void Level::restrain_probing(Side& here, Side& there, const Bitmapset* relations) const {
  const bool is_subquery = bms_next_member(relations, -1) > written_entries_;
  const bool with_domain = has_domain(query_, bms_union(joined_, relations));
  if (with_domain) here.nature = std::max(here.nature, Nature::kChanging);
  if (with_domain || (is_subquery && here.nature == Nature::kMoving))
    there.nature = std::max(there.nature, Nature::kChanging);
}

}  // namespace weir::plan
