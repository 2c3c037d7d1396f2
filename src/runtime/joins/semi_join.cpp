// Keeps the events that have a match in a table, or those that have none.

#include "engine/selection.h"
#include "runtime/joins/lookup_operator.h"

namespace weir::runtime {
namespace {

class SemiJoin final : public LookupOperator {
 public:
  SemiJoin(const plan::Filter& filter, Operator& next, Context& context)
      : LookupOperator(
            filter.lookup->anti ? "anti join" : "semi join", *filter.lookup,
            pg::call_in(context.memory.get(),
                        [&] { return plan::filter_query(*context.plan, filter.condition); }),
            next, context) {}

  void push(const engine::Batch& batch, engine::Arena& arena) override {
    engine::Batch kept = batch;
    if (const TableCache::Index* matches = find_in_cache(batch, arena)) {
      kept.selection = engine::keep_rows(batch.selection, arena, [&](engine::Row row) {
        return (matches[row] == TableCache::kNoRow) == lookup_.anti;
      });
    } else {
      kept.selection = probe_.select(batch, batch.selection, arena);
    }
    if (!kept.selection.empty()) next_.push(kept, arena);
  }
};

}  // namespace

std::unique_ptr<Operator> make_semi_join(const plan::Filter& filter, Operator& next,
                                         Context& context) {
  return std::make_unique<SemiJoin>(filter, next, context);
}

}  // namespace weir::runtime
