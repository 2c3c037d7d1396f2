#include "ddl/followed_tables.h"

#include <algorithm>
#include <utility>

#include "catalog/change_log.h"
#include "catalog/schema.h"
#include "catalog/stream.h"
#include "ddl/dumps.h"
#include "ddl/storage.h"
#include "pg/compat.h"
#include "pg/identity.h"
#include "pg/rows.h"
#include "stream/change_writer.h"

extern "C" {
#include "access/xact.h"
#include "catalog/catalog.h"
#include "catalog/dependency.h"
#include "catalog/namespace.h"
#include "catalog/partition.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_trigger.h"
#include "commands/trigger.h"
#include "nodes/makefuncs.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
}

namespace weir::ddl {
namespace {

struct Capture {
  Oid trigger;
  Oid table;
  Oid log;
  const char* name;
  bool fires_always;
};

// Those that this statement has dropped, and perhaps one that was rolled back.
List* dropped_captures = NIL;

Oid capture_function() { return catalog::internal_function("_capture"); }

// Ours, among the triggers of a table or those with an OID.
pg::Array<Capture> captures_by(Oid index, Oid key) {
  pg::Array<Capture> captures;
  const ScanKeyData is_it = pg::index_key(1, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(key));
  pg::scan_in_order({TriggerRelationId, index, {is_it}, SnapshotSelf}, [&](pg::RowView row) {
    const auto* trigger = reinterpret_cast<Form_pg_trigger>(GETSTRUCT(row.tuple));
    if (trigger->tgnargs != 1 || get_func_namespace(trigger->tgfoid) != catalog::internal_schema())
      return true;
    const Oid log =
        catalog::find_internal_relation(pg::bytes_of(row.at(Anum_pg_trigger_tgargs).value).data());
    if (list_member_oid(catalog::change_logs_over(trigger->tgrelid), log) ||
        index == TriggerRelidNameIndexId) {
      captures.push_back({trigger->oid, trigger->tgrelid, log, pstrdup(NameStr(trigger->tgname)),
                          trigger->tgenabled == TRIGGER_FIRES_ALWAYS});
    }
    return true;
  });
  return captures;
}

pg::Array<Capture> captures_on(Oid table) { return captures_by(TriggerRelidNameIndexId, table); }

bool is_captured(Oid table, Oid log) {
  return std::ranges::count(captures_on(table), log, &Capture::log) > 0;
}

bool has_rows(Oid table) { return get_rel_relkind(table) == RELKIND_RELATION; }

// Triggers fire in the order of their names. The one for rows should precede any that changes them
// again, and the one for TRUNCATE follow any that adds some.
void add_trigger(Oid table, Oid log, bool for_rows) {
  auto* statement = makeNode(CreateTrigStmt);
  const char* storage = catalog::stream_options(log).storage;
  statement->trigname = for_rows ? psprintf("_weir_%s", storage) : psprintf("~weir_%s", storage);
  statement->funcname = list_make1(makeString(pstrdup("_capture")));
  statement->args = list_make1(makeString(get_rel_name(log)));
  statement->row = for_rows;
  statement->timing = for_rows ? TRIGGER_TYPE_AFTER : TRIGGER_TYPE_BEFORE;
  statement->events = for_rows ? TRIGGER_TYPE_INSERT | TRIGGER_TYPE_UPDATE | TRIGGER_TYPE_DELETE
                               : TRIGGER_TYPE_TRUNCATE;
  const pg::SavedIdentity saved = pg::become_superuser();
  CreateTriggerFiringOn(statement, nullptr, table, InvalidOid, InvalidOid, InvalidOid,
                        capture_function(), InvalidOid, nullptr, false, false,
                        TRIGGER_FIRES_ALWAYS);
  pg::restore(saved);
  CommandCounterIncrement();
}

// `with_rows` says that the rows which the tables have count as changes.
void capture_family(Oid table, Oid log, bool with_rows) {
  const List* family = lock_family(table, ShareRowExclusiveLock);
  for (int i = 0; i < list_length(family); ++i) {
    const Oid member = list_nth_oid(family, i);
    check_can_be_followed(member);
    if (is_captured(member, log)) continue;
    add_trigger(member, log, false);
    if (!has_rows(member)) continue;
    add_trigger(member, log, true);
    if (with_rows) stream::log_table(log, member, 1);
  }
}

void release_family(Oid table, Oid log, bool with_rows) {
  const List* family = lock_family(table, AccessExclusiveLock);
  for (int i = 0; i < list_length(family); ++i) {
    const Oid member = list_nth_oid(family, i);
    if (with_rows && has_rows(member) && is_captured(member, log))
      stream::log_table(log, member, -1);
    for (const Capture& capture : captures_on(member)) {
      const ObjectAddress trigger{TriggerRelationId, capture.trigger, 0};
      if (capture.log == log) performDeletion(&trigger, DROP_RESTRICT, PERFORM_DELETION_INTERNAL);
    }
    CommandCounterIncrement();
  }
}

// The table has just been created or attached, or has changed.
void admit(Oid table) {
  const List* logs = OidIsValid(table) ? catalog::change_logs_over(table) : NIL;
  for (int i = 0; i < list_length(logs); ++i) {
    const Oid log = list_nth_oid(logs, i);
    if (is_captured(catalog::source_of_log(log), log)) capture_family(table, log, true);
  }
}

void dismiss(Oid partition, Oid parent) {
  const List* logs = catalog::change_logs_over(parent);
  for (int i = 0; i < list_length(logs); ++i)
    release_family(partition, list_nth_oid(logs, i), true);
}

bool is_followed(Oid table) { return OidIsValid(table) && catalog::change_logs_over(table) != NIL; }

[[noreturn]] void refuse_to_lose(const Capture& capture, const char* verb) {
  ereport(ERROR, errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
          errmsg("cannot %s trigger \"%s\", which records the changes of %s", verb, capture.name,
                 catalog::qualified_name(catalog::source_of_log(capture.log))),
          errhint("It goes with the last query or subscription that follows the table. To drop a "
                  "partition, name it in DROP TABLE."));
}

// The rows must be read while they can be, before the server drops the first of the table's parts.
void before_dropping(const RangeVar* name) {
  const Oid table = peek(name);
  const auto parent = [&] {
    return get_rel_relispartition(table) ? get_partition_parent(table, true) : InvalidOid;
  };
  if (!OidIsValid(table) || !is_followed(parent()) || !pg::owns_relation(table)) return;
  LockRelationOid(parent(), AccessExclusiveLock);
  LockRelationOid(table, AccessExclusiveLock);
  if (peek(name) == table && OidIsValid(parent())) dismiss(table, parent());
}

// DISABLE TRIGGER ALL and its kin pass ours by.
void keep_triggers_firing(Oid table, const AlterTableCmd* action) {
  const List* family = find_all_inheritors(table, NoLock, nullptr);
  for (int i = 0; i < list_length(family); ++i) {
    for (const Capture& capture : captures_on(list_nth_oid(family, i))) {
      if (capture.fires_always || !OidIsValid(capture.log)) continue;
      if (action->name == nullptr) {
        create_internal(psprintf("ALTER TABLE ONLY %s ENABLE ALWAYS TRIGGER %s",
                                 catalog::qualified_name(capture.table),
                                 quote_identifier(capture.name)));
      } else if (strcmp(action->name, capture.name) == 0) {
        refuse_to_lose(capture, "change the firing of");
      }
    }
  }
}

void after_altering(Oid table, const AlterTableCmd* action) {
  switch (action->subtype) {
    case AT_AttachPartition:
      return admit(peek(pg::as<PartitionCmd>(action->def)->name));
    case AT_DetachPartition:
    case AT_DetachPartitionFinalize:
      return dismiss(peek(pg::as<PartitionCmd>(action->def)->name), table);
    case AT_AddInherit:
      return admit(peek(pg::as<RangeVar>(action->def)));
    case AT_SetUnLogged:
      return admit(table);
    case AT_EnableTrig:
    case AT_EnableReplicaTrig:
    case AT_DisableTrig:
    case AT_EnableTrigAll:
    case AT_DisableTrigAll:
    case AT_EnableTrigUser:
    case AT_DisableTrigUser:
      return keep_triggers_firing(table, action);
    default:
      return;
  }
}

void after_creating(const CreateStmt* statement) {
  for (const RangeVar* parent : pg::each<RangeVar>(statement->inhRelations)) {
    if (!is_followed(peek(parent))) continue;
    const RangeVar* name = statement->relation;
    admit(statement->partbound == nullptr
              ? peek(parent)
              : get_relname_relid(name->relname, RangeVarGetCreationNamespace(name)));
  }
}

[[noreturn]] void cannot_follow(Oid table, const char* why, const char* hint) {
  ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
          errmsg("cannot follow the changes of %s, which %s", catalog::qualified_name(table), why),
          errhint("%s", hint));
}

}  // namespace

void check_can_be_followed(Oid table) {
  const char kind = get_rel_relkind(table);
  if (catalog::is_stream(table))
    cannot_follow(table, "is a stream", "Its events only ever come. Read the stream itself.");
  if ((kind != RELKIND_RELATION && kind != RELKIND_PARTITIONED_TABLE) ||
      IsCatalogRelationOid(table) || catalog::is_internal(table)) {
    cannot_follow(table, "is neither an ordinary table nor a continuous view",
                  "Follow the tables or the continuous views that it is made from.");
  }
  if (get_rel_persistence(table) == RELPERSISTENCE_TEMP)
    cannot_follow(table, "is temporary", "Use a permanent table.");
  if (kind != RELKIND_RELATION) return;
  if (get_rel_persistence(table) == RELPERSISTENCE_UNLOGGED)
    cannot_follow(table, "is unlogged", "A crash would empty it unseen. Keep it LOGGED.");
  if (find_inheritance_children(table, NoLock) != NIL) {
    cannot_follow(table, "has inheritance children",
                  "Use partitions, or follow each of the children.");
  }
}

List* lock_family(Oid table, LOCKMODE mode) {
  LockRelationOid(table, mode);
  return find_all_inheritors(table, mode, nullptr);
}

void start_capture(Oid table, Oid log) { capture_family(table, log, false); }

void stop_capture(Oid table, Oid log) { release_family(table, log, false); }

void guard_followed_tables(const Command& command) {
  const Node* statement = command.statement();
  if (IsA(statement, DropStmt) && pg::as<DropStmt>(statement)->removeType == OBJECT_TABLE) {
    for (List* parts : pg::each<List>(pg::as<DropStmt>(statement)->objects))
      before_dropping(makeRangeVarFromNameList(parts));
  } else if (IsA(statement, CreateTrigStmt) && pg::as<CreateTrigStmt>(statement)->replace) {
    const auto* create = pg::as<CreateTrigStmt>(statement);
    for (const Capture& capture : captures_on(peek(create->relation))) {
      if (strcmp(capture.name, create->trigname) == 0) refuse_to_lose(capture, "replace");
    }
  } else if (IsA(statement, AlterTableStmt)) {
    const auto* alter = pg::as<AlterTableStmt>(statement);
    for (const AlterTableCmd* action : pg::each<AlterTableCmd>(alter->cmds)) {
      if (action->subtype == AT_DetachPartition && pg::as<PartitionCmd>(action->def)->concurrent &&
          is_followed(peek(alter->relation))) {
        ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                errmsg("cannot detach a partition concurrently from a table whose changes are "
                       "followed"),
                errhint("Leave out CONCURRENTLY."));
      }
    }
  }
}

void tend_followed_tables(const Command& command) {
  for (const Capture* capture : pg::each<Capture>(std::exchange(dropped_captures, NIL))) {
    if (OidIsValid(catalog::source_of_log(capture->log)) &&
        captures_by(TriggerOidIndexId, capture->trigger).empty()) {
      refuse_to_lose(*capture, "drop");
    }
  }
  const Node* statement = command.statement();
  if (IsA(statement, CreateStmt) || IsA(statement, CreateForeignTableStmt)) {
    CommandCounterIncrement();
    after_creating(pg::as<CreateStmt>(statement));
  } else if (IsA(statement, AlterTableStmt)) {
    CommandCounterIncrement();
    const auto* alter = pg::as<AlterTableStmt>(statement);
    const Oid table = alter->objtype == OBJECT_INDEX ? InvalidOid : peek(alter->relation);
    for (const AlterTableCmd* action : pg::each<AlterTableCmd>(alter->cmds)) {
      if (OidIsValid(table)) after_altering(table, action);
    }
  }
}

void note_dropped_trigger(Oid trigger) {
  // A dump with --clean drops them by name.
  if (is_restoring() || !OidIsValid(catalog::internal_schema())) return;
  for (Capture capture : captures_by(TriggerOidIndexId, trigger)) {
    capture.name = MemoryContextStrdup(TopTransactionContext, capture.name);
    note_for_transaction(dropped_captures, capture);
  }
}

}  // namespace weir::ddl
