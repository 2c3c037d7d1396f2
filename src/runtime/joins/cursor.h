// Runs the table side of a query in the server's executor, and returns its rows as columns.
#pragma once

#include <array>

#include "plan/lookup.h"
#include "runtime/operator.h"

extern "C" {
#include "executor/execdesc.h"
#include "utils/tuplestore.h"
}

namespace weir::runtime {

// Plans a SELECT in the query's memory, and makes the query depend on it.
plan::PlannedSelect prepare(const Query* query, double events, Context& context);

// All that it holds belongs to the (sub)transaction, so after an error it is simply left.
class Cursor {
 public:
  // Reads under the active snapshot. `input`, if any, is the batch of a plan::BatchQuery.
  struct Input {
    const plan::BatchQuery& query;
    const engine::Batch& batch;
    engine::Selection rows;
  };
  explicit Cursor(PlannedStmt* statement, const Input* input = nullptr);

  // The next rows, all selected. After the last there are none, and the cursor is closed.
  engine::Batch fetch(engine::Arena& arena, std::size_t most = engine::kBatchRows);
  void close();

 private:
  struct Receiver;

  MemoryContext memory_ = nullptr;
  Tuplestorestate* events_ = nullptr;
  QueryDesc* query_ = nullptr;
  Receiver* receiver_ = nullptr;
};

// A plan::BatchQuery, with a plan for each order of magnitude of a batch: for a few events the
// server will probe an index, and for many it may rather scan a small table.
class BatchSelect {
 public:
  BatchSelect(plan::BatchQuery query, Context& context) : query_(query), context_(context) {}

  PlannedStmt* plan_for(std::size_t events);

  // Calls `run` on all the rows; or on each alone, if the server might otherwise take one volatile
  // value for them all.
  template <typename Run>
  void each_part(engine::Selection rows, Run run) const {
    const std::size_t size = query_.is_volatile ? 1 : rows.size();
    for (; !rows.empty(); rows = rows.subspan(size)) run(rows.first(size));
  }
  Cursor open(const engine::Batch& batch, engine::Selection rows);

  // For a plan::filter_query().
  engine::Selection select(const engine::Batch& batch, engine::Selection rows,
                           engine::Arena& arena);

 private:
  plan::BatchQuery query_;
  Context& context_;
  std::array<PlannedStmt*, 4> plans_ = {};
};

}  // namespace weir::runtime
