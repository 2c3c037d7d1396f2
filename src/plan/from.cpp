// A level's FROM and WHERE. Planning goes down to an item that holds a stream, and on the way back
// joins each other item to it: as a lookup, or as a branch of its own. A condition is applied as
// soon as its relations are there; but not below the nullable side of a join, nor before a session
// or a count window, which must see all events.

#include <algorithm>
#include <utility>

#include "catalog/view.h"
#include "pg/compat.h"
#include "pg/nodes.h"
#include "plan/conditions.h"
#include "plan/domain.h"
#include "plan/inputs.h"
#include "plan/level.h"
#include "plan/lookup.h"
#include "plan/set_operations.h"
#include "plan/sources.h"
#include "plan/subqueries.h"
#include "plan/window.h"

extern "C" {
#include "nodes/makefuncs.h"
#include "parser/parsetree.h"
}

namespace weir::plan {
namespace {

Join::Kind kind_of(JoinType type) {
  switch (type) {
    case JOIN_INNER:
      return Join::Kind::kInner;
    case JOIN_FULL:
      return Join::Kind::kFull;
    case JOIN_SEMI:
      return Join::Kind::kSemi;
    case JOIN_ANTI:
      return Join::Kind::kAnti;
    default:
      return Join::Kind::kLeft;
  }
}

}  // namespace

RangeTblEntry* Level::entry(Index index) const { return rt_fetch(index, query_->rtable); }

Level::Reads Level::reads(Node* item) const {
  Reads most = Reads::kTables;
  const Bitmapset* relations = pg::relations_in(item);
  for (int index = -1; (index = bms_next_member(relations, index)) >= 0;) {
    if (streams_in(entry(index)) != NIL) return Reads::kStreams;
    if (inputs_in(entry(index)) != NIL) most = Reads::kViews;
  }
  return most;
}

// How fit an item is to be planned first: not at all if it refers to another.
Level::Reads Level::lead_of(Node* item) const {
  return bms_is_empty(needed_by(item)) ? reads(item) : Reads::kTables;
}

// To bare events, a continuous view is a table.
bool Level::is_branch(Node* item) const {
  const Reads read = reads(item);
  return read == Reads::kStreams || has_domain(query_, pg::relations_in(item)) ||
         (read == Reads::kViews && nature_of(plan_->stages) != Nature::kBare);
}

void Level::find_ordered_windows() {
  using Kind = WindowCall::Kind;
  for (int index = 1; index <= list_length(query_->rtable); ++index) {
    const std::optional<WindowCall> call = window_call_in(entry(index));
    if (call && (call->kind == Kind::kSession || counts_rows(call->kind)))
      ordered_windows_ = bms_add_member(ordered_windows_, index);
  }
}

bool Level::awaits_ordered_window() const { return !bms_is_subset(ordered_windows_, joined_); }

void Level::await(Node* condition) {
  waiting_conditions_ =
      list_concat(waiting_conditions_, conjuncts_of(pg::in_base_columns(query_, condition)));
}

// The waiting conditions that need no more than these relations, beside those already joined.
// Those with a subquery over a stream or a view go on waiting, for apply_subqueries().
List* Level::take_conditions(const Bitmapset* relations) {
  if (awaits_ordered_window()) return NIL;
  const Bitmapset* available = bms_union(joined_, relations);
  List* taken = NIL;
  List* left = NIL;
  for (Node* condition : pg::each<Node>(waiting_conditions_)) {
    const bool is_due =
        bms_is_subset(relations_used_by(condition), available) && inputs_in(condition) == NIL;
    List*& list = is_due ? taken : left;
    list = lappend(list, condition);
  }
  waiting_conditions_ = left;
  return taken;
}

bool Level::is_linked_to(Node* item) const {
  const Bitmapset* available = bms_union(joined_, pg::relations_in(item));
  return std::ranges::any_of(pg::each<Node>(waiting_conditions_), [&](Node* condition) {
    const Bitmapset* used = relations_used_by(condition);
    return bms_overlap(used, joined_) && bms_is_subset(used, available);
  });
}

bool Level::is_constant_item(Node* item) const {
  return is_fixed(select_from(query_, item)) && bms_is_empty(needed_by(item));
}

// For a FROM without a stream. No event would tell of a change to a table in it.
void Level::plan_constants() {
  Node* from = pg::as(makeFromExpr(query_->jointree->fromlist, nullptr));
  if (!is_constant_item(from) && has_input(query_)) {
    refuse("a stream in a subquery, with none in the FROM around it,",
           "A table is only looked up as an event comes. Name the stream in FROM and join the "
           "table to it, or put the subquery in a continuous view and use that in a plain view.");
  }
  if (!is_constant_item(from)) refuse_table_operand();
  await(query_->jointree->quals);
  plan_from(from);
}

void Level::plan_from(Node* item) {
  check_stack_depth();
  if (reads(item) == Reads::kTables) {
    add_single_row(*plan_);
    note_branch();
    if (!bms_is_empty(pg::relations_in(item))) look_up(item, false, NIL);
  } else if (IsA(item, FromExpr)) {
    plan_from_list(pg::as<FromExpr>(item));
  } else if (IsA(item, JoinExpr)) {
    plan_join(pg::as<JoinExpr>(item));
  } else {
    plan_entry(pg::as<RangeTblRef>(item)->rtindex);
  }
  joined_ = bms_union(joined_, pg::relations_in(item));
  add_filters(*plan_, pg::as<List>(translate(take_conditions(nullptr))));
}

void Level::plan_from_list(const FromExpr* list) {
  await(list->quals);
  Node* first = *std::ranges::max_element(pg::each<Node>(list->fromlist), {},
                                          [&](Node* item) { return lead_of(item); });
  plan_from(first);

  // Avoid a cross product where the order is free.
  const bool in_order =
      awaits_ordered_window() ||
      std::ranges::any_of(pg::each<RangeTblEntry>(query_->rtable), &RangeTblEntry::lateral);
  for (List* rest = list_delete_ptr(list_copy(list->fromlist), first); rest != NIL;) {
    const std::span<Node*> items = pg::each<Node>(rest);
    const auto linked = std::ranges::find_if(items, [&](Node* item) { return is_linked_to(item); });
    Node* next = in_order || linked == items.end() ? items.front() : *linked;
    join_inner(next);
    rest = list_delete_ptr(rest, next);
  }
}

void Level::plan_join(const JoinExpr* join) {
  const Join::Kind kind = kind_of(join->jointype);
  const bool on_left = reads(join->larg) >= lead_of(join->rarg) || kind == Join::Kind::kSemi ||
                       kind == Join::Kind::kAnti;
  Node* item = on_left ? join->rarg : join->larg;
  if (kind == Join::Kind::kInner) {
    await(join->quals);
    plan_from(on_left ? join->larg : join->rarg);
    return join_inner(item);
  }
  const bool keeps_item = on_left == (join->jointype == JOIN_RIGHT);
  const bool adds_nulls = keeps_item || kind == Join::Kind::kFull;
  List* waiting = adds_nulls ? std::exchange(waiting_conditions_, NIL) : NIL;
  plan_from(on_left ? join->larg : join->rarg);
  if (adds_nulls) apply_subqueries();
  List* conditions =
      conjuncts_of(SubqueryPlanner(*this).replace(pg::in_base_columns(query_, join->quals)));
  if (is_branch(item) || (adds_nulls && is_constant_item(item))) {
    join_item(item, kind, keeps_item, conditions);
  } else if (adds_nulls) {
    refuse("an outer join that keeps the rows which no event matches",
           "Put the stream on the left of a LEFT JOIN, or use an inner join. To list a table's "
           "rows with no events, join the continuous view to it in a plain view.");
  } else {
    look_up(item, true, conditions);
  }
  waiting_conditions_ = list_concat(waiting_conditions_, waiting);
}

void Level::join_inner(Node* item) {
  if (join_window(item)) return;
  List* conditions = take_conditions(pg::relations_in(item));
  if (is_branch(item)) {
    join_item(item, Join::Kind::kInner, false, conditions);
  } else {
    look_up(item, false, conditions);
  }
}

void Level::plan_entry(Index index) {
  const RangeTblEntry* from = entry(index);
  const bool is_relation = from->rtekind == RTE_RELATION;
  if (is_relation && from->relkind != RELKIND_VIEW) {
    sources_[index].input = add_input(*plan_, Input::Kind::kStream, from->relid);
  } else if (is_relation && catalog::is_continuous_view(from->relid)) {
    sources_[index].input = add_input(*plan_, Input::Kind::kContents, from->relid);
  } else {
    Query* subquery = is_relation ? catalog::query_of_view(from->relid) : from->subquery;
    sources_[index].subquery = Level::plan(*plan_, subquery);
    if (subquery->sortClause != NIL) plan_->has_sorted_input = true;
  }
  note_branch();
}

void Level::note_branch() {
  head_ = plan_->stages[0];
  has_events_ = has_events(plan_->stages);
}

// Returns false if the item is no window.
bool Level::join_window(Node* item) {
  if (!IsA(item, RangeTblRef)) return false;
  const int index = pg::as<RangeTblRef>(item)->rtindex;
  std::optional<WindowCall> call = window_call_in(entry(index));
  if (!call) return false;
  call->time = translate(call->time);
  call->partition = pg::as<List>(translate(call->partition));
  sources_[index].window = add_window(*plan_, *call);
  joined_ = bms_add_member(joined_, index);
  add_filters(*plan_, pg::as<List>(translate(take_conditions(nullptr))));
  return true;
}

void Level::check_may_join() const {
  if (awaits_ordered_window()) {
    refuse("a join that comes before a session or a count window in FROM",
           "Name the window right after the stream; or join in a CTE, and apply the window to "
           "that.");
  }
}

void Level::look_up(Node* item, bool outer, List* conditions) {
  check_may_join();
  if (is_single_row(head_) && !is_fixed(select_from(query_, item))) {
    refuse("a LATERAL reference to a table, from an item that has the first stream,",
           "A table is only looked up as an event comes. Name the stream first in FROM.");
  }
  Bitmapset* relations = pg::relations_in(item);
  auto* lookup = pg::make<Lookup>();
  lookup->outer = outer;
  lookup->from = pg::as<Query>(translate_tree(select_from(query_, item), relations, 1));
  lookup->conditions = pg::as<List>(translate_tree(conditions, relations, 0));
  choose_hash_keys(*plan_, *lookup);
  plan_->stages.push_back({lookup});

  for (int index = -1; (index = bms_next_member(relations, index)) >= 0;) {
    sources_[index].lookup = lookup;
  }
  joined_ = bms_union(joined_, relations);
}

}  // namespace weir::plan
