#include "catalog/schema.h"

#include <utility>

#include "catalog/version.h"
#include "pg/compat.h"
#include "pg/identity.h"
#include "pg/rows.h"

extern "C" {
#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/namespace.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_proc.h"
#include "commands/extension.h"
#include "commands/matview.h"
#include "common/hashfn.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/catcache.h"
#include "utils/fmgroids.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
}

namespace weir::catalog {
namespace {

constexpr int kStorageNameBytes = 36;  // leaves room for a number and a purpose
constexpr const char* kReady = "_ready";

// The relations that depend on `relation`, or those that it depends on, other than through a rule.
List* linked_relations(Oid relation, bool dependants) {
  List* linked = NIL;
  pg::OrderedScan scan(
      DependRelationId, dependants ? DependReferenceIndexId : DependDependerIndexId,
      {pg::index_key(1, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(RelationRelationId)),
       pg::index_key(2, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(relation))},
      SnapshotSelf);
  pg::scan_in_order(scan, [&](pg::RowView row) {
    const auto* link = reinterpret_cast<Form_pg_depend>(GETSTRUCT(row.tuple));
    if (link->deptype == DEPENDENCY_NORMAL && link->classid == link->refclassid) {
      linked = lappend_oid(linked, dependants ? link->objid : link->refobjid);
    }
    return true;
  });
  return linked;
}

// The tables and views that bear a storage name.
List* relations_named(const char* storage) {
  List* relations = NIL;
  const auto add = [&](const char* purpose) {
    const Oid relation = find_internal_relation(storage_relation_name(storage, purpose));
    // A user's index may be named like a stream's or a transform's storage.
    const bool is_storage = OidIsValid(relation) && get_rel_relkind(relation) != RELKIND_INDEX;
    if (is_storage) relations = lappend_oid(relations, relation);
    return is_storage;
  };
  add("query");
  add(nullptr);
  for (const char* shared : {"inputs", "nodes", "queues"}) add(shared);
  for (const char* series : {"log", "values", "groups", "partitions", "state"}) {
    int number = 0;
    while (add(psprintf("%s%d", series, number))) ++number;
  }
  return relations;
}

bool try_reserve(const char* storage) {
  LOCKTAG tag;
  SET_LOCKTAG_OBJECT(tag, MyDatabaseId, NamespaceRelationId, string_hash(storage, NAMEDATALEN), 1);
  if (LockAcquire(&tag, ExclusiveLock, false, true) == LOCKACQUIRE_NOT_AVAIL) return false;
  AcceptInvalidationMessages();
  return relations_named(storage) == NIL && !OidIsValid(find_internal_relation(storage));
}

}  // namespace

Oid internal_schema() {
  const Oid schema = get_namespace_oid(kInternalSchema, true);
  return OidIsValid(schema) && OidIsValid(get_extension_oid(kExtension, true)) ? schema
                                                                               : InvalidOid;
}

bool is_internal(Oid relation) {
  const Oid schema = get_rel_namespace(relation);
  return OidIsValid(schema) && schema == get_namespace_oid(kInternalSchema, true) &&
         schema == internal_schema();
}

Oid find_internal_relation(const char* name) {
  return get_relname_relid(name, get_namespace_oid(kInternalSchema, true));
}

Oid internal_relation(const char* name) {
  if (name[0] == '_') check_version();
  const Oid relation = find_internal_relation(name);
  if (!OidIsValid(relation)) {
    ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
            errmsg("internal relation \"%s.%s\" is missing", kInternalSchema, name),
            errhint("If the database is being restored, let the restore finish."));
  }
  return relation;
}

// The parser's lookup would ask for the right to use the schema.
Oid internal_function(const char* name) {
  const Oid schema = internal_schema();
  Oid function = InvalidOid;
  CatCList* candidates = SearchSysCacheList1(PROCNAMEARGSNSP, CStringGetDatum(name));
  for (int i = 0; i < candidates->n_members; ++i) {
    const auto* row = reinterpret_cast<Form_pg_proc>(GETSTRUCT(&candidates->members[i]->tuple));
    if (row->pronamespace == schema) function = row->oid;
  }
  ReleaseSysCacheList(candidates);
  if (!OidIsValid(function)) elog(ERROR, "function %s of pg_weir is missing", name);
  return function;
}

const char* storage_relation_name(const char* storage, const char* purpose) {
  return purpose == nullptr ? storage : psprintf("%s$%s", storage, purpose);
}

const char* qualified_storage_name(const char* storage, const char* purpose) {
  return quote_qualified_identifier(kInternalSchema, storage_relation_name(storage, purpose));
}

const char* choose_storage_name(const char* wanted) {
  char* stem = pnstrdup(wanted, kStorageNameBytes);
  for (char* c = stem; *c != '\0'; ++c) {
    const bool plain = (*c >= 'a' && *c <= 'z') || (*c >= '0' && *c <= '9');
    if (!plain) *c = *c >= 'A' && *c <= 'Z' ? static_cast<char>(*c - 'A' + 'a') : '_';
  }
  if (stem[0] == '_') stem[0] = 'x';
  const char* name = stem;
  for (int number = 2; !try_reserve(name); ++number) name = psprintf("%s_%d", stem, number);
  return name;
}

List* storage_of(Oid owner) {
  List* storage = NIL;
  const ListCell* cell = nullptr;
  const List* linked = linked_relations(owner, false);
  foreach (cell, linked) {
    if (is_internal(lfirst_oid(cell))) storage = lappend_oid(storage, lfirst_oid(cell));
  }
  list_sort(storage, list_oid_cmp);
  return storage;
}

void attach_storage(Oid owner, const char* storage) {
  const ObjectAddress dependant{RelationRelationId, owner, 0};
  const ListCell* cell = nullptr;
  const List* relations = relations_named(storage);
  foreach (cell, relations) {
    const ObjectAddress referenced{RelationRelationId, lfirst_oid(cell), 0};
    recordDependencyOn(&dependant, &referenced, DEPENDENCY_NORMAL);
  }
  CommandCounterIncrement();
}

Oid user_of_storage(Oid relation) {
  const List* users = linked_relations(relation, true);
  return users == NIL ? InvalidOid : linitial_oid(users);
}

bool can_adopt_storage(const char* storage) {
  if (storage[0] == '_' || !superuser()) return false;
  const List* relations = relations_named(storage);
  const ListCell* cell = nullptr;
  foreach (cell, relations) {
    const Oid relation = lfirst_oid(cell);
    if (OidIsValid(user_of_storage(relation))) return false;
  }
  return relations != NIL;
}

int64 sequence_value(Oid sequence) {
  LOCAL_FCINFO(call, 1);
  InitFunctionCallInfoData(*call, nullptr, 1, InvalidOid, nullptr, nullptr);
  call->args[0] = pg::datum(ObjectIdGetDatum(sequence));
  const pg::SavedIdentity saved = pg::become(BOOTSTRAP_SUPERUSERID, NIL);
  const Datum last = pg_sequence_last_value(call);
  pg::restore(saved);
  return call->isnull ? 0 : DatumGetInt64(last);
}

void set_sequence_value(Oid sequence, int64 value) {
  const pg::SavedIdentity saved = pg::become(BOOTSTRAP_SUPERUSERID, NIL);
  // A transaction may turn read-only between writing its events and its commit.
  const bool read_only = std::exchange(XactReadOnly, false);
  DirectFunctionCall2(setval_oid, ObjectIdGetDatum(sequence), Int64GetDatum(value));
  XactReadOnly = read_only;
  pg::restore(saved);
}

bool is_ready() {
  HeapTuple row = SearchSysCache1(RELOID, ObjectIdGetDatum(find_internal_relation(kReady)));
  if (row == nullptr) return false;
  const bool ready = reinterpret_cast<Form_pg_class>(GETSTRUCT(row))->relispopulated;
  ReleaseSysCache(row);
  return ready;
}

bool is_ready_by_now() {
  AcceptInvalidationMessages();
  return is_ready();
}

// Whoever has the lock is doing the same, or is restoring.
void set_ready() {
  const Oid id = is_ready() ? InvalidOid : find_internal_relation(kReady);
  if (!OidIsValid(id) || !ConditionalLockRelationOid(id, ExclusiveLock)) return;
  Relation marker = table_open(id, NoLock);
  SetMatViewPopulatedState(marker, true);
  table_close(marker, NoLock);
}

const char* qualified_name(Oid relation) {
  const char* name = get_rel_name(relation);
  if (name == nullptr) return psprintf("%u", relation);
  return quote_qualified_identifier(get_namespace_name(get_rel_namespace(relation)), name);
}

Oid owner_of(Oid relation) {
  HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(relation));
  if (tuple == nullptr) elog(ERROR, "cache lookup failed for relation %u", relation);
  const Oid owner = reinterpret_cast<Form_pg_class>(GETSTRUCT(tuple))->relowner;
  ReleaseSysCache(tuple);
  return owner;
}

}  // namespace weir::catalog
