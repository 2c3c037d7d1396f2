// MATCH_RECOGNIZE in a continuous query: a stage that takes events in time order, and passes on new
// rows, each once it is certain. They stay.
#pragma once

#include "plan/pattern_call.h"
#include "plan/plan.h"

namespace weir::plan {

class Flow;

struct Pattern {
  PatternCall call;

  // Columns.
  pg::Array<int> partition = {};
  int time = -1;  // without one, rows are taken in the stream's order
  pg::Array<int> inputs = {};
  pg::Array<int> results = {};

  // The further terms of ORDER BY. Rows of one time wait until the watermark has passed it.
  struct PeerKey {
    int input = 0;
    SortGroupClause* clause = nullptr;
  };
  pg::Array<PeerKey> peer_order = {};

  // From the second pass.
  int decided = -1;  // a column to fill with the time at which each row became certain
  int partitioning = 0;
  int table = 0;  // of pages of rows; in Plan::tables

  // Whether a match can wait for a later event, however far the time goes.
  [[nodiscard]] bool outwaits_time() const;
};

void plan_pattern(Flow& flow, const Stage& stage);

}  // namespace weir::plan
