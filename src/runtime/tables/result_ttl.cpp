#include "runtime/tables/result_ttl.h"

#include <algorithm>
#include <tuple>

#include "catalog/schema.h"
#include "engine/selection.h"
#include "pg/rows.h"
#include "runtime/tables/stored_keys.h"
#include "runtime/tables/table_writer.h"

extern "C" {
#include "utils/fmgroids.h"
}

namespace weir::runtime {
namespace {

class ResultTtl final : public Operator {
 public:
  ResultTtl(OperatorPtr sink, Context& context)
      : Operator(context, "expire by ttl"),
        sink_(std::move(sink)),
        layout_(context.layout->result),
        horizon_(context.plan->ttl),
        deadline_(compile(context.plan->outputs[context.plan->ttl_output].expression)) {}

  void begin_step() override { sink_->begin_step(); }
  void push(const engine::Batch& batch, engine::Arena& arena) override {
    sink_->push(batch, arena);
    const engine::Selection coming = engine::keep_rows(
        batch.selection, arena,
        [&](engine::Row row) { return batch.weights == nullptr || batch.weights[row] > 0; });
    if (coming.empty()) return;
    const engine::Column deadlines = deadline_->evaluate(batch, coming, arena);
    for (const engine::Row row : engine::non_null_rows(deadlines, coming, arena))
      floor_ = std::min(floor_, static_cast<int64>(deadlines.values[row]));
  }
  void flush(engine::Arena& arena) override { sink_->flush(arena); }
  void discard() override {
    sink_->discard();
    floor_ = PG_INT64_MIN;
  }
  [[nodiscard]] std::size_t cached_bytes() const override { return sink_->cached_bytes(); }

  void advance(engine::Time time, engine::Arena& arena) override {
    flush(arena);
    if (horizon_.at(time) <= floor_) return;
    const auto [table, index, is_live, is_due] = pg::call([&] {
      return std::tuple(
          find_table(context_.storage, layout_),
          catalog::internal_relation(plan::deadline_index_name(context_.storage, layout_, 0)),
          pg::index_key(1, BTGreaterEqualStrategyNumber, F_INT8GE, Int64GetDatum(floor_)),
          pg::index_key(1, BTLessStrategyNumber, F_INT8LT, Int64GetDatum(horizon_.at(time))));
    });
    context_.changed |= erase_rows(table, index, {is_live, is_due}) > 0;
  }

  engine::Alarm alarm() override {
    floor_ = earliest_deadline_from(floor_, layout_, 0, context_);
    return horizon_.passing(floor_);
  }

  void describe(std::vector<Description>& lines) const override {
    lines.push_back(description_);
    sink_->describe(lines);
  }

 private:
  OperatorPtr sink_;
  const plan::TableLayout& layout_;
  engine::Horizon horizon_;
  engine::ExpressionPtr deadline_;

  // No row has an earlier deadline. An old snapshot anywhere keeps those that had in the index.
  int64 floor_ = PG_INT64_MIN;
};

}  // namespace

OperatorPtr with_ttl(OperatorPtr sink, Context& context) {
  return std::make_unique<ResultTtl>(std::move(sink), context);
}

}  // namespace weir::runtime
