// A row that leaves must take back what it added, although tables and volatile functions would now
// give it other values. So the stages that could are put between a Recall and a Remember:
//
//   a row that comes:    Recall -> stages -> Remember, which stores what came of it -> on
//   a row that leaves:   Recall, which finds that and forgets it -> on
#pragma once

#include "plan/flow.h"

namespace weir::plan {

// A row is known by the columns that this stage carries. Of equal rows, the oldest leaves first.
struct Recall {
  int origin = 0;        // gets each row's place in its batch
  bool has_ids = false;  // so a row must not overtake one that leaves
  int table = 0;         // in Plan::tables
};

// It stores the columns that it carries and its Recall does not.
struct Remember {
  const Recall* recall = nullptr;
};

// Whether an expression could give the same row another value later. Unlike
// is_repeatable(), this depends on nothing that ALTER FUNCTION can change, and so may decide which
// tables a plan has.
bool may_change(const void* tree);

// A column of anonymous records cannot be stored, so what is made of it is stored instead.
bool reads_record(const void* tree);

// Either of the above.
bool must_be_remembered(const void* tree);

// Adds a stage, between the two if that is needed.
void add_remembered(Flow& flow, const Stage& stage);

}  // namespace weir::plan
