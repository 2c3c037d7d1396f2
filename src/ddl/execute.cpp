// weir.execute(text): our statements without weir.native_syntax.
//
// SPI would parse the text itself, and so could only be given the rewritten one, which errors and
// hooks must not see. So each statement is analyzed, planned and run here, under the rules of
// PL/pgSQL's EXECUTE: the whole text is parsed first, each statement sees the work of those before
// it, and none may control the transaction or talk to the client.
#include "ddl/extended_parser.h"
#include "pg/compat.h"
#include "pg/error.h"
#include "pg/nodes.h"

extern "C" {
#include "access/xact.h"
#include "executor/executor.h"
#include "tcop/tcopprot.h"
#include "tcop/utility.h"
#include "utils/builtins.h"
#include "utils/snapmgr.h"
}

namespace weir::ddl {
namespace {

struct Script {
  const char* text;
  const RawStmt* running = nullptr;
};

// The client would take a position to be one in the statement that called us.
void add_error_context(void* argument) {
  const Script& script = *static_cast<const Script*>(argument);
  if (const int position = geterrposition(); position > 0) {
    errposition(0);
    internalerrposition(position);
    internalerrquery(script.text);
  } else if (script.running != nullptr) {
    const char* start = script.text + script.running->stmt_location;
    const int length = script.running->stmt_len;
    const int blanks = static_cast<int>(strspn(start, " \t\r\n"));
    errcontext("SQL statement \"%.*s\"",
               (length > 0 ? length : static_cast<int>(strlen(start))) - blanks, start + blanks);
  }
}

void check_allowed(const Node* statement) {
  if (IsA(statement, TransactionStmt)) {
    ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
            errmsg("weir.execute() cannot run transaction commands"),
            errhint("Begin and end the transaction around the call."));
  }
  if (IsA(statement, CopyStmt) && pg::as<CopyStmt>(statement)->filename == nullptr) {
    ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
            errmsg("weir.execute() cannot COPY to or from the client"),
            errhint("Send the COPY as a statement of its own."));
  }
}

void push_fresh_snapshot() {
  CommandCounterIncrement();
  PushActiveSnapshot(GetTransactionSnapshot());
}

void run_plan(PlannedStmt* plan, const char* text) {
  push_fresh_snapshot();
  if (plan->utilityStmt != nullptr) {
    QueryCompletion completion;
    InitializeQueryCompletion(&completion);
    ProcessUtility(plan, text, false, PROCESS_UTILITY_QUERY, nullptr, nullptr, None_Receiver,
                   &completion);
  } else {
    QueryDesc* query = CreateQueryDesc(plan, text, GetActiveSnapshot(), InvalidSnapshot,
                                       None_Receiver, nullptr, nullptr, 0);
    ExecutorStart(query, 0);
    pg::run_executor(query, 0);
    ExecutorFinish(query);
    ExecutorEnd(query);
    FreeQueryDesc(query);
  }
  PopActiveSnapshot();
}

void run_statement(RawStmt* statement, const char* text) {
  check_allowed(statement->stmt);
  push_fresh_snapshot();
  List* queries = pg_analyze_and_rewrite_fixedparams(statement, text, nullptr, 0, nullptr);
  List* plans = pg_plan_queries(queries, text, 0, nullptr);
  PopActiveSnapshot();
  for (PlannedStmt* plan : pg::each<PlannedStmt>(plans)) run_plan(plan, text);
}

void execute(const char* text) {
  Script script{text};
  ErrorContextCallback callback{error_context_stack, add_error_context, &script};
  error_context_stack = &callback;

  List* statements = parse_extended(text);
  MemoryContext caller = CurrentMemoryContext;
  MemoryContext per_statement =
      AllocSetContextCreateInternal(caller, "weir.execute", ALLOCSET_DEFAULT_SIZES);
  for (RawStmt* statement : pg::each<RawStmt>(statements)) {
    CHECK_FOR_INTERRUPTS();
    script.running = statement;
    MemoryContextSwitchTo(per_statement);
    run_statement(statement, text);
    MemoryContextSwitchTo(caller);
    MemoryContextReset(per_statement);
  }
  MemoryContextDelete(per_statement);
  CommandCounterIncrement();
  error_context_stack = callback.previous;
}

}  // namespace
}  // namespace weir::ddl

WEIR_SQL_FUNCTION(weir_execute) {
  if (PG_ARGISNULL(0)) {
    ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
            errmsg("the text given to weir.execute() is null"));
  }
  weir::ddl::execute(text_to_cstring(PG_GETARG_TEXT_PP(0)));
  PG_RETURN_VOID();
}
