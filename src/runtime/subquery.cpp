#include "runtime/subquery.h"

#include <algorithm>
#include <optional>

#include "runtime/cursor.h"

namespace weir::runtime {
namespace {

class Subquery final : public engine::Expression {
 public:
  Subquery(Expr* expression, Context& context) : expression_(expression), context_(context) {}

  engine::Column evaluate(const engine::Batch& batch, engine::Selection rows,
                          engine::Arena& arena) override {
    auto* values = arena.filled<engine::Word>(batch.rows, 0);
    auto* nulls = arena.filled<std::uint8_t>(batch.rows, 1);
    run(values_, plan::value_query, batch, rows, arena,
        [&](const engine::Batch& found, engine::Row i) {
          const engine::Word row = found.columns[0].values[i];
          values[row] = found.columns[1].values[i];
          nulls[row] = found.columns[1].nulls[i];
        });
    return {values, nulls};
  }

  engine::Selection select(const engine::Batch& batch, engine::Selection rows,
                           engine::Arena& arena) override {
    auto* kept = arena.allocate<engine::Row>(rows.size());
    std::size_t count = 0;
    run(filter_, plan::filter_query, batch, rows, arena,
        [&](const engine::Batch& found, engine::Row i) {
          kept[count++] = static_cast<engine::Row>(found.columns[0].values[i]);
        });
    std::sort(kept, kept + count);
    return {kept, count};
  }

 private:
  template <typename Visit>
  void run(std::optional<BatchSelect>& select, plan::BatchQuery (*make)(const plan::Plan&, Expr*),
           const engine::Batch& batch, engine::Selection rows, engine::Arena& arena, Visit visit) {
    if (rows.empty()) return;
    if (!select) {
      select.emplace(
          pg::call_in(context_.memory.get(), [&] { return make(*context_.plan, expression_); }),
          context_);
    }
    Cursor cursor = select->open(batch, rows);
    for (engine::Batch found; (found = cursor.fetch(arena)).rows > 0;) {
      for (const engine::Row i : found.selection) visit(found, i);
    }
  }

  Expr* expression_;
  Context& context_;
  std::optional<BatchSelect> values_;
  std::optional<BatchSelect> filter_;
};

}  // namespace

engine::ExpressionPtr make_subquery(Expr* expression, Context& context) {
  return std::make_unique<Subquery>(expression, context);
}

}  // namespace weir::runtime
