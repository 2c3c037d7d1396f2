// The heads of sessions and of count windows (plan/partitioned_windows.h). They keep a few numbers
// for each partition, and no rows.

#include "engine/selection.h"
#include "plan/closing.h"
#include "runtime/operators.h"
#include "runtime/windows/partition_rows.h"
#include "runtime/windows/partitions.h"
#include "stream/numbers.h"

extern "C" {
#include "datatype/timestamp.h"
}

namespace weir::runtime {
namespace {

using engine::GroupId;
using engine::Row;
using engine::Word;

class Head : public Relay {
 public:
  void flush(engine::Arena& arena) final { partitions_.flush(arena); }
  void discard() final { partitions_.discard(); }
  [[nodiscard]] std::size_t cached_bytes() const final { return partitions_.bytes(); }

 protected:
  Head(const plan::PartitionHead& head, int words, std::string what, Operator& next,
       Context& context)
      : Relay(context, std::move(what), next),
        head_(head),
        partitions_(head.partitioning, words, context),
        tail_(PartitionRows::of(head, next)) {
    for (const pg::KeyType& type : context.plan->partitionings[head.partitioning].keys)
      note_key(type);
  }

  const GroupId* locate(const engine::Batch& batch, engine::Arena& arena) {
    auto* keys = arena.allocate<engine::Column>(head_.keys.size());
    for (int i = 0; i < head_.keys.size(); ++i) keys[i] = batch.columns[head_.keys[i]];
    context_.touched = true;
    return partitions_.locate({keys, head_.keys.span().size()}, batch.selection, arena);
  }

  static Word* fill(const engine::Batch& batch, int column, engine::Arena& arena) {
    auto* values = arena.allocate<Word>(batch.rows);
    batch.columns[column] = {values};
    return values;
  }

  void pass(const engine::Batch& batch, const GroupId* partitions, engine::Arena& arena) {
    if (!batch.selection.empty()) {
      partitions_.change(partitions, batch.selection);
      next_.push(batch, arena);
    }
    partitions_.keep_within_memory(arena);
    if (tail_ != nullptr) tail_->keep_within_memory(arena);
  }

  const plan::PartitionHead& head_;
  Partitions partitions_;
  PartitionRows* tail_;
};

// A partition's state is the number of its events.
class Counting final : public Head {
 public:
  Counting(const plan::Counting& counting, Operator& next, Context& context)
      : Head(counting.head, 1, counting.call->name, next, context), counting_(counting) {
    description_.state = head_.keys.empty() ? "a count" : "a count for each partition";
  }

  void push(const engine::Batch& batch, engine::Arena& arena) override {
    const int64 size = counting_.call->size;
    const int64 most =
        counting_.call->kind == plan::WindowCall::Kind::kFirstRows ? size : engine::kNever;
    const GroupId* partitions = locate(batch, arena);
    Word* numbers = fill(batch, head_.number, arena);
    engine::Batch kept = batch;
    kept.selection = engine::keep_rows(batch.selection, arena, [&](Row row) {
      int64& events = partitions_.state(partitions[row])[0];
      if (events == most) return false;
      numbers[row] = events++;
      return true;
    });
    if (counting_.batch_number >= 0) {
      Word* batches = fill(batch, counting_.batch_number, arena);
      for (const Row row : kept.selection) batches[row] = numbers[row] / size + 1;
    }
    if (tail_ != nullptr) {
      Word* ids = fill(batch, head_.partition, arena);
      for (const Row row : kept.selection) {
        const int64 id = partitions_.id(partitions[row]);
        ids[row] = id;
        tail_->note_event(id, static_cast<int64>(numbers[row]));
      }
    }
    pass(kept, partitions, arena);
  }

 private:
  const plan::Counting& counting_;
};

// A partition exists for as long as it has an open session, whose end is its deadline.
class Sessions final : public Head {
 public:
  Sessions(const plan::Sessions& sessions, Operator& next, Context& context)
      : Head(sessions.head, kWords, "session", next, context), sessions_(sessions) {
    description_.state = "the bounds of each open session";
  }

  void push(const engine::Batch& batch, engine::Arena& arena) override {
    const Word* times = batch.columns[sessions_.time].values;
    check_end(static_cast<int64>(times[batch.selection.back()]));
    const GroupId* partitions = locate(batch, arena);
    Word* starts = fill(batch, sessions_.start, arena);
    Word* ends = fill(batch, sessions_.end, arena);
    Word* ids = fill(batch, head_.partition, arena);
    Word* numbers = fill(batch, head_.number, arena);
    for (const Row row : batch.selection) {
      const auto time = static_cast<int64>(times[row]);
      const std::span state = partitions_.state(partitions[row]);
      int64& end = partitions_.deadline(partitions[row], 0);
      if (state[kEvents] == 0 || time >= end) {
        close(partitions[row]);
        state[kStart] = time;
        state[kEvents] = 0;
        if (tail_ != nullptr) state[kId] = pg::call(stream::next_id);
      }
      if (tail_ != nullptr)
        tail_->note_event(state[kId], state[kEvents], end, time + sessions_.gap);
      end = time + sessions_.gap;
      starts[row] = state[kStart];
      ends[row] = end;
      ids[row] = state[kId];
      numbers[row] = state[kEvents]++;
    }
    pass(batch, partitions, arena);
  }

  void advance(engine::Time time, engine::Arena& arena) override {
    partitions_.each_due(0, plan::kClosed.at(time), arena, [&](std::span<const GroupId> due) {
      for (const GroupId partition : due) {
        close(partition);
        partitions_.erase(partition);
      }
      if (tail_ != nullptr) tail_->keep_within_memory(arena);
    });
  }

  engine::Alarm alarm() override {
    const int64 end = partitions_.earliest(0);
    return end == engine::kNever ? engine::Alarm{} : plan::kClosed.passing(end);
  }

 private:
  enum { kStart, kEvents, kId, kWords };

  void check_end(int64 time) const {
    if (IS_VALID_TIMESTAMP(engine::add_time(time, sessions_.gap))) return;
    pg::call([] {
      ereport(ERROR, errcode(ERRCODE_DATETIME_VALUE_OUT_OF_RANGE),
              errmsg("the end of a session is out of range"));
    });
  }

  void close(GroupId partition) {
    const std::span state = partitions_.state(partition);
    if (tail_ != nullptr && state[kEvents] > 0)
      tail_->note_closed(state[kId], state[kEvents], partitions_.deadline(partition, 0));
  }

  const plan::Sessions& sessions_;
};

}  // namespace

OperatorPtr make_operator(const plan::Counting& counting, const plan::Stage& /*stage*/,
                          Operator& next, Context& context) {
  return std::make_unique<Counting>(counting, next, context);
}

OperatorPtr make_operator(const plan::Sessions& sessions, const plan::Stage& /*stage*/,
                          Operator& next, Context& context) {
  return std::make_unique<Sessions>(sessions, next, context);
}

}  // namespace weir::runtime
