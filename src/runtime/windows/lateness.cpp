// The operators that decide, event by event, whether a time can still count.

#include <tuple>

#include "engine/selection.h"
#include "plan/time_stages.h"
#include "runtime/dead_letters.h"
#include "runtime/operators.h"

namespace weir::runtime {
namespace {

using engine::Row;

class TimeCheck final : public Relay {
 public:
  TimeCheck(const plan::TimeCheck& check, Operator& next, Context& context)
      : Relay(context, "check time", next), check_(check) {}

  // The clock's own column is never null.
  void push(const engine::Batch& batch, engine::Arena& arena) override {
    const engine::Word* times = batch.columns[check_.time].values;
    auto* panes = arena.allocate<engine::Word>(batch.rows);
    // The finite times from `start` on that are in the same pane.
    engine::Word start = 0;
    engine::Word length = 0;
    engine::for_each_row(batch.selection, [&](std::size_t row) {
      if (times[row] - start >= length) [[unlikely]]
        std::tie(start, length) = pane_of(static_cast<int64>(times[row]));
      panes[row] = start;
    });
    if (check_.pane >= 0) batch.columns[check_.pane] = {panes};
    next_.push(batch, arena);
  }

  void describe(std::vector<Description>& /*lines*/) const override {}

 private:
  [[nodiscard]] std::pair<engine::Word, engine::Word> pane_of(int64 time) const {
    if (time == engine::kNever || time == engine::kDawn)
      pg::call([&] { pg::check_window_time(time); });
    if (check_.pane < 0) return {engine::kDawn + 1, ~engine::Word{0} - 1};
    return {engine::floor_time(time, check_.step), check_.step};
  }

  const plan::TimeCheck& check_;
};

class Late final : public Relay {
 public:
  Late(const plan::Late& late, Operator& next, Context& context)
      : Relay(context, late.now >= 0 ? "set late events aside" : "drop expired rows", next),
        late_(late) {}

  void push(const engine::Batch& batch, engine::Arena& arena) override {
    const engine::Column& values = batch.columns[late_.value];
    const engine::Word* times = late_.now >= 0
                                    ? batch.columns[late_.now].values
                                    : arena.filled<engine::Word>(batch.rows, now().clock);
    engine::Batch kept = batch;
    kept.selection = engine::keep_rows(batch.selection, arena, [&](Row row) {
      return static_cast<int64>(values.values[row]) >=
                 late_.horizon.at(static_cast<int64>(times[row])) ||
             values.is_null(row);
    });
    if (late_.now >= 0 && kept.selection.size() < batch.selection.size()) {
      auto* others = arena.allocate<Row>(batch.selection.size());
      for (const Row row : engine::other_rows(batch.selection, kept.selection, others)) {
        if (late_.event < 0) {
          record_late_row(context_, batch, row, late_.message);
        } else {
          context_.note_late(batch.columns[late_.event].values[row], late_.message);
        }
      }
    }
    if (!kept.selection.empty()) next_.push(kept, arena);
  }

 private:
  const plan::Late& late_;
};

}  // namespace

OperatorPtr make_operator(const plan::TimeCheck& check, const plan::Stage& /*stage*/,
                          Operator& next, Context& context) {
  return std::make_unique<TimeCheck>(check, next, context);
}

OperatorPtr make_operator(const plan::Late& late, const plan::Stage& /*stage*/, Operator& next,
                          Context& context) {
  return std::make_unique<Late>(late, next, context);
}

}  // namespace weir::runtime
