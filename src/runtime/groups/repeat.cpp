// The copies of INTERSECT ALL and EXCEPT ALL. It keeps nothing: a group's old row and its new one
// come in one batch, and only the difference between them goes on.

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "engine/column_ops.h"
#include "plan/set_operations.h"
#include "runtime/feed.h"
#include "runtime/net_changes.h"

namespace weir::runtime {
namespace {

using engine::Row;

class Repeat final : public Relay {
 public:
  Repeat(const plan::Repeat& repeat, Operator& next, Context& context)
      : Relay(context, "repeat", next), repeat_(repeat) {}

  void push(const engine::Batch& batch, engine::Arena& arena) override {
    const int64* changes = net_copies(batch, arena);
    auto* rows = arena.allocate<Row>(engine::kBatchRows);
    auto* weights = arena.allocate<engine::Weight>(engine::kBatchRows);
    std::size_t count = 0;
    const auto pass = [&] {
      pg::check_for_interrupts();
      const engine::Arena::Mark mark = arena.mark();
      engine::Batch copies = engine::repeat_rows(batch, {rows, std::exchange(count, 0)}, arena);
      copies.weights = weights;
      pass_on(next_, copies, context_, arena);
      arena.rewind(mark);
    };
    for (const int sign : {-1, 1}) {
      for (const Row row : batch.selection) {
        for (int64 left = sign * changes[row]; left > 0; --left) {
          rows[count] = row;
          weights[count] = sign;
          if (++count == engine::kBatchRows) pass();
        }
      }
    }
    if (count > 0) pass();
  }

 private:
  // By row. All of a group's change is with its first.
  const int64* net_copies(const engine::Batch& batch, engine::Arena& arena) const {
    auto* changes = arena.filled<int64>(batch.rows, 0);
    std::unordered_map<engine::Word, Row> firsts;
    for (const Row row : batch.selection) {
      const auto copies = static_cast<int64>(batch.columns[repeat_.copies].values[row]);
      const Row first =
          repeat_.id < 0
              ? row
              : firsts.try_emplace(batch.columns[repeat_.id].values[row], row).first->second;
      changes[first] +=
          std::max<int64>(copies, 0) * (batch.weights == nullptr ? 1 : batch.weights[row]);
    }
    return changes;
  }

  const plan::Repeat& repeat_;
};

}  // namespace

OperatorPtr make_operator(const plan::Repeat& repeat, const plan::Stage& stage, Operator& next,
                          Context& context) {
  if (repeat.copies < 0) return make_net_changes(stage.carried, next, context);
  return std::make_unique<Repeat>(repeat, next, context);
}

}  // namespace weir::runtime
