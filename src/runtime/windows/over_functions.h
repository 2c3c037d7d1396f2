// The functions of an OVER stage as the engine's: which way each is kept, and where its frame is.
#pragma once

#include "engine/aggregates/frame_function.h"
#include "plan/over.h"
#include "runtime/operator.h"

namespace weir::runtime {

// Whether each value is computed from all the rows of its frame.
bool is_replayed(const plan::OverFunction& function);

// `kept` has the plan's column for each column of the partitions' rows.
engine::FrameFunctionPtr make_function(const plan::OverFunction& function,
                                       std::span<const int> kept, Context& context,
                                       std::pmr::memory_resource* memory);

// The frame of the last of the rows, in a ROWS window.
engine::Frame frame_by_rows(const plan::OverFunction& function, const engine::RowDeque& rows);

// The same in a RANGE window, given the frame of the row before. As in the server, an edge stays
// where it is if a change of the clocks or a short month would take it back.
struct TimeColumn {
  std::size_t column = 0;
  bool has_zone = false;
};
engine::Frame frame_by_time(const plan::OverFunction& function, const engine::RowDeque& rows,
                            TimeColumn time, engine::Frame frame);

// For a stage that expires(): no frame starts longer than this before its row.
int64 reach_of(const plan::Over& over);

}  // namespace weir::runtime
