#include "plan/inheritance.h"

#include <algorithm>

#include "pg/compat.h"
#include "pg/expression_compiler.h"
#include "pg/nodes.h"
#include "plan/branches.h"
#include "plan/closing.h"
#include "plan/columns.h"
#include "plan/grouping.h"
#include "plan/history.h"
#include "plan/level.h"
#include "plan/meaning.h"
#include "plan/stored_forms.h"

namespace weir::plan {
namespace {

int index_of(const List* meanings, const Node* wanted) {
  const std::span all = pg::each<Node>(meanings);
  const auto found = std::ranges::find_if(all, [&](Node* each) { return equal(each, wanted); });
  return found == all.end() ? -1 : static_cast<int>(found - all.begin());
}

List* meanings_of(const List* expressions, Query* query) {
  List* meanings = NIL;
  for (const Node* each : pg::each<Node>(expressions))
    meanings = lappend(meanings, meaning_of(each, query));
  return meanings;
}

List* group_by(Query* query) {
  return pg::as<List>(pg::in_base_columns(
      query, pg::as(get_sortgrouplist_exprs(query->groupClause, query->targetList))));
}

List* early_having(Query* query) {
  List* terms = NIL;
  for (Node* term : pg::each<Node>(conjuncts_of(query->havingQual))) {
    if (filters_events(query, term)) terms = lappend(terms, pg::in_base_columns(query, term));
  }
  return terms;
}

List* calls_of(const Grouping& grouping) {
  List* calls = NIL;
  for (const AggregateCall& call : grouping.aggregates)
    calls = lappend(calls, meaning_of(call.written, grouping.query));
  return calls;
}

// Highest first.
pg::Array<const Grouping*> groupings_of(const Plan& plan) {
  pg::Array<const Grouping*> groupings;
  if (plan.grouping != nullptr) groupings.push_back(plan.grouping);
  for (int i = plan.stages.size() - 1; i >= 0; --i) {
    if (const Grouping* grouping = plan.stages[i].as<Grouping>()) groupings.push_back(grouping);
  }
  return groupings;
}

// All that its rows come through.
std::span<const Stage> stages_below(const Plan& plan, const Grouping* grouping) {
  const Stage* end = std::ranges::find(plan.stages, grouping, &Stage::as<Grouping>);
  const Stage* begin = end;
  for (std::size_t branches = 1; branches > 0 && begin != plan.stages.begin();) {
    --begin;
    branches += sides_of(*begin).size();
    if (begin == plan.stages.begin() || begin[-1].as<Side>() != nullptr) --branches;
  }
  return {begin, end};
}

// Whether each term of its GROUP BY is one key.
bool has_plain_keys(const Plan& plan, const Grouping& grouping) {
  const auto is_row = [](const Node* term) { return exprType(term) == RECORDOID; };
  return std::ranges::none_of(pg::each<Node>(group_by(grouping.query)), is_row) &&
         grouping.keys.size() == list_length(grouping.query->groupClause) &&
         std::ranges::all_of(stages_below(plan, &grouping), is_stateless);
}

class Matcher {
 public:
  Matcher(const Plan& old_plan, const Plan& new_plan, bool same_ttl_column)
      : result_(*pg::make(Inheritance{&old_plan, &new_plan})), same_ttl_column_(same_ttl_column) {}

  const Inheritance* run() {
    const Plan& plan = *result_.new_plan;
    Bitmapset* covered = nullptr;  // of the new stages
    for (const Grouping* to : groupings_of(plan)) {
      const std::span below = stages_below(plan, to);
      const auto first = static_cast<int>(below.data() - plan.stages.begin());
      if (to->query == nullptr || bms_is_member(first, covered)) continue;
      for (const Grouping* from : groupings_of(*result_.old_plan)) {
        Bequest bequest{from, to};
        if (from->query == nullptr || !match_groups(bequest) || !match_calls(bequest)) continue;
        result_.obstacle = obstacle_to(bequest);
        if (result_.obstacle != nullptr) break;
        result_.bequests.push_back(bequest);
        covered = bms_add_range(covered, first, first + static_cast<int>(below.size()) - 1);
        break;
      }
    }
    if (result_.bequests.empty()) return &result_;
    result_.obstacle = nullptr;
    for (int i = 0; i < plan.stages.size(); ++i) {
      if (plan.stages[i].as<Input>() == nullptr || bms_is_member(i, covered)) continue;
      result_.obstacle = "The new query combines them with an input that they do not cover.";
      result_.bequests = {};
    }
    return &result_;
  }

 private:
  bool match_groups(Bequest& bequest) const {
    const Grouping& from = *bequest.from;
    const Grouping& to = *bequest.to;
    if (from.sets.size() != to.sets.size() ||
        !equal(meaning_of_source(from.query), meaning_of_source(to.query))) {
      return false;
    }
    const List* old_keys = meanings_of(group_by(from.query), from.query);
    const List* new_keys = meanings_of(group_by(to.query), to.query);
    if (equal(old_keys, new_keys)) {
      // A window may have made different keys of them; see obstacle_to().
      if (from.keys.size() != to.keys.size()) return true;
      for (int i = 0; i < to.keys.size(); ++i) bequest.keys.push_back(i);
    } else if (from.keys.size() == to.keys.size() && has_plain_keys(*result_.old_plan, from) &&
               has_plain_keys(*result_.new_plan, to)) {
      for (const Node* key : pg::each<Node>(new_keys)) {
        const int index = index_of(old_keys, key);
        if (index < 0 || std::ranges::count(bequest.keys, index) > 0) return false;
        bequest.keys.push_back(index);
      }
    } else {
      return false;
    }
    return std::ranges::equal(from.sets, to.sets, [&](Bitmapset* old_set, Bitmapset* new_set) {
      for (int i = 0; i < to.keys.size(); ++i) {
        if (bms_is_member(i, new_set) != bms_is_member(bequest.keys[i], old_set)) return false;
      }
      return true;
    });
  }

  // Without aggregates, the groups themselves are worth having.
  static bool match_calls(Bequest& bequest) {
    const List* old_calls = calls_of(*bequest.from);
    // A call of a user's function is planned each time that it is written. No two may share a tree.
    List* unused = list_copy(old_calls);
    for (const Node* call : pg::each<Node>(calls_of(*bequest.to))) {
      const int index = index_of(unused, call);
      if (index >= 0) lfirst(list_nth_cell(unused, index)) = makeInteger(index);
      bequest.calls.push_back(index >= 0 || bequest.to->retracts ? index
                                                                 : index_of(old_calls, call));
    }
    return bequest.calls.empty() || old_calls == NIL || std::ranges::max(bequest.calls) >= 0;
  }

  const char* obstacle_to(Bequest& bequest) {
    const Plan& old_plan = *result_.old_plan;
    const Plan& new_plan = *result_.new_plan;
    const Grouping& from = *bequest.from;
    const Grouping& to = *bequest.to;
    const bool are_results = &from == old_plan.grouping && &to == new_plan.grouping;
    if (closes(from) != closes(to)) return "The two queries differ in the option \"emit\".";
    if (closes(to) && !are_results) return "Closed windows below another operator keep no state.";
    if (!match_deadlines(bequest)) return "The old groups have no time for the new ttl to go by.";
    if (!match_having(bequest)) return "The new HAVING cannot be applied to the old groups.";

    const bool is_alone = std::ranges::all_of(stages_below(old_plan, &from), is_stateless) &&
                          std::ranges::all_of(stages_below(new_plan, &to), is_stateless);
    const bool has_new_calls = std::ranges::count(bequest.calls, -1) > 0;
    if (to.retracts && has_new_calls)
      return "Rows that a new aggregate has never seen would later leave it.";
    bool fits = from.keys.size() == to.keys.size() && from.retracts == to.retracts;
    for (int i = 0; i < to.aggregates.size(); ++i) {
      fits = fits && (bequest.calls[i] < 0 ||
                      from.aggregates[bequest.calls[i]].method == to.aggregates[i].method);
    }
    if (!fits || (!is_alone &&
                  (!are_results || bequest.lacks_groups || !stores_alike(old_plan, new_plan)))) {
      return "A window, a join or an aggregate below them has stored other values than the new "
             "query needs.";
    }
    result_.takes_all_state = !is_alone;
    return nullptr;
  }

  bool match_deadlines(Bequest& bequest) const {
    const pg::Array<Deadline>& old = bequest.from->deadlines;
    for (const Deadline& wanted : bequest.to->deadlines) {
      const Deadline* found = std::ranges::find(old, wanted.effect, &Deadline::effect);
      if (found == old.end()) return false;
      if (wanted.effect == Deadline::Effect::kRemove && !same_ttl_column_) return false;
      bequest.lacks_groups |= wanted.horizon.offset < found->horizon.offset;
      bequest.deadlines.push_back(static_cast<int>(found - old.begin()));
    }
    bequest.lacks_groups |= bequest.deadlines.size() < old.size();
    return true;
  }

  bool match_having(Bequest& bequest) const {
    const Plan& plan = *result_.new_plan;
    const Grouping& to = *bequest.to;
    const List* old_terms = meanings_of(early_having(bequest.from->query), bequest.from->query);
    const List* new_terms = meanings_of(early_having(to.query), to.query);
    for (const Node* term : pg::each<Node>(old_terms))
      bequest.lacks_groups |= index_of(new_terms, term) < 0;

    const List* keys = group_by(to.query);
    for (Node* term : pg::each<Node>(early_having(to.query))) {
      if (index_of(old_terms, meaning_of(term, to.query)) >= 0) continue;
      if (!has_plain_keys(plan, to)) return false;
      Node* test = pg::replace_nodes(term, [&](Node* node, Index) -> Expr* {
        const int key = index_of(keys, node);
        return key < 0 ? nullptr : reference_to(plan, to.keys[key].column);
      });
      if (contain_var_clause(test)) return false;
      bequest.conditions = lappend(bequest.conditions, test);
    }
    return true;
  }

  Inheritance& result_;
  bool same_ttl_column_;
};

}  // namespace

bool Inheritance::is_complete() const {
  return !bequests.empty() && std::ranges::all_of(bequests, [](const Bequest& bequest) {
    return !bequest.lacks_groups && std::ranges::count(bequest.calls, -1) == 0;
  });
}

const Inheritance* find_inheritance(const Plan& old_plan, const Plan& new_plan,
                                    bool same_ttl_column) {
  return Matcher(old_plan, new_plan, same_ttl_column).run();
}

}  // namespace weir::plan
