#include "runtime/joins/subquery.h"

#include <optional>

#include "runtime/joins/cursor.h"

namespace weir::runtime {
namespace {

class Subquery final : public engine::Expression {
 public:
  Subquery(Expr* expression, Context& context) : expression_(expression), context_(context) {}

  engine::Column evaluate(const engine::Batch& batch, engine::Selection rows,
                          engine::Arena& arena) override {
    auto* values = arena.filled<engine::Word>(batch.rows, 0);
    auto* nulls = arena.filled<std::uint8_t>(batch.rows, 1);
    if (rows.empty()) return {values, nulls};
    BatchSelect& select = prepared(values_, plan::value_query);
    select.each_part(rows, [&](engine::Selection part) {
      Cursor cursor = select.open(batch, part);
      // There is one row for each event.
      for (engine::Batch found; (found = cursor.fetch(arena, part.size())).rows > 0;) {
        for (const engine::Row i : found.selection) {
          const engine::Word row = found.columns[0].values[i];
          values[row] = found.columns[1].values[i];
          nulls[row] = found.columns[1].nulls[i];
        }
      }
    });
    return {values, nulls};
  }

  engine::Selection select(const engine::Batch& batch, engine::Selection rows,
                           engine::Arena& arena) override {
    return rows.empty() ? rows : prepared(filter_, plan::filter_query).select(batch, rows, arena);
  }

 private:
  BatchSelect& prepared(std::optional<BatchSelect>& select,
                        plan::BatchQuery (*make)(const plan::Plan&, Expr*)) {
    if (select) return *select;
    return select.emplace(
        pg::call_in(context_.memory.get(), [&] { return make(*context_.plan, expression_); }),
        context_);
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
