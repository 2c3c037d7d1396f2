#include "runtime/groups/table_aggregate.h"

#include "runtime/groups/aggregate_tree.h"
#include "runtime/groups/counting_aggregate.h"
#include "runtime/groups/retained_inputs.h"

namespace weir::runtime {

std::unique_ptr<TableAggregate> make_table_aggregate(const TableCall& call) {
  if (call.call.method == pg::AggregateMethod::kTree) return make_aggregate_tree(call);
  if (call.call.method == pg::AggregateMethod::kReplay)
    return std::make_unique<RetainedInputs>(call);
  return call.call.direct_arguments == NIL ? make_mode(call) : make_percentile(call);
}

}  // namespace weir::runtime
