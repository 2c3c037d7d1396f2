#include "stream/copy.h"

#include <utility>

#include "pg/compat_copy.h"
#include "pg/nodes.h"
#include "stream/copy_reader.h"

extern "C" {
#include "access/transam.h"
#include "commands/progress.h"
#include "executor/executor.h"
#include "utils/backend_progress.h"
}

namespace weir::stream {
namespace {

struct RunningCopy {
  bool has_begun = false;
  uint64 uncounted = 0;
};

RunningCopy* running = nullptr;  // the innermost

// While the server reads rows, its state is at hand for the context of errors.
CopyFromState state_of_copy_into(Relation stream) {
  const ErrorContextCallback* context = error_context_stack;
  if (context == nullptr || context->callback != CopyFromErrorCallback) return nullptr;
  auto* copy = static_cast<CopyFromState>(context->arg);
  return copy->rel == stream ? copy : nullptr;
}

// It might look for the rows before its own, which the reader has yet to write.
bool has_volatile_default_of_user(const CopyFromStateData& copy) {
  const auto is_users = [](Oid function, void*) { return function >= FirstNormalObjectId; };
  for (int i = 0; copy.volatile_defexprs && i < copy.num_defaults; ++i) {
    if (pg::any_node(pg::copy_default(copy, i)->expr, [&](Node* node, Index) {
          return check_functions_in_node(node, is_users, nullptr);
        })) {
      return true;
    }
  }
  return false;
}

bool suits_reader(const CopyFromStateData& copy, const ResultRelInfo& target) {
  const TupleConstr* constraints = RelationGetDescr(copy.rel)->constr;
  const CopyFormatOptions& options = copy.opts;
  const auto ends_line = [](const char* character) {
    return *character == '\n' || *character == '\r';
  };
  return target.ri_TrigDesc == nullptr &&
         (constraints == nullptr || !constraints->has_generated_stored) && copy.attnumlist != NIL &&
         !pg::has_unusual_options(copy) && (options.binary || copy.eol_type != EOL_UNKNOWN) &&
         !(options.csv_mode && (ends_line(options.quote) || ends_line(options.escape))) &&
         !has_volatile_default_of_user(copy);
}

// Returns false at the end of the input.
bool insert_servers_row(CopyFromState copy, Insertion& insertion, TupleTableSlot* slot,
                        EState* executor) {
  CHECK_FOR_INTERRUPTS();
  ResetPerTupleExprContext(executor);
  ExecClearTuple(slot);
  MemoryContext outer = MemoryContextSwitchTo(GetPerTupleMemoryContext(executor));
  const bool has_row =
      NextCopyFrom(copy, GetPerTupleExprContext(executor), slot->tts_values, slot->tts_isnull);
  MemoryContextSwitchTo(outer);
  if (!has_row) return false;
  ExecStoreVirtualTuple(slot)->tts_tableOid = RelationGetRelid(copy->rel);
  insertion.insert(slot, executor);
  return true;
}

// The server will ask for another row, and a file may go on after its end marker.
void drop_rest_of_input(CopyFromStateData& copy) {
  copy.input_buf_index = copy.input_buf_len = copy.raw_buf_index = copy.raw_buf_len = 0;
  copy.input_reached_error = false;
  copy.input_reached_eof = true;
}

}  // namespace

void run_copy(void (*run)(const void*), const void* argument, QueryCompletion* completion) {
  RunningCopy copy;
  RunningCopy* const outer = std::exchange(running, &copy);
  PG_TRY();
  { run(argument); }
  PG_FINALLY();
  { running = outer; }
  PG_END_TRY();
  if (completion != nullptr) completion->nprocessed += copy.uncounted;
}

void take_over_copy(Insertion& insertion, TupleTableSlot* slot, EState* executor) {
  if (running == nullptr || running->has_begun) return;
  CopyFromState copy = state_of_copy_into(insertion.target().ri_RelationDesc);
  // An INSERT in a trigger or a default has a plan.
  if (copy == nullptr || executor->es_plannedstmt != nullptr) return;
  running->has_begun = true;
  if (!suits_reader(*copy, insertion.target())) return;

  uint64 by_reader = 0;
  uint64 by_server = 1;
  pg::entry([&] {
    CopyReader reader(*copy, insertion, slot, executor);
    for (;;) {
      by_reader += reader.insert_rows();
      pgstat_progress_update_param(PROGRESS_COPY_TUPLES_PROCESSED,
                                   static_cast<int64>(by_reader + by_server));
      if (!pg::call([&] { return insert_servers_row(copy, insertion, slot, executor); })) break;
      ++by_server;
    }
  });
  drop_rest_of_input(*copy);
  running->uncounted = by_reader + by_server - 1;
  ereport(DEBUG1,
          errmsg_internal("pg_weir read " UINT64_FORMAT " rows, and the server " UINT64_FORMAT,
                          by_reader, by_server));
}

}  // namespace weir::stream
