#include "plan/source_states.h"

#include <algorithm>

#include "catalog/schema.h"
#include "pg/expression_compiler.h"
#include "plan/columns.h"
#include "plan/inputs.h"
#include "plan/sources.h"

extern "C" {
#include "utils/lsyscache.h"
}

namespace weir::plan {
namespace {

// The states of the first aggregate; those of the others count down from it.
constexpr int kFirstStates = -100;

}  // namespace

std::optional<AggregateCall> combine_source_states(Plan& plan, const Grouping& grouping,
                                                   const Aggref* combine, const Expr* argument) {
  const Stage* first_grouping = std::ranges::find_if(plan.stages, &Stage::as<Grouping>);
  if (first_grouping == plan.stages.end() || first_grouping->as<Grouping>() != &grouping)
    return std::nullopt;
  Input* input = plan.stages[0].as<Input>();
  if (input == nullptr || input->kind != Input::Kind::kContents || combine->aggdistinct != NIL ||
      combine->aggorder != NIL) {
    return std::nullopt;
  }
  const ScanColumn* scanned =
      std::ranges::find(input->scan, pg::referenced_column(argument), &ScanColumn::column);
  if (scanned == input->scan.end()) return std::nullopt;

  const Plan& source = *outline_of(input->relation);
  const std::span calls =
      source.grouping != nullptr ? source.grouping->aggregates.span() : std::span<AggregateCall>();
  const auto below = std::ranges::find(
      calls, pg::referenced_column(source.outputs[scanned->attribute - 1].expression),
      &AggregateCall::column);
  if (below == calls.end() || below->aggref == nullptr) return std::nullopt;
  // What these keep in other tables has moved on by the time that a change is read.
  if (!below->distinct.empty() || !pg::can_merge(below->aggref) ||
      below->method == pg::AggregateMethod::kTree) {
    refuse(psprintf("weir.combine() of this %s()", get_func_name(below->aggref->aggfnoid)),
           "Its view keeps its inputs, and not one partial state. Call weir.combine() when you "
           "read that view; or, for min(), max() and sum(), apply the aggregate itself.");
  }
  AggregateCall call{below->aggref, below->method};
  const auto states = static_cast<AttrNumber>(kFirstStates - (below - calls.begin()));
  merge_states(plan, call, scan_column(plan, *input, states));
  return call;
}

int source_aggregate_of(AttrNumber attribute) {
  return attribute <= kFirstStates ? kFirstStates - attribute : -1;
}

Oid followed_relation(const Input& input) {
  const bool reads_states = std::ranges::any_of(
      input.scan, [](ScanColumn each) { return source_aggregate_of(each.attribute) >= 0; });
  return reads_states ? catalog::internal_relation(catalog::view_options(input.relation).storage)
                      : input.relation;
}

}  // namespace weir::plan
