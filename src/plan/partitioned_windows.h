// The windows that keep a state for each partition: sessions, and those that count rows.
//
// The head of one stays in the window's place, and so sees the events that a later stage drops. If
// rows have to be held or taken back it has a tail too, which is the next PartitionRows.
#pragma once

#include "plan/flow.h"

namespace weir::plan {

struct PartitionHead {
  int partitioning = 0;
  pg::Array<int> keys;

  // Columns for the tail: the ID of the row's partition or session, and its number there, from 0.
  bool has_tail = false;
  int partition = 0;
  int number = 0;
};

struct Counting {
  PartitionHead head;
  const WindowCall* call = nullptr;
  int batch_number = -1;
};

// Its rows come in the order of their times.
struct Sessions {
  PartitionHead head;
  int64 gap = 0;
  int time = 0;
  int start = 0;
  int end = 0;  // as far as it is known with this row
};

struct PartitionRows {
  enum class Kind {
    kLastRows,        // takes a row back once `size` have followed it
    kFullBatches,     // holds a row until its batch has `size`
    kClosedSessions,  // holds a row until its session closes
    kOpenSessions,    // takes a row back, and passes it on again, when its session's end moves
  };
  Kind kind = Kind::kLastRows;
  int64 size = 0;
  int end = -1;  // it fills this column again
  const PartitionHead* head = nullptr;
  int queue = 0;
  int id = -1;  // if it takes rows back
};

void plan_sessions(Flow& flow, const Window& window);
void plan_count_window(Flow& flow, const Window& window);

}  // namespace weir::plan
