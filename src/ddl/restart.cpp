// Starting a view afresh, and TRUNCATE, which does so.

#include "ddl/restart.h"

#include "catalog/progress.h"
#include "catalog/schema.h"
#include "catalog/view.h"
#include "ddl/command.h"
#include "pg/identity.h"
#include "pg/nodes.h"
#include "pg/transaction.h"
#include "plan/inputs.h"
#include "runtime/program.h"
#include "stream/backlog.h"
#include "stream/clock.h"
#include "stream/commit.h"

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
  pg::entry([&] {
    runtime::Program program(view);
    program.begin_step(positions);
    program.seed();
    program.end_step();
    for (catalog::Position& position : positions) position.alarm = program.alarm(position.stream);
  });
}

int64 earliest_event(Oid stream) {
  const int64 first = catalog::read_tail(stream).events;
  if (first > 0) {
    ereport(NOTICE,
            errmsg("the first " INT64_FORMAT " events of stream \"%s\" are no longer retained",
                   first, get_rel_name(stream)),
            errdetail("The view starts with those that are."));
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
  LockRelationOid(definition, catalog::kCommandLock);
  const List* tables = list_delete_oid(catalog::storage_of(view), definition);
  for (int i = 0; i < list_length(tables); ++i) {
    pg::run_as_superuser(
        psprintf("TRUNCATE ONLY %s", catalog::qualified_name(list_nth_oid(tables, i))));
  }
  stream::note_definitions_changed(true);
  pg::with_latest_snapshot([&] { catalog::forget_dead_letters(view); });
  start_view(view, true);
  if (const char* channel = catalog::view_options(view).notify)
    Async_Notify(channel, catalog::qualified_name(view));
}

}  // namespace

void start_view(Oid view, bool at_latest) {
  const List* list = plan::streams_of(*plan::outline_of(view));
  pg::Array<Oid> streams;
  for (int i = 0; i < list_length(list); ++i)
    catalog::lock_tail(streams.push_back(list_nth_oid(list, i)), ShareLock, true);
  pg::Array<catalog::Head> heads;
  if (at_latest) heads = stream::settled_heads(streams.span());
  pg::Array<catalog::Position> positions;
  for (const Oid stream : streams) {
    catalog::Head head = at_latest ? heads[positions.size()] : catalog::Head{};
    // This transaction may have changed the rules, unseen by the worker.
    head.clock.change_rules(stream::Timekeeping::of(stream).rules, {});
    positions.push_back({view, stream, head.end(), 0, GetCurrentTimestamp(), head.clock.time});
  }
  pg::push_latest_snapshot();
  seed(view, positions.span());
  if (!at_latest) {
    for (catalog::Position& position : positions)
      position.next.events = earliest_event(position.stream);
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
    const Oid relation = peek(name);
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
