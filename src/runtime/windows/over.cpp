// OVER. Each row moves its partition's frames. The operators differ in when a row has its values.

#include <algorithm>

#include "runtime/feed.h"
#include "runtime/operators.h"
#include "runtime/windows/frame_store.h"

namespace weir::runtime {
namespace {

using engine::Batch;
using engine::GroupId;
using engine::Row;
using engine::Selection;
using Timing = plan::Over::Timing;

// A replayed aggregate's value can be as large as all its inputs, so few are in memory at a time.
constexpr std::size_t kReplayedAtOnce = 64;

// Gives a batch a column, to be filled a row at a time.
class NewColumn {
 public:
  NewColumn(const Batch& batch, int column, engine::Arena& arena)
      : values_(arena.filled<engine::Word>(batch.rows, 0)),
        nulls_(arena.filled<std::uint8_t>(batch.rows, 1)) {
    batch.columns[column] = {values_, nulls_};
  }

  void set(Row row, std::optional<engine::Word> value) const {
    values_[row] = value.value_or(0);
    nulls_[row] = value ? 0 : 1;
  }

 private:
  engine::Word* values_;
  std::uint8_t* nulls_;
};

// The functions' columns.
class Results {
 public:
  Results(const plan::Over& over, const Batch& batch, engine::Arena& arena) {
    for (const plan::OverFunction& function : over.functions)
      columns_.emplace_back(batch, function.result, arena);
  }

  void set(Row row, FrameCache& frames, GroupId partition, engine::Arena& arena) const {
    for (int i = 0; const NewColumn& column : columns_)
      column.set(row, frames.value(partition, i++, arena));
  }

 private:
  std::vector<NewColumn> columns_;
};

Batch only(Batch batch, Selection rows) {
  batch.selection = rows;
  return batch;
}

const Bitmapset* kept_columns(const plan::Over& over, const plan::Stage& stage, Context& context) {
  return pg::call_in(context.memory.get(), [&] {
    Bitmapset* kept = over.timing == Timing::kLead ? bms_copy(stage.carried) : nullptr;
    if (over.timing == Timing::kPeers) kept = bms_add_member(kept, over.time);
    for (const plan::OverFunction& function : over.functions)
      kept = bms_join(kept, function.reads());
    return kept;
  });
}

class OverOperator : public Relay {
 public:
  OverOperator(const plan::Over& over, const plan::Stage& stage, Operator& next, Context& context)
      : Relay(context, "over:", next),
        over_(over),
        store_(over, kept_columns(over, stage, context), context) {
    for (const pg::KeyType& type : context.plan->partitionings[over.partitioning].keys)
      note_key(type);
    description_.state = over.expires() ? "a row for each partition until its frame is empty"
                                        : "a row for each partition";
    for (const plan::OverFunction& function : over.functions) note_function(function);
    if (over.lead > 0) description_.state += ", its last " + std::to_string(over.lead) + " rows";
  }

  void flush(engine::Arena& arena) override { store_.flush(arena); }
  void discard() override { store_.discard(); }
  [[nodiscard]] std::size_t cached_bytes() const override { return store_.bytes(); }

 protected:
  const plan::Over& over_;
  FrameStore store_;
  std::size_t rows_at_once_ = engine::kBatchRows;

 private:
  void note_function(const plan::OverFunction& function) {
    if (function.name == nullptr) return;
    const std::string name = function.name;
    description_.what.append(description_.what.ends_with(':') ? " " : ", ").append(name);
    if (function.aggref != nullptr && pg::call([&] {
          return pg::choose_aggregate_method(function.aggref) != pg::AggregateMethod::kKernel;
        })) {
      description_.fallbacks.push_back(name);
    }
    const auto add_state = [&](const std::string& state) {
      if (description_.state.find(state) == std::string::npos) description_.state += state;
    };
    if (is_replayed(function)) {
      rows_at_once_ = kReplayedAtOnce;
      add_state((function.start ? ", the frame of " : ", every input of ") + name +
                " (read again for each row)");
    } else if (over_.lead == 0 && function.start &&
               (over_.timing == Timing::kPeers || function.start->rows > 0)) {
      add_state(", the rows in its frame");
    }
  }
};

class AtOnce final : public OverOperator {
 public:
  using OverOperator::OverOperator;

  void push(const Batch& batch, engine::Arena& arena) override {
    context_.touched = true;
    const GroupId* partitions = store_.touch(batch, arena);
    each_chunk(batch.selection, rows_at_once_, arena, [&](Selection rows) {
      const Results results(over_, batch, arena);
      for (const Row row : rows) {
        store_.frames().add(partitions[row], batch, row, arena);
        results.set(row, store_.frames(), partitions[row], arena);
      }
      next_.push(only(batch, rows), arena);
    });
    store_.keep_within_memory(arena);
  }
};

// Each row takes the place, in its batch, of the later one that it has waited for.
class Lead final : public OverOperator {
 public:
  using OverOperator::OverOperator;

  void push(const Batch& batch, engine::Arena& arena) override {
    context_.touched = true;
    const GroupId* partitions = store_.touch(batch, arena);
    FrameCache& frames = store_.frames();
    const Batch earlier{batch.rows, blank_columns(*context_.plan, arena)};
    const Results results(over_, earlier, arena);
    std::vector<NewColumn> kept;
    for (const int column : store_.kept()) kept.emplace_back(earlier, column, arena);
    std::vector<Row> ready;
    for (const Row row : batch.selection) {
      frames.add(partitions[row], batch, row, arena);
      if (frames.rows(partitions[row]).end() <= over_.lead) continue;
      ready.push_back(row);
      results.set(row, frames, partitions[row], arena);
      for (std::size_t i = 0; i < kept.size(); ++i)
        kept[i].set(row, frames.earlier(partitions[row], i, over_.lead, arena));
    }
    pass_on(next_, only(earlier, ready), context_, arena);
    store_.keep_within_memory(arena);
  }
};

// Rows join their frames as they come, and have their values once a later time has been seen. So
// only those of the latest time wait, and all stay in order.
class WithPeers final : public OverOperator {
 public:
  WithPeers(const plan::Over& over, const plan::Stage& stage, Operator& next, Context& context)
      : OverOperator(over, stage, next, context),
        waiting_({over.waiting_queue, over.time, -1,
                  pg::call_in(context.memory.get(),
                              [&] { return bms_union(stage.carried, over.keys); })},
                 context) {
    description_.state += ", the rows of the latest time";
  }

  void push(const Batch& batch, engine::Arena& arena) override {
    context_.touched = true;
    const auto time_of = [&](Row row) {
      return static_cast<int64>(batch.columns[over_.time].values[row]);
    };
    const Selection rows = batch.selection;
    const auto after_first = std::ranges::upper_bound(rows, time_of(rows.front()), {}, time_of);
    const auto last = std::ranges::lower_bound(rows, time_of(rows.back()), {}, time_of);

    release(time_of(rows.front()), arena);
    hold(only(batch, {rows.begin(), after_first}), arena);
    if (after_first != rows.end()) {
      release(time_of(*after_first), arena);
      if (after_first != last) pass_through(only(batch, {after_first, last}), arena);
      hold(only(batch, {last, rows.end()}), arena);
    }
    if (cached_bytes() > state_memory_bytes()) release_cache(arena);
  }

  void advance(engine::Time time, engine::Arena& arena) override {
    release(time.watermark, arena);
    store_.expire(time.watermark, arena);
  }

  engine::Alarm alarm() override {
    return engine::Horizon{engine::Horizon::Of::kWatermark}.passing(
        std::min(waiting_.least_key(), store_.earliest_expiry()));
  }

  void begin_step() override { waiting_.discard(); }
  void flush(engine::Arena& arena) override {
    OverOperator::flush(arena);
    waiting_.flush(arena);
  }
  void discard() override {
    OverOperator::discard();
    waiting_.discard();
  }
  [[nodiscard]] std::size_t cached_bytes() const override {
    return OverOperator::cached_bytes() + waiting_.bytes();
  }

 private:
  // An operator of its own, so that a row whose value fails is left out like any other.
  class Evaluation final : public Relay {
   public:
    Evaluation(WithPeers& owner, const GroupId* partitions)
        : Relay(owner.context_, "", owner.next_), owner_(owner), partitions_(partitions) {}

    void push(const Batch& batch, engine::Arena& arena) override {
      each_chunk(batch.selection, owner_.rows_at_once_, arena, [&](Selection rows) {
        const Results results(owner_.over_, batch, arena);
        for (const Row row : rows)
          results.set(row, owner_.store_.frames(), partitions_[row], arena);
        next_.push(only(batch, rows), arena);
      });
    }

   private:
    WithPeers& owner_;
    const GroupId* partitions_;
  };

  void hold(const Batch& batch, engine::Arena& arena) {
    const GroupId* partitions = store_.touch(batch, arena);
    for (const Row row : batch.selection) store_.frames().add(partitions[row], batch, row, arena);
    waiting_.put(batch);
  }

  void release(int64 below, engine::Arena& arena) {
    waiting_.take(below, arena, [&](const Batch& batch) {
      Evaluation evaluation(*this, store_.locate(batch, arena));
      pass_on(evaluation, batch, context_, arena);
      store_.keep_within_memory(arena);
    });
  }

  // For rows all of whose peers are among them.
  void pass_through(const Batch& batch, engine::Arena& arena) {
    const GroupId* partitions = store_.touch(batch, arena);
    const engine::Word* times = batch.columns[over_.time].values;
    auto ahead = batch.selection.begin();
    each_chunk(batch.selection, rows_at_once_, arena, [&](Selection rows) {
      const Results results(over_, batch, arena);
      for (const Row row : rows) {
        for (; ahead != batch.selection.end() && times[*ahead] == times[row]; ++ahead)
          store_.frames().add(partitions[*ahead], batch, *ahead, arena);
        results.set(row, store_.frames(), partitions[row], arena);
      }
      pass_on(next_, only(batch, rows), context_, arena);
    });
  }

  RowQueue waiting_;
};

}  // namespace

OperatorPtr make_operator(const plan::Over& over, const plan::Stage& stage, Operator& next,
                          Context& context) {
  if (over.timing == Timing::kPeers) return std::make_unique<WithPeers>(over, stage, next, context);
  if (over.timing == Timing::kLead) return std::make_unique<Lead>(over, stage, next, context);
  return std::make_unique<AtOnce>(over, stage, next, context);
}

}  // namespace weir::runtime
