// Starting a view afresh, and TRUNCATE, which does so.

#include "ddl/restart.h"

#include <algorithm>

#include "catalog/progress.h"
#include "catalog/schema.h"
#include "catalog/view.h"
#include "ddl/change_logs.h"
#include "ddl/command.h"
#include "ddl/shared_views.h"
#include "pg/identity.h"
#include "pg/nodes.h"
#include "pg/transaction.h"
#include "plan/inputs.h"
#include "runtime/faults.h"
#include "runtime/initial_load.h"
#include "runtime/program.h"
#include "stream/backlog.h"
#include "stream/clock.h"
#include "stream/commit.h"
#include "stream/signals.h"
#include "stream/stop_query.h"

extern "C" {
#include "access/xact.h"
#include "commands/async.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"
}

namespace weir::ddl {
namespace {

// So that count(*) shows 0 at once. Making the program also checks the owner's privileges.
void seed(Oid view, std::span<catalog::Position> positions) {
  const bool pause_on_error = catalog::view_options(view).pause_on_error;
  const auto attempt = [&](bool careful) {
    runtime::Program program(view);
    program.begin_step(positions, careful, pause_on_error);
    program.seed();
    runtime::load_contents(program, pause_on_error, positions);
    program.end_step();
    for (catalog::Position& position : positions) position.alarm = program.alarm(position.stream);
  };
  pg::entry([&] {
    const auto error = pg::try_subtransaction([&] { attempt(false); });
    if (error && !runtime::is_fault_of_data(*error)) throw pg::Error(*error);
    if (error) attempt(true);
  });
}

int64 earliest_event(Oid stream) {
  const int64 first = catalog::read_tail(stream).events;
  if (first > 0) {
    ereport(NOTICE,
            errmsg("the first " INT64_FORMAT " events of stream \"%s\" are no longer retained",
                   first, get_rel_name(stream)),
            errdetail("The query starts with those that are."));
  }
  return first;
}

void truncate_view(Oid view) {
  PreventCommandIfReadOnly("TRUNCATE");
  if (pg_class_aclcheck(view, GetUserId(), ACL_TRUNCATE) != ACLCHECK_OK) {
    aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_VIEW, get_rel_name(view));
  }
  LockRelationOid(view, AccessExclusiveLock);
  const Oid definition = catalog::definition_of(view);
  stream::stop_query(view);
  runtime::log_all_rows(view, -1);
  const List* tables = list_delete_oid(catalog::storage_of(view), definition);
  for (int i = 0; i < list_length(tables); ++i) {
    pg::run_as_superuser(
        psprintf("TRUNCATE ONLY %s", catalog::qualified_name(list_nth_oid(tables, i))));
  }
  stream::note_query_changed(view, true);
  pg::with_latest_snapshot([&] { catalog::forget_dead_letters(view); });
  start_view(view, true);
  if (const char* channel = catalog::view_options(view).notify)
    Async_Notify(channel, catalog::qualified_name(view));
}

}  // namespace

void start_view(Oid view, bool at_latest) {
  const plan::Plan* plan = plan::outline_of(view);
  follow_inputs(*plan);
  const List* list = plan::streams_of(*plan);
  pg::Array<Oid> streams;
  for (int i = 0; i < list_length(list); ++i)
    catalog::lock_tail(streams.push_back(list_nth_oid(list, i)), ShareLock, true);
  // A change log is always read from now on.
  const auto skips = [&](Oid stream) { return at_latest || catalog::is_internal(stream); };
  pg::Array<catalog::Head> heads;
  if (stream::is_worker()) {
    // In a trigger. The next tick cannot come before this step has ended.
    heads = stream::placed_heads(streams.span());
  } else if (std::ranges::any_of(streams, skips)) {
    heads = stream::settled_heads(streams.span());
  }
  pg::Array<catalog::Position> positions;
  for (const Oid stream : streams) {
    catalog::Head head = skips(stream) ? heads[positions.size()] : catalog::Head{};
    // This transaction may have changed the rules, unseen by the worker.
    head.clock.change_rules(stream::Timekeeping::of(stream).rules, {});
    positions.push_back({view, stream, head.end(), 0, GetCurrentTimestamp(), head.clock.time});
  }
  pg::push_latest_snapshot();
  seed(view, positions.span());
  for (catalog::Position& position : positions) {
    if (!skips(position.stream)) position.next.events = earliest_event(position.stream);
  }
  catalog::write_positions(positions.span());
  const catalog::Status before = catalog::read_status(view);
  catalog::write_status(view,
                        {.paused = before.paused, .seeded = true, .definition = before.definition});
  PopActiveSnapshot();
  CommandCounterIncrement();
}

bool truncate(const Command& command) {
  auto* statement = pg::copy(pg::as<TruncateStmt>(command.statement()));
  List* views = NIL;
  List* others = NIL;
  for (RangeVar* name : pg::each<RangeVar>(statement->relations)) {
    const Oid relation = peek(name_of_query(name));
    if (catalog::is_continuous_view(relation)) {
      views = list_append_unique_oid(views, relation);
    } else {
      others = lappend(others, name);
    }
  }
  if (views == NIL) return false;
  // The views go first, so that a stream named with them loses the events that they skip.
  for (int i = 0; i < list_length(views); ++i) truncate_view(list_nth_oid(views, i));
  statement->relations = others;
  if (others != NIL) command.run(statement);
  return true;
}

}  // namespace weir::ddl
