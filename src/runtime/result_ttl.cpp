#include "runtime/result_ttl.h"

#include <tuple>

#include "catalog/schema.h"
#include "pg/rows.h"
#include "runtime/stored_keys.h"
#include "runtime/table_writer.h"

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
        horizon_(context.plan->ttl) {}

  void begin_step() override { sink_->begin_step(); }
  void push(const engine::Batch& batch, engine::Arena& arena) override {
    sink_->push(batch, arena);
  }
  void flush(engine::Arena& arena) override { sink_->flush(arena); }
  void discard() override { sink_->discard(); }
  [[nodiscard]] std::size_t cached_bytes() const override { return sink_->cached_bytes(); }

  void advance(engine::Time time, engine::Arena& arena) override {
    flush(arena);
    const auto [table, index, is_due] = pg::call([&] {
      return std::tuple(
          find_table(context_.storage, layout_),
          catalog::internal_relation(plan::deadline_index_name(context_.storage, layout_, 0)),
          pg::index_key(1, BTLessStrategyNumber, F_INT8LT, Int64GetDatum(horizon_.at(time))));
    });
    context_.changed |= erase_rows(table, index, {is_due}) > 0;
  }

  engine::Alarm alarm() override {
    return horizon_.passing(earliest_deadline(layout_, nullptr, 0, context_));
  }

  void describe(std::vector<Description>& lines) const override {
    lines.push_back(description_);
    sink_->describe(lines);
  }

 private:
  OperatorPtr sink_;
  const plan::TableLayout& layout_;
  engine::Horizon horizon_;
};

}  // namespace

OperatorPtr with_ttl(OperatorPtr sink, Context& context) {
  return std::make_unique<ResultTtl>(std::move(sink), context);
}

}  // namespace weir::runtime
