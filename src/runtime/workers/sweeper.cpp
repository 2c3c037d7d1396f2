#include "runtime/workers/sweeper.h"

#include <algorithm>

#include "catalog/schema.h"
#include "pg/identity.h"
#include "pg/transaction.h"

extern "C" {
#include "access/relation.h"
#include "access/tableam.h"
#include "catalog/pg_class.h"
#include "commands/vacuum.h"
#include "storage/lmgr.h"
#include "storage/proc.h"
#include "storage/procarray.h"
#include "utils/fmgrprotos.h"
#include "utils/timeout.h"
#include "utils/timestamp.h"
#include "utils/wait_event.h"
}

namespace weir::runtime {
namespace {

constexpr int64 kFewestDeadRows = 2000;
constexpr int kSizeForEachDeadRow = 4;  // in live rows or in pages, whichever are more
constexpr int kPinPatience = 100;       // milliseconds

// A running total of this process's deletions and updates, less those that the page's next visitor
// cleans up. It starts again only between transactions. Raises.
int64 dead_row_counter(Oid table) {
  const auto read = [&](PGFunction counter) {
    return DatumGetInt64(DirectFunctionCall1(counter, ObjectIdGetDatum(table)));
  };
  return read(pg_stat_get_xact_tuples_deleted) + read(pg_stat_get_xact_tuples_updated) -
         read(pg_stat_get_xact_tuples_hot_updated);
}

// Raises.
FormData_pg_class class_of(Oid table) {
  Relation relation = relation_open(table, AccessShareLock);
  FormData_pg_class row{};
  memcpy(&row, relation->rd_rel, CLASS_TUPLE_SIZE);
  relation_close(relation, AccessShareLock);
  return row;
}

// Raises.
bool is_worth_vacuuming(Oid table, int64 dead) {
  if (dead < kFewestDeadRows) return false;
  const FormData_pg_class row = class_of(table);
  return dead * kSizeForEachDeadRow >=
         std::max<int64>(static_cast<int64>(row.reltuples), row.relpages);
}

// Vacuuming an index waits for each page on which a cursor rests, and no setting limits that.
void cancel_if_waiting_for_pin() {
  const char* waiting = pgstat_get_wait_event_type(MyProc->wait_event_info);
  if (waiting == nullptr || strcmp(waiting, "BufferPin") != 0) return;
  QueryCancelPending = 1;
  InterruptPending = 1;
}

// Raises.
TimeoutId pin_timer() {
  static TimeoutId timer = USER_TIMEOUT;
  static bool is_registered = false;
  if (!is_registered) timer = RegisterTimeout(USER_TIMEOUT, cancel_if_waiting_for_pin);
  is_registered = true;
  return timer;
}

// Unlike the command, this neither sleeps nor takes the lock that shortening the file needs, and it
// leaves the database's totals to autovacuum. Raises.
void vacuum(Relation table) {
  VacuumParams options{};
  options.options = VACOPT_VACUUM;
  options.freeze_min_age = options.freeze_table_age = -1;
  options.multixact_freeze_min_age = options.multixact_freeze_table_age = -1;
  options.log_min_duration = -1;
  options.index_cleanup = VACOPTVALUE_AUTO;
  options.truncate = VACOPTVALUE_DISABLED;
  options.nworkers = -1;
  // An index of a user's may evaluate expressions.
  const pg::SavedIdentity saved = pg::become(table->rd_rel->relowner, NIL);
  enable_timeout_every(pin_timer(), GetCurrentTimestamp() + int64{kPinPatience} * 1000,
                       kPinPatience);
  table_relation_vacuum(table, &options, nullptr);
  disable_timeout(pin_timer(), false);
  CHECK_FOR_INTERRUPTS();
  pg::restore(saved);
}

}  // namespace

void Sweeper::begin_step(std::span<const pg::RelationLock> locks) {
  std::vector<Table> tables;
  const auto keep = [&](Oid id, Oid owner) {
    const auto known = std::ranges::find(tables_, id, &Table::id);
    tables.push_back(known == tables_.end() ? Table{id, owner} : *known);
    tables.back().counter = dead_row_counter(id);
  };
  pg::call([&] {
    for (const pg::RelationLock lock : locks) {
      if (lock.mode == AccessShareLock || !catalog::is_internal(lock.relation)) continue;
      keep(lock.relation, lock.relation);
      const Oid toast = class_of(lock.relation).reltoastrelid;
      if (OidIsValid(toast)) keep(toast, lock.relation);
    }
  });
  tables_ = std::move(tables);
}

void Sweeper::end_step() {
  pg::call([&] {
    for (Table& table : tables_) {
      table.dead += dead_row_counter(table.id) - table.counter;
      if (TransactionIdIsValid(table.horizon) || !is_worth_vacuuming(table.id, table.dead))
        continue;
      table.horizon = ReadNextTransactionId();
      table.dead = 0;
    }
  });
}

void Sweeper::sweep() {
  for (Table& table : tables_) {
    if (!TransactionIdIsValid(table.horizon)) continue;
    const auto error = pg::try_transaction([&] { pg::call([&] { vacuum_if_possible(table); }); });
    if (!error) continue;
    table.horizon = InvalidTransactionId;
    pg::call([&] {
      disable_timeout(pin_timer(), false);
      if (error->sqlstate() == ERRCODE_QUERY_CANCELED) return;
      ereport(WARNING, errcode(error->sqlstate()),
              errmsg("pg_weir worker could not vacuum a table: %s", error->what()));
    });
  }
}

// Raises.
void Sweeper::vacuum_if_possible(Table& table) {
  if (!ConditionalLockRelationOid(table.owner, AccessShareLock) ||
      !ConditionalLockRelationOid(table.id, ShareUpdateExclusiveLock)) {
    return;
  }
  Relation relation = try_relation_open(table.id, NoLock);
  if (relation == nullptr) return;
  if (TransactionIdFollowsOrEquals(GetOldestNonRemovableTransactionId(relation), table.horizon)) {
    vacuum(relation);
    table.horizon = InvalidTransactionId;
  }
  relation_close(relation, NoLock);
}

}  // namespace weir::runtime
