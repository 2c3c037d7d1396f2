// The plan node from which a transform's INSERT gets its rows. All of it raises.
#pragma once

#include <span>

#include "engine/batch.h"
#include "pg/server.h"

extern "C" {
#include "nodes/execnodes.h"
}

namespace weir::runtime {

class UpsertCache;

// Takes the place of the Result below the ModifyTable, and has its targets.
void plan_insert_source(PlannedStmt* statement);

struct InsertedRows {
  enum class Manner {
    kTogether,
    kInTurn,  // each is a command of its own, and so can update what an earlier one wrote
    kInBulk,  // the node stores them itself, and returns none
  };
  Manner manner = Manner::kTogether;
  std::span<const engine::Column> columns;  // one for each parameter of the statement
  engine::Selection rows;
  UpsertCache* cache = nullptr;  // if there is one, it is offered each row first
};

// After ExecutorStart(). The statement's snapshot must be a copy of its own.
void supply_rows(ModifyTableState* statement, InsertedRows rows);

// Fills in a row's generated columns, and checks it as the executor would before storing it.
void check_row(ResultRelInfo* target, TupleTableSlot* row, EState* executor, CmdType command);

// Lets a running statement see, and update, what it has written so far.
void advance_command(EState* executor);

}  // namespace weir::runtime
