// The partitions of an OVER stage that are in memory, each with the rows that its frames still need
// and its functions' states.
#pragma once

#include <deque>

#include "runtime/windows/over_functions.h"

namespace weir::runtime {

class FrameCache {
 public:
  // `kept` are the plan's columns that a partition's rows have.
  FrameCache(const plan::Over& over, std::span<const int> kept, Context& context,
             std::pmr::memory_resource* memory);

  // As in engine::FrameFunction.
  void grow(std::size_t partitions);
  void reset(engine::GroupId partition);
  [[nodiscard]] std::size_t other_bytes() const;

  // Makes it the partition's last row, and moves the frames to it.
  void add(engine::GroupId partition, const engine::Batch& batch, engine::Row row,
           engine::Arena& arena);

  // For the partition's last row. A by-reference value is copied to the arena.
  std::optional<engine::Word> value(engine::GroupId partition, int function, engine::Arena& arena);

  // The same for one of the kept columns, in the row that is `back` before the last.
  std::optional<engine::Word> earlier(engine::GroupId partition, std::size_t kept, int64 back,
                                      engine::Arena& arena) const;

  engine::RowDeque& rows(engine::GroupId partition) { return rows_[partition]; }

  // Copies a row, and moves no frame.
  void push(engine::RowDeque& rows, const engine::Batch& batch, engine::Row row) const;

  // All but the rows, which have to be there before load().
  void save(engine::GroupId partition, engine::ByteWriter& out);
  void load(engine::GroupId partition, engine::ByteReader& in, engine::Arena& arena);

 private:
  engine::Frame& frame(engine::GroupId partition, int function) {
    return frames_[partition * functions_.size() + function];
  }
  [[nodiscard]] int64 first_needed(int function, engine::Frame frame) const;

  const plan::Over& over_;
  const plan::Plan& plan_;
  std::span<const int> kept_;
  std::vector<engine::Layout> layouts_;
  std::optional<TimeColumn> time_;  // in a RANGE window
  std::vector<engine::FrameFunctionPtr> functions_;
  std::pmr::deque<engine::RowDeque> rows_;
  std::pmr::vector<engine::Frame> frames_;
};

}  // namespace weir::runtime
