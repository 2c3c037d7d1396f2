#include "catalog/change_log.h"

#include "catalog/schema.h"
#include "pg/nodes.h"
#include "pg/rows.h"

extern "C" {
#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/heap.h"
#include "catalog/partition.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_type_d.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"
}

namespace weir::catalog {
namespace {

bool may_be_log(Oid relation) {
  return get_rel_relkind(relation) == RELKIND_FOREIGN_TABLE && is_internal(relation);
}

// The row of pg_depend that ties a log to its relation, sought from either end; or one of zeros.
FormData_pg_depend find_link(Oid index, Oid relation) {
  FormData_pg_depend found{};
  pg::OrderedScan scan(
      DependRelationId, index,
      {pg::index_key(1, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(RelationRelationId)),
       pg::index_key(2, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(relation)),
       pg::index_key(3, BTEqualStrategyNumber, F_INT4EQ, Int32GetDatum(0))},
      SnapshotSelf);
  pg::scan_in_order(scan, [&](pg::RowView row) {
    const auto* link = reinterpret_cast<Form_pg_depend>(GETSTRUCT(row.tuple));
    if (link->deptype == DEPENDENCY_AUTO && link->classid == link->refclassid &&
        may_be_log(link->objid)) {
      found = *link;
    }
    return !OidIsValid(found.objid);
  });
  return found;
}

Oid relation_named_in(const TupleConstr* constraints) {
  Oid named = InvalidOid;
  if (constraints == nullptr || constraints->num_check == 0) return named;
  pg::any_node(stringToNode(constraints->check[0].ccbin), [&](const Node* node, Index) {
    if (IsA(node, Const) && pg::as<Const>(node)->consttype == REGCLASSOID)
      named = DatumGetObjectId(pg::as<Const>(node)->constvalue);
    return OidIsValid(named);
  });
  return named;
}

}  // namespace

Oid change_log_of(Oid relation) { return find_link(DependReferenceIndexId, relation).objid; }

Oid source_of_log(Oid stream) {
  return may_be_log(stream) ? find_link(DependDependerIndexId, stream).refobjid : InvalidOid;
}

List* change_logs_over(Oid table) {
  const List* tables =
      lcons_oid(table, get_rel_relispartition(table) ? get_partition_ancestors(table) : NIL);
  List* logs = NIL;
  for (int i = 0; i < list_length(tables); ++i) {
    const Oid log = change_log_of(list_nth_oid(tables, i));
    if (OidIsValid(log)) logs = lappend_oid(logs, log);
  }
  return logs;
}

void attach_change_log(Oid stream) {
  if (!may_be_log(stream)) return;
  Relation relation = table_open(stream, AccessShareLock);
  const ObjectAddress source{RelationRelationId,
                             relation_named_in(RelationGetDescr(relation)->constr), 0};
  table_close(relation, NoLock);
  if (!OidIsValid(source.objectId)) return;
  const ObjectAddress log{RelationRelationId, stream, 0};
  recordDependencyOn(&log, &source, DEPENDENCY_AUTO);
  CommandCounterIncrement();
}

const char* name_in_log(const char* name) {
  const bool is_taken = strcmp(name, kDiffName) == 0 || SystemAttributeByName(name) != nullptr;
  return is_taken ? psprintf("weir$%s", name) : name;
}

AttrNumber column_in_log(Oid log, Oid relation, AttrNumber column) {
  HeapTuple row = SearchSysCacheCopyAttNum(relation, column);
  if (row == nullptr) return InvalidAttrNumber;
  const auto* attribute = reinterpret_cast<Form_pg_attribute>(GETSTRUCT(row));
  const AttrNumber number = get_attnum(log, name_in_log(NameStr(attribute->attname)));
  const Oid type = getBaseType(attribute->atttypid);
  heap_freetuple(row);
  return number > 0 && get_atttype(log, number) == type ? number : InvalidAttrNumber;
}

}  // namespace weir::catalog
