// PREFERRING in a continuous query: a stage that passes on the best rows of each partition, and
// takes them back when they are beaten.
#pragma once

#include <optional>

#include "plan/plan.h"
#include "plan/preference_call.h"

namespace weir::plan {

class Flow;

struct Preferring {
  const char* shape = nullptr;
  std::optional<int64> top = {};
  pg::Array<int> scores = {};  // columns
  pg::Array<int> partition = {};

  // The rest is from the second pass.
  bool input_retracts = false;

  // Over sliding(), the stage itself lets a row go once the horizon has passed this column. Knowing
  // when each will leave, it can forget those that are beaten until then.
  int leaves = -1;
  engine::Horizon horizon = {};

  // With TOP, the column that says which row is earlier, if one can; as for a TopN's ties. The
  // stage fills it if it is among its `fills`.
  int arrival = -1;

  int closes = -1;  // as in TopN
  int partitioning = 0;
  int table = 0;  // of rows; in Plan::tables
};

// The first pass. The call's expressions have been translated.
void add_preference(Plan& plan, const PreferenceCall& call);

void plan_preferring(Flow& flow, Preferring& preferring);

}  // namespace weir::plan
