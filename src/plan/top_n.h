// LIMIT and OFFSET, DISTINCT ON, and the ranking functions in any order that OVER by time does not
// have. All are one kind of stage, which sorts the rows of each partition and passes on those whose
// numbers are within bounds.
#pragma once

#include "engine/ranking/ranks.h"
#include "plan/plan.h"

namespace weir::plan {

class Flow;

struct TopN {
  struct SortKey {
    int column = 0;
    Oid order = InvalidOid;  // an operator
    bool nulls_first = false;
  };
  pg::Array<int> partition = {};  // columns
  pg::Array<SortKey> order = {};

  // By engine::Ranking: the numbers of the rows that it passes on, and a column to fill with each.
  // Only those among the stage's `fills` are needed.
  std::array<engine::RankRange, engine::kRankings.size()> ranges = {};
  std::array<int, engine::kRankings.size()> numbers = {-1, -1, -1};

  // What its level gives to those above. That is computed below the stage, so that an event which
  // fails is set aside before it takes a place.
  struct Value {
    Expr* expression = nullptr;
    int column = 0;
  };
  pg::Array<Value> values = {};

  // The rest is from the second pass.
  bool input_retracts = false;

  // Of peers, the earlier comes first. But where the order in which they come would depend on
  // batches, they are sorted by this column if there is one, and then by their images.
  bool ties_by_arrival = false;
  int tie_column = -1;

  int closes = -1;  // for emit = 'final': the column of the watermark at which a partition is shown
  int partitioning = 0;
  int table = 0;  // of nodes; in Plan::tables
};

// The value, above these stages of one level, of an expression of that level.
Expr* pass_through(Plan& plan, std::span<TopN*> stages, Expr* expression);

// Whether the server would sort, and apply DISTINCT ON, before it expands the select list's sets.
bool sorts_before_sets(const Query* query);

// A branch's stages from the first pass, with each filter on a number made a bound of its TopN.
pg::Array<Stage> with_rank_bounds(const pg::Array<Stage>& listed);

void plan_top_n(Flow& flow, TopN& top);

// The steps of that which a preference shares, in their order.

// Under emit = 'final', that of the outermost window among the partition's keys; or -1.
int take_closing_column(Flow& flow, const pg::Array<int>& partition);

struct Ties {
  bool by_arrival = false;
  int column = -1;
};
Ties choose_ties(Flow& flow);

void start_after_selection(Flow& flow, int closes, bool retracts);

}  // namespace weir::plan
