// The operators of plan::Panes. They gather rows in a PaneTable until they are flushed.
//
// Their rows go straight to the next operator, and not through pass_on(). A row stands for many
// events, so an error has to reach the careful step that can find the one to blame.

#include "engine/selection.h"
#include "runtime/operators.h"
#include "runtime/windows/pane_table.h"
#include "runtime/windows/row_queue.h"

namespace weir::runtime {
namespace {

using engine::GroupId;
using engine::Row;

class Panes : public Relay {
 public:
  void push(const engine::Batch& batch, engine::Arena& arena) final {
    const std::span inputs(arena.filled(calls_.size(), CallInput{}), calls_.size());
    for (std::size_t i = 0; i < calls_.size(); ++i) inputs[i] = calls_[i].evaluate(batch, arena);
    context_.touched = true;
    if (!table_) table_ = new_table();
    table_->update(batch, inputs, arena);
    if (is_large(*table_)) empty_table(arena);
  }

  void flush(engine::Arena& arena) override { empty_table(arena); }
  void discard() override { table_.reset(); }
  [[nodiscard]] std::size_t cached_bytes() const override { return table_ ? table_->bytes() : 0; }

 protected:
  Panes(const plan::Panes& panes, Operator& next, Context& context)
      : Relay(context, "aggregate by pane", next), panes_(panes) {
    for (const plan::GroupKey& key : panes.keys) note_key(key.type);
    for (const plan::AggregateCall& call : panes.aggregates) calls_.push_back(compile(call));
  }

  [[nodiscard]] std::unique_ptr<PaneTable> new_table() const {
    return std::make_unique<PaneTable>(panes_, context_);
  }

  void empty_table(engine::Arena& arena) {
    if (const std::unique_ptr<PaneTable> table = std::move(table_)) emit(*table, arena);
  }

  [[nodiscard]] virtual bool is_large(const PaneTable& table) const {
    return table.bytes() > state_memory_bytes() / 4;
  }
  virtual void emit(PaneTable& table, engine::Arena& arena) = 0;

  const plan::Panes& panes_;

 private:
  std::vector<CompiledCall> calls_;
  std::unique_ptr<PaneTable> table_;
};

class HopPanes final : public Panes {
 public:
  HopPanes(const plan::Panes& panes, Operator& next, Context& context)
      : Panes(panes, next, context) {}

  void advance(engine::Time /*time*/, engine::Arena& arena) override { empty_table(arena); }

 private:
  void emit(PaneTable& table, engine::Arena& arena) override {
    push_window_runs(table, panes_, next_, context_, arena);
  }
};

// Each step leaves a part of the newest pane in the queue. The parts are merged as it enters.
class SlidingPanes final : public Panes {
 public:
  SlidingPanes(const plan::Panes& panes, const plan::Stage& stage, Operator& next, Context& context)
      : Panes(panes, next, context), waiting_({panes.queue, panes.pane, -1, stage.fills}, context) {
    description_.state = "the panes that are ahead of the window";
  }

  void advance(engine::Time time, engine::Arena& arena) override {
    std::unique_ptr<PaneTable> entering;
    waiting_.take(panes_.horizon.at(time), arena, [&](const engine::Batch& parts) {
      // A merge can overflow. Above, that is the error of a group.
      if (context_.careful) return next_.push(parts, arena);
      if (!entering) entering = new_table();
      entering->merge(parts, arena);
      if (is_large(*entering)) emit(*std::exchange(entering, nullptr), arena);
    });
    if (entering) emit(*entering, arena);
    empty_table(arena);
  }

  void flush(engine::Arena& arena) override {
    Panes::flush(arena);
    waiting_.flush(arena);
  }

  void discard() override {
    Panes::discard();
    waiting_.discard();
  }

  [[nodiscard]] std::size_t cached_bytes() const override {
    return Panes::cached_bytes() + waiting_.bytes();
  }

  engine::Alarm alarm() override { return panes_.horizon.passing(waiting_.least_key()); }

 private:
  // Panes that are over are better passed on while the table is still in the processor's cache.
  [[nodiscard]] bool is_large(const PaneTable& table) const override {
    return Panes::is_large(table) ||
           (table.size() > kManyGroups &&
            table.place_of(table.size() / 2).pane < panes_.horizon.at(now()));
  }

  void emit(PaneTable& table, engine::Arena& arena) override {
    const int64 horizon = panes_.horizon.at(now());
    each_chunk(table.all_groups(), engine::kBatchRows, arena, [&](std::span<const GroupId> groups) {
      engine::Batch due = table.rows(groups, arena);
      engine::Batch early = due;
      const engine::Word* panes = due.columns[panes_.pane].values;
      due.selection = engine::keep_rows(
          due.selection, arena, [&](Row row) { return static_cast<int64>(panes[row]) < horizon; });
      early.selection =
          engine::other_rows(early.selection, due.selection, arena.allocate<Row>(groups.size()));
      if (!early.selection.empty()) waiting_.put(early);
      if (!due.selection.empty()) next_.push(due, arena);
    });
  }

  static constexpr std::size_t kManyGroups = std::size_t{1} << 14U;

  RowQueue waiting_;
};

}  // namespace

OperatorPtr make_operator(const plan::Panes& panes, const plan::Stage& stage, Operator& next,
                          Context& context) {
  if (panes.hop != nullptr) return std::make_unique<HopPanes>(panes, next, context);
  return std::make_unique<SlidingPanes>(panes, stage, next, context);
}

}  // namespace weir::runtime
