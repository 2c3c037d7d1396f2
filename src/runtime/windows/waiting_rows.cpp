// The two operators that keep rows in a queue until a horizon passes them: one then lets them go
// on, and the other takes them back.

#include "engine/column_ops.h"
#include "engine/selection.h"
#include "plan/columns.h"
#include "plan/time_stages.h"
#include "runtime/feed.h"
#include "runtime/operators.h"
#include "runtime/windows/row_queue.h"

namespace weir::runtime {
namespace {

using engine::Row;

// About as many as the processor's cache holds.
constexpr std::size_t kManyRows = std::size_t{1} << 16U;

class WaitingRows : public Relay {
 public:
  void advance(engine::Time time, engine::Arena& arena) final {
    queue_.take(horizon_.at(time), arena, [&](const engine::Batch& rows) { release(rows, arena); });
    if (queue_.unwritten_rows() > kManyRows) queue_.flush(arena);
    left_over_ = queue_.unwritten_rows();
  }

  // Rows that soon go need never be written. The others are best written while they are few.
  [[nodiscard]] bool is_full() const final {
    return queue_.unwritten_rows() > left_over_ + kManyRows;
  }

  void flush(engine::Arena& arena) final { queue_.flush(arena); }
  void discard() final { queue_.discard(); }
  [[nodiscard]] std::size_t cached_bytes() const final { return queue_.bytes(); }

  engine::Alarm alarm() final { return horizon_.passing(queue_.least_key()); }

 protected:
  WaitingRows(std::string what, const RowQueue::Shape& shape, engine::Horizon horizon,
              Operator& next, Context& context)
      : Relay(context, std::move(what), next), horizon_(horizon), queue_(shape, context) {}

  void put(engine::Batch batch, engine::Selection rows, engine::Arena& arena) {
    if (rows.empty()) return;
    batch.selection = rows;
    context_.touched = true;
    queue_.put(batch);
    if (queue_.bytes() > state_memory_bytes() / 2) queue_.flush(arena);
  }

  virtual void release(const engine::Batch& rows, engine::Arena& arena) = 0;

  engine::Horizon horizon_;

 private:
  RowQueue queue_;
  std::size_t left_over_ = 0;
};

class Delay final : public WaitingRows {
 public:
  Delay(const plan::Delay& delay, const plan::Stage& stage, Operator& next, Context& context)
      : WaitingRows(std::string("wait for ") + delay.name,
                    {delay.queue, delay.key, -1,
                     pg::call_in(context.memory.get(),
                                 [&] { return bms_union(stage.carried, stage.fills); })},
                    delay.horizon, next, context),
        delay_(delay) {
    description_.state = delay.horizon.of == engine::Horizon::Of::kClock
                             ? "the rows that are ahead of the window"
                             : "the rows that are ahead of the watermark";
  }

  void push(const engine::Batch& batch, engine::Arena& arena) override {
    if (delay_.id >= 0) batch.columns[delay_.id] = new_row_ids(batch, arena);
    if (delay_.sorts) return put(batch, batch.selection, arena);
    const engine::Word* keys = batch.columns[delay_.key].values;
    const int64 horizon = horizon_.at(now());
    engine::Batch due = batch;
    due.selection = engine::keep_rows(
        batch.selection, arena, [&](Row row) { return static_cast<int64>(keys[row]) < horizon; });
    if (!due.selection.empty()) next_.push(due, arena);
    auto* others = arena.allocate<Row>(batch.selection.size());
    put(batch, engine::other_rows(batch.selection, due.selection, others), arena);
  }

 private:
  void release(const engine::Batch& rows, engine::Arena& arena) override {
    pass_on(next_, rows, context_, arena);
  }

  const plan::Delay& delay_;
};

class Expiry final : public WaitingRows {
 public:
  Expiry(const plan::Expiry& expiry, const plan::Stage& stage, Operator& next, Context& context)
      : WaitingRows(std::string("expire by ") + expiry.name,
                    {expiry.queue, expiry.key, -1,
                     pg::call_in(context.memory.get(),
                                 [&] {
                                   return bms_union(
                                       plan::columns({expiry.id}),
                                       expiry.by_id_alone
                                           ? nullptr
                                           : bms_difference(stage.carried, expiry.spared));
                                 })},
                    expiry.horizon, next, context),
        expiry_(expiry),
        draws_ids_(stage.fills != nullptr) {
    description_.state = "what each row in the window has added";
  }

  void push(const engine::Batch& batch, engine::Arena& arena) override {
    if (draws_ids_) batch.columns[expiry_.id] = new_row_ids(batch, arena);
    const engine::Column keys = batch.columns[expiry_.key];
    const auto key_of = [&](Row row) {
      return keys.is_null(row) ? engine::kNever : static_cast<int64>(keys.values[row]);
    };
    const int64 horizon = horizon_.at(now());
    engine::Batch present = batch;
    present.selection =
        engine::keep_rows(batch.selection, arena, [&](Row row) { return key_of(row) >= horizon; });
    if (present.selection.empty()) return;
    next_.push(present, arena);
    const auto will_leave = [&](Row row) { return key_of(row) != engine::kNever; };
    put(batch, engine::keep_rows(present.selection, arena, will_leave), arena);
  }

 private:
  void release(const engine::Batch& rows, engine::Arena& arena) override {
    for (int column = -1; (column = bms_next_member(expiry_.spared, column)) >= 0;)
      rows.columns[column] = engine::constant_column(0, true, rows.rows, arena);
    pass_on(next_, leaving(rows, arena), context_, arena);
  }

  const plan::Expiry& expiry_;
  bool draws_ids_;
};

}  // namespace

OperatorPtr make_operator(const plan::Delay& delay, const plan::Stage& stage, Operator& next,
                          Context& context) {
  return std::make_unique<Delay>(delay, stage, next, context);
}

OperatorPtr make_operator(const plan::Expiry& expiry, const plan::Stage& stage, Operator& next,
                          Context& context) {
  return std::make_unique<Expiry>(expiry, stage, next, context);
}

}  // namespace weir::runtime
