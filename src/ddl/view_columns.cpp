#include "ddl/view_columns.h"

#include <algorithm>
#include <tuple>

#include "catalog/schema.h"
#include "ddl/dependants.h"
#include "pg/rows.h"

extern "C" {
#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/indexing.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_seclabel.h"
#include "commands/comment.h"
#include "utils/array.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"
}

namespace weir::ddl {
namespace {

// How many of the view's first columns the definition has too.
AttrNumber common_columns(Oid view, Oid definition) {
  const int most = std::min(count_columns(view), count_columns(definition));
  AttrNumber next = 1;
  while (next <= most && have_same_type(view, next, definition, next) &&
         strcmp(get_attname(view, next, false), get_attname(definition, next, false)) == 0) {
    ++next;
  }
  return static_cast<AttrNumber>(next - 1);
}

bool has_labelled_column(Oid view) {
  pg::OrderedScan scan(
      SecLabelRelationId, SecLabelObjectIndexId,
      {pg::index_key(1, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(view)),
       pg::index_key(2, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(RelationRelationId)),
       pg::index_key(3, BTGreaterStrategyNumber, F_INT4GT, Int32GetDatum(0))},
      SnapshotSelf);
  const bool found = scan.next().tuple != nullptr;
  scan.end();
  return found;
}

void set_field(Oid catalog, HeapTuple row, int field, Datum value) {
  Relation table = table_open(catalog, RowExclusiveLock);
  bool is_null = false;
  CatalogTupleUpdate(
      table, &row->t_self,
      heap_modify_tuple_by_cols(row, RelationGetDescr(table), 1, &field, &value, &is_null));
  table_close(table, RowExclusiveLock);
}

// A view stores no rows, so there is no need to leave a dropped column in its place.
RemovedColumn remove_column(Oid view, AttrNumber number) {
  Relation table = table_open(AttributeRelationId, RowExclusiveLock);
  HeapTuple row = SearchSysCacheCopy2(ATTNUM, ObjectIdGetDatum(view), Int16GetDatum(number));
  const NullableDatum privileges = pg::RowView{table, row}.at(Anum_pg_attribute_attacl);
  const RemovedColumn column{get_attname(view, number, false),
                             privileges.isnull ? nullptr : DatumGetAclPCopy(privileges.value),
                             GetComment(view, RelationRelationId, number)};
  CatalogTupleDelete(table, &row->t_self);
  table_close(table, RowExclusiveLock);

  DeleteComments(view, RelationRelationId, number);
  deleteSharedDependencyRecordsFor(RelationRelationId, view, number);
  pg::scan_in_order(
      {DependRelationId,
       DependDependerIndexId,
       {pg::index_key(1, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(RelationRelationId)),
        pg::index_key(2, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(view)),
        pg::index_key(3, BTEqualStrategyNumber, F_INT4EQ, Int32GetDatum(number))},
       SnapshotSelf},
      [](pg::RowView link) {
        CatalogTupleDelete(link.table, &link.tuple->t_self);
        return true;
      });
  return column;
}

}  // namespace

AttrNumber count_columns(Oid view) {
  Relation relation = table_open(view, AccessShareLock);
  const AttrNumber count = RelationGetNumberOfAttributes(relation);
  table_close(relation, NoLock);
  return count;
}

bool have_same_type(Oid one, AttrNumber column, Oid other, AttrNumber other_column) {
  const auto type_of = [](Oid relation, AttrNumber number) {
    std::tuple<Oid, int32, Oid> type;
    get_atttypetypmodcoll(relation, number, &std::get<0>(type), &std::get<1>(type),
                          &std::get<2>(type));
    return type;
  };
  return type_of(one, column) == type_of(other, other_column);
}

bool have_same_columns(Oid view, Oid definition) {
  return common_columns(view, definition) ==
         std::max(count_columns(view), count_columns(definition));
}

void check_columns(Oid view, Oid definition) {
  const AttrNumber common = common_columns(view, definition);
  if (common == count_columns(view) || !(has_any_dependant(view) || has_labelled_column(view)))
    return;
  ereport(ERROR, errcode(ERRCODE_INVALID_TABLE_DEFINITION),
          errmsg("cannot drop or change column \"%s\" of continuous view \"%s\"",
                 get_attname(view, static_cast<AttrNumber>(common + 1), false), get_rel_name(view)),
          errdetail("Other objects depend on the view."),
          errhint("Keep the names, types and order of its columns, and add new ones at the end."));
}

pg::Array<RemovedColumn> remove_changed_columns(Oid view, Oid definition) {
  check_columns(view, definition);
  const AttrNumber common = common_columns(view, definition);
  pg::Array<RemovedColumn> removed;
  for (int number = count_columns(view); number > common; --number)
    removed.push_back(remove_column(view, static_cast<AttrNumber>(number)));
  if (removed.empty()) return removed;
  set_field(RelationRelationId, SearchSysCacheCopy1(RELOID, ObjectIdGetDatum(view)),
            Anum_pg_class_relnatts, Int16GetDatum(common));
  CommandCounterIncrement();
  return removed;
}

void restore_columns(Oid view, std::span<const RemovedColumn> columns) {
  for (const RemovedColumn& column : columns) {
    const AttrNumber number = get_attnum(view, column.name);
    if (number <= 0) continue;
    CreateComments(view, RelationRelationId, number, column.comment);
    if (column.privileges == nullptr) continue;
    set_field(AttributeRelationId,
              SearchSysCacheCopy2(ATTNUM, ObjectIdGetDatum(view), Int16GetDatum(number)),
              Anum_pg_attribute_attacl, PointerGetDatum(column.privileges));
    Oid* roles = nullptr;
    const int count = aclmembers(column.privileges, &roles);
    updateAclDependencies(RelationRelationId, view, number, catalog::owner_of(view), 0, nullptr,
                          count, roles);
  }
  CommandCounterIncrement();
}

}  // namespace weir::ddl
