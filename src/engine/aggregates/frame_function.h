// Functions of a frame that moves forward through the rows of a partition, for many partitions.
// Each row costs the same, on average, however long the frame is.
#pragma once

#include <algorithm>
#include <functional>
#include <memory>

#include "engine/aggregates/aggregate.h"
#include "engine/aggregates/row_deque.h"
#include "engine/selection.h"

namespace weir::engine {

// The rows from `start` to `end` - 1.
struct Frame {
  std::int64_t start = 0;
  std::int64_t end = 0;
};

struct PartitionFrame {
  GroupId partition = 0;
  const RowDeque& rows;
  Frame frame;
};

// If a method other than value() throws, the function must be discarded.
class FrameFunction {
 public:
  virtual ~FrameFunction() = default;

  // Adds partitions, which have seen no rows, until there are this many.
  virtual void grow(std::size_t /*partitions*/) {}
  virtual void reset(GroupId /*partition*/) {}

  // Neither edge may move back.
  virtual void move(Frame /*from*/, const PartitionFrame& /*to*/, Arena& /*arena*/) {}

  // A by-reference value is good until the next call, or until its row is dropped.
  virtual std::optional<Word> value(const PartitionFrame& at, Arena& arena) = 0;

  // The rows before this one may be dropped.
  [[nodiscard]] virtual std::int64_t first_needed(Frame frame) const { return frame.start; }

  // Only what cannot be had from the needed rows is saved. load() is for a partition that has seen
  // no rows, and does not read them; restore() follows, and does.
  virtual void save(GroupId /*partition*/, ByteWriter& /*out*/) {}
  virtual void load(GroupId /*partition*/, ByteReader& /*in*/) {}
  virtual void restore(const PartitionFrame& /*at*/, Arena& /*arena*/) {}

  // As in Aggregate.
  [[nodiscard]] virtual std::size_t other_bytes() const { return 0; }
};

using FrameFunctionPtr = std::unique_ptr<FrameFunction>;

// The columns that an aggregate takes.
struct FrameInputs {
  std::vector<std::size_t> arguments;
  std::optional<std::size_t> filter = {};

  // Calls visit(arguments, rows) for the rows of a frame, in order and a batch at a time.
  template <typename Visit>
  void each_batch(const RowDeque& rows, Frame frame, Arena& arena, Visit visit) const {
    const Arena::Mark mark = arena.mark();
    for (std::int64_t first = frame.start; first < frame.end; first += kBatchRows) {
      const auto count = static_cast<Row>(std::min<std::int64_t>(frame.end - first, kBatchRows));
      const std::span columns(arena.allocate<Column>(arguments.size()), arguments.size());
      for (std::size_t i = 0; i < columns.size(); ++i)
        columns[i] = rows.column(arguments[i], first, count, arena);
      const Selection counted =
          filter ? true_rows(rows.column(*filter, first, count, arena), all_rows(count), arena)
                 : all_rows(count);
      if (!counted.empty()) visit(columns, counted);
      arena.rewind(mark);
    }
  }
};

// For a frame that starts at the first row. It needs no row again, and takes only those `within`.
FrameFunctionPtr make_running(std::unique_ptr<Aggregate> aggregate, FrameInputs inputs,
                              Frame within = {0, INT64_MAX});

// For an aggregate that retracts().
FrameFunctionPtr make_retracting(std::unique_ptr<Aggregate> aggregate, FrameInputs inputs);

// For one that can merge. A row that has left the frame leaves no trace in the value.
using MakeAggregate = std::function<std::unique_ptr<Aggregate>()>;
FrameFunctionPtr make_two_stacks(MakeAggregate make, FrameInputs inputs,
                                 std::pmr::memory_resource* memory);

// A column's value in the frame's nth row, counting from 1; and in its last.
FrameFunctionPtr make_nth_value(std::size_t column, std::int64_t n);
FrameFunctionPtr make_last_value(std::size_t column);

// These are for a frame that ends with each row in turn. Rows of the same `time` rank equal.
FrameFunctionPtr make_row_number();
FrameFunctionPtr make_rank(std::size_t time, bool is_dense, std::pmr::memory_resource* memory);

}  // namespace weir::engine
