// Window functions (OVER) on a stream.
//
// A stage has the functions of one level that share their partitions and their timing. Its rows
// come in the order of its window, so every frame only moves forward.
#pragma once

#include <optional>

#include "plan/flow.h"

extern "C" {
#include "datatype/timestamp.h"
}

namespace weir::plan {

class Level;

// How far an edge of a frame is before the row: in time for Timing::kPeers, and otherwise in rows.
struct FrameOffset {
  int64 rows = 0;
  Interval time = {};
};

struct OverFunction {
  enum class Kind { kAggregate, kNthValue, kLastValue, kRowNumber, kRank, kDenseRank };
  Kind kind = Kind::kAggregate;
  const char* name = nullptr;  // null for one that only serves another
  Aggref* aggref = nullptr;
  int64 nth = 1;

  std::optional<FrameOffset> start = FrameOffset{};  // nothing for UNBOUNDED PRECEDING
  FrameOffset end = {};

  // Columns.
  pg::Array<int> arguments = {};
  int filter = -1;
  int result = 0;

  [[nodiscard]] Bitmapset* reads() const;
};

struct Over {
  // When a row has its values. A level's stages are in this order, because the first kind needs the
  // stream's order and the last spoils any.
  enum class Timing {
    kOnArrival,
    kInTimeOrder,
    kPeers,  // once the watermark has passed its time
    kLead,   // when the row comes that is `lead` later. The frames are that row's.
  };
  Timing timing = Timing::kOnArrival;
  Bitmapset* keys = nullptr;
  int time = -1;       // if it has an ORDER BY
  bool sorts = false;  // it is the first of its level that has
  int64 lead = 0;
  pg::Array<OverFunction> functions = {};

  // From the second pass.
  int partitioning = 0;
  int frame_queue = 0;  // the older rows of long frames, by these two columns
  int partition_id = 0;
  int row_number = 0;
  int waiting_queue = -1;  // for Timing::kPeers

  // Whether time empties all of its frames, so that a partition can be forgotten.
  [[nodiscard]] bool expires() const;
};

// The first pass. Adds the stages for a level's window functions, and replaces each call in its
// target list by its value.
void add_window_functions(Plan& plan, Level& level);

void plan_over(Flow& flow, const Stage& stage);

}  // namespace weir::plan
