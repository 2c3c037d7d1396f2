#include "plan/preferring.h"

#include "plan/flow.h"
#include "plan/partitioning.h"
#include "plan/sources.h"
#include "plan/stored_values.h"
#include "plan/time_stages.h"
#include "plan/top_n.h"

namespace weir::plan {
namespace {

// That of a sliding window, which has just been added.
void take_over_expiry(Flow& flow, Preferring& preferring) {
  const Stage last = flow.plan.stages.back();
  const Expiry* expiry = last.as<Expiry>();
  if (expiry == nullptr || last.fills != nullptr || flow.has_grouped() ||
      flow.plan.stages[flow.plan.stages.size() - 2].as<Delay>() == nullptr) {
    return;
  }
  preferring.leaves = expiry->key;
  preferring.horizon = expiry->horizon;
  preferring.input_retracts = false;
  flow.plan.stages.pop_back();
}

}  // namespace

void add_preference(Plan& plan, const PreferenceCall& call) {
  Preferring& preferring = *pg::make(Preferring{call.shape});
  if (call.top != nullptr) {
    const std::optional<int64> top = constant_count(pg::as(call.top));
    if (!top)
      refuse("TOP with a count that is not a constant",
             "It decides what has to be stored. Write a literal.");
    if (plan.has_sorted_input)
      refuse("TOP above a subquery or view that has an ORDER BY",
             "Add the order to the preference, with PRIOR TO.");
    preferring.top = checked_top(*top);
  }
  for (Expr* score : pg::each<Expr>(call.scores)) {
    storable_type(score, "a preference's value");
    preferring.scores.push_back(compute(plan, score));
  }
  for (Expr* key : pg::each<Expr>(call.keys)) preferring.partition.push_back(compute(plan, key));
  plan.stages.push_back({&preferring});
}

void plan_preferring(Flow& flow, Preferring& preferring) {
  preferring.closes = take_closing_column(flow, preferring.partition);
  flow.hand_over({});
  if (preferring.closes < 0 && flow.options.emit_final && flow.has_window) {
    refuse("emit = 'final' for a preference that is not within one window",
           "Its rows would change. Add GROUPING window_start, or leave the option out.");
  }
  preferring.input_retracts = flow.retracts();
  Stage stage{.what = &preferring, .holds = true};
  if (preferring.top) {
    const Ties ties = choose_ties(flow);
    preferring.arrival = ties.by_arrival ? new_column(flow.plan, INT8OID) : ties.column;
    (ties.by_arrival ? stage.fills : stage.reads) = columns({preferring.arrival});
  }
  take_over_expiry(flow, preferring);

  stage.reads = bms_join(stage.reads, columns({preferring.leaves, preferring.closes}));
  List* keys = NIL;
  for (const int column : preferring.partition)
    keys = lappend(keys, reference_to(flow.plan, column));
  stage.reads = bms_join(stage.reads, columns_in(keys));
  for (const int column : preferring.scores) stage.reads = bms_add_member(stage.reads, column);

  const bool has_deadline = preferring.closes >= 0 || preferring.leaves >= 0;
  preferring.partitioning = flow.add_partitioning(keys, has_deadline ? 1 : 0, "a GROUPING column");
  StateTable rows{.columns = "owner bigint NOT NULL, key bigint NOT NULL, image bytea NOT NULL"};
  rows.indexes.push_back("(owner, key)");
  preferring.table = flow.add_table(rows);
  flow.add(stage);
  start_after_selection(flow, preferring.closes, preferring.closes < 0);
}

}  // namespace weir::plan
