#include "stream/commit.h"

#include <algorithm>
#include <vector>

#include "catalog/schema.h"
#include "pg/error.h"
#include "stream/fail_points.h"
#include "stream/signals.h"
#include "stream/writer.h"

extern "C" {
#include "access/xact.h"
#include "utils/resowner.h"
}

namespace weir::stream {
namespace {

struct Ending {
  std::vector<ChangeCounter*> begun;
  Database* database = nullptr;  // to wake
  bool in_use = false;
  std::array<Oid, 32> changed_queries = {};  // as in Database
  std::size_t query_changes = 0;
  bool changed_databases = false;
  bool committed = false;
} ending;

void (*ddl_before_commit)() = nullptr;

void begin_change(ChangeCounter& counter) {
  ending.begun.push_back(&counter);
  counter.begin();
}

// The worker takes the list and the counter together.
void begin_definition_changes(Database& database) {
  ending.begun.push_back(&database.definitions);
  pg::call([&] {
    LWLockAcquire(signals().lock, LW_EXCLUSIVE);
    database.definitions.begin();
    for (const Oid query : std::span(ending.changed_queries.data(), ending.query_changes))
      database.changed_queries[database.query_changes++ % database.changed_queries.size()] = query;
    LWLockRelease(signals().lock);
  });
}

// However a table is written (by a statement, a trigger, a partition's parent or logical
// replication), the writer holds this lock. TRUNCATE and DDL reach a worker as invalidations.
void begin_table_changes() {
  Signals& all = signals();
  for (TableWatch& watch : std::span(all.watches.data(), all.watches_used)) {
    if (watch.database == MyDatabaseId &&
        pg::holds_lock(pg::relation_tag(watch.table), RowExclusiveLock)) {
      begin_change(watch.changes);
    }
  }
}

void before_end(bool prepare) {
  pg::call(ddl_before_commit);
  const std::vector<Oid> streams = store_pending_events(prepare);
  if (prepare || !TransactionIdIsValid(GetTopTransactionIdIfAny())) return;
  if (!streams.empty()) {
    ending.database = pg::call([] { return &my_database(); });
    ending.in_use = true;
    pass(FailPoint::kWriterStored);
  }
  // The flag in memory would not outlast a crash, or reach a standby.
  if (ending.in_use) pg::call(catalog::set_ready);
  for (const Oid stream : streams) begin_change(stream_changes(stream));
  if (ending.query_changes > 0) begin_definition_changes(*ending.database);
  begin_table_changes();
}

// Not in the commit's own callback: a worker that was woken then would find the catalog's caches
// still unaware of the transaction, and its locks still held.
void after_release(ResourceReleasePhase phase, bool /*is_commit*/, bool is_top_level,
                   void* /*argument*/) {
  if (phase != RESOURCE_RELEASE_AFTER_LOCKS || !is_top_level ||
      CurrentResourceOwner != TopTransactionResourceOwner) {
    return;
  }
  const bool committed = ending.committed;
  if (committed && ending.in_use) ending.database->in_use = true;
  for (ChangeCounter* counter : ending.begun) counter->end();
  if (ending.database != nullptr && !ending.begun.empty()) wake(*ending.database);
  if (committed && ending.changed_databases) {
    signals().databases_changed = true;
    wake_launcher();
  }
  ending = {};
}

void on_transaction(XactEvent event, void* /*argument*/) {
  switch (event) {
    case XACT_EVENT_PRE_COMMIT:
    case XACT_EVENT_PRE_PREPARE:
      pg::entry([&] { before_end(event == XACT_EVENT_PRE_PREPARE); });
      break;
    case XACT_EVENT_COMMIT:
    case XACT_EVENT_PREPARE:
    case XACT_EVENT_ABORT:
      discard_pending_events();
      ending.committed = event == XACT_EVENT_COMMIT;
      break;
    default:
      break;
  }
}

void on_subtransaction(SubXactEvent event, SubTransactionId /*id*/, SubTransactionId /*parent*/,
                       void* /*argument*/) {
  if (event == SUBXACT_EVENT_PRE_COMMIT_SUB) {
    pg::entry(prepare_to_release_savepoint);
  } else if (event != SUBXACT_EVENT_START_SUB) {
    end_savepoint(event == SUBXACT_EVENT_COMMIT_SUB);
  }
}

}  // namespace

void install_commit_callbacks(void (*before_commit)()) {
  ddl_before_commit = before_commit;
  RegisterXactCallback(on_transaction, nullptr);
  RegisterSubXactCallback(on_subtransaction, nullptr);
  RegisterResourceReleaseCallback(after_release, nullptr);
}

void note_definitions_changed(bool in_use) { note_query_changed(InvalidOid, in_use); }

void note_query_changed(Oid query, bool in_use) {
  ending.in_use = ending.in_use || in_use;
  ending.database = &my_database();
  auto& queries = ending.changed_queries;
  if (std::count(queries.begin(), queries.begin() + ending.query_changes, query) > 0) return;
  if (ending.query_changes == queries.size()) {
    queries[0] = InvalidOid;
  } else {
    queries[ending.query_changes++] = query;
  }
}

void note_databases_changed() { ending.changed_databases = true; }

}  // namespace weir::stream
