// The stages of windows over time. Columns are given by number, and −1 is none.
#pragma once

#include "pg/window_grid.h"
#include "plan/plan.h"

namespace weir::plan {

// Raises an error for a time that is null or infinite.
struct TimeCheck {
  int time = 0;

  // If there is such a column, fills it with the time rounded down to a step.
  int pane = -1;
  int64 step = 1;
};

// Leaves out the rows whose value the horizon had passed when their event came, and makes that
// event a dead letter. Without `now` it is for rows that can leave, which come of no one event: it
// follows its own time, and reports nothing.
struct Late {
  int value = 0;
  engine::Horizon horizon;
  int now = 0;    // kClock or kWatermark, whichever the horizon follows
  int event = 0;  // kEventRow; none if the rows have been held
  const char* message = nullptr;
};

// Repeats each row for each window that holds its time, in each grid.
struct FixedWindows {
  const char* name = nullptr;
  pg::Array<pg::WindowGrid> grids;
  pg::Array<Const*> levels;
  bool is_tumbling = false;  // there is one window for each time

  // Either the time, or the indexes of the first and the last window.
  int time = -1;
  int first = -1;
  int last = -1;

  int start = 0;
  int end = 0;
  int granularity = -1;

  // The watermark at which a window closes: its end, unless its time is a bound of other windows.
  // It then waits for all of those that it holds.
  int closes = 0;
  const FixedWindows* below = nullptr;
  bool by_end_below = false;

  int expires = -1;  // in a tilt, the clock at which the window goes
};

// Stands for a hop and its Lates where the rows go into Panes. It finds each row's pane and the
// first window that the row may still count in.
struct HopPane {
  const FixedWindows* windows = nullptr;
  pg::WindowGrid::Uniform grid{};
  pg::Array<const Late*> lates;
  int time = 0;
  int pane = 0;
  int first_open = 0;
};

// A slice of time that is too short for any window to divide is aggregated once. A row comes out
// for each pane and key, with the aggregates' saved states, and the grouping above merges those.
struct Panes {
  pg::Array<GroupKey> keys;  // each reads and fills its column
  pg::Array<AggregateCall> aggregates;
  int pane = 0;

  // Of a sliding window: a pane waits in a queue until the horizon has passed it.
  engine::Horizon horizon;
  int queue = -1;

  // Of a hop: the rows that come out are for runs of its windows.
  const HopPane* hop = nullptr;
};

// Keeps rows until the horizon has passed their key.
struct Delay {
  const char* name = nullptr;
  int key = 0;
  engine::Horizon horizon;
  bool sorts = false;  // they must come out by key, and within that in the order they came
  int queue = 0;
  int id = -1;  // gets IDs for an Expiry above, so that they are in the order of arrival
};

// Passes each row on, with an ID that it fills in unless a Delay has, and takes it back once the
// horizon has passed its key.
struct Expiry {
  const char* name = nullptr;
  int key = 0;
  engine::Horizon horizon;
  int id = 0;
  int queue = 0;
  bool by_id_alone = false;     // what follows needs no other column of a row that leaves
  Bitmapset* spared = nullptr;  // or not these, which are then null
};

}  // namespace weir::plan
