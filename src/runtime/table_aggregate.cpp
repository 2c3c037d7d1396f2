#include "runtime/table_aggregate.h"

#include "runtime/aggregate_tree.h"
#include "runtime/counting_aggregate.h"
#include "runtime/retained_inputs.h"

namespace weir::runtime {

std::unique_ptr<TableAggregate> make_table_aggregate(const TableCall& call) {
  if (call.call.method == pg::AggregateMethod::kTree) return make_aggregate_tree(call);
  if (call.call.method == pg::AggregateMethod::kReplay)
    return std::make_unique<RetainedInputs>(call);
  return call.call.direct_arguments == NIL ? make_mode(call) : make_percentile(call);
}

}  // namespace weir::runtime
