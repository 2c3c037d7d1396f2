// What differs between the supported major versions of PostgreSQL, as one interface. All raises.
#pragma once

#include "pg/nodes.h"

extern "C" {
#include "access/genam.h"
#include "access/sysattr.h"
#include "access/tableam.h"
#include "catalog/pg_class.h"
#include "catalog/pg_database.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_tablespace.h"
#include "commands/defrem.h"
#include "executor/executor.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/prep.h"
#include "rewrite/rewriteHandler.h"
#include "storage/lock.h"
#include "utils/acl.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
}

namespace weir::pg {

inline bool owns_relation(Oid relation) {
#if PG_VERSION_NUM >= 160000
  return object_ownercheck(RelationRelationId, relation, GetUserId());
#else
  return pg_class_ownercheck(relation, GetUserId());
#endif
}

inline bool owns_database(Oid database) {
#if PG_VERSION_NUM >= 160000
  return object_ownercheck(DatabaseRelationId, database, GetUserId());
#else
  return pg_database_ownercheck(database, GetUserId());
#endif
}

inline bool may_use_schema(Oid schema) {
#if PG_VERSION_NUM >= 160000
  return object_aclcheck(NamespaceRelationId, schema, GetUserId(), ACL_USAGE) == ACLCHECK_OK;
#else
  return pg_namespace_aclcheck(schema, GetUserId(), ACL_USAGE) == ACLCHECK_OK;
#endif
}

inline bool may_create_in_tablespace(Oid tablespace) {
#if PG_VERSION_NUM >= 160000
  return object_aclcheck(TableSpaceRelationId, tablespace, GetUserId(), ACL_CREATE) == ACLCHECK_OK;
#else
  return pg_tablespace_aclcheck(tablespace, GetUserId(), ACL_CREATE) == ACLCHECK_OK;
#endif
}

inline bool holds_lock(const LOCKTAG& tag, LOCKMODE mode) {
#if PG_VERSION_NUM >= 170000
  return LockHeldByMe(&tag, mode, false);
#else
  return LockHeldByMe(&tag, mode);
#endif
}

// Changes whenever the relation's rows move or are truncated.
inline Oid file_of(Relation relation) {
#if PG_VERSION_NUM >= 160000
  return relation->rd_locator.relNumber;
#else
  return relation->rd_node.relNode;
#endif
}

inline IndexScanDesc begin_index_scan(Relation table, Relation index, Snapshot snapshot, int keys) {
#if PG_VERSION_NUM >= 180000
  return index_beginscan(table, index, snapshot, nullptr, keys, 0);
#else
  return index_beginscan(table, index, snapshot, keys, 0);
#endif
}

inline void insert_index_entries(ResultRelInfo* table, TupleTableSlot* row, EState* state) {
#if PG_VERSION_NUM >= 160000
  ExecInsertIndexTuples(table, row, state, false, false, nullptr, NIL, false);
#else
  ExecInsertIndexTuples(table, row, state, false, false, nullptr, NIL);
#endif
}

inline void update_row(ResultRelInfo* table, ItemPointer old, TupleTableSlot* row, EState* state) {
#if PG_VERSION_NUM >= 160000
  TU_UpdateIndexes indexes = TU_None;
  simple_table_tuple_update(table->ri_RelationDesc, old, row, SnapshotSelf, &indexes);
  if (indexes != TU_None) {
    ExecInsertIndexTuples(table, row, state, true, false, nullptr, NIL, indexes == TU_Summarizing);
  }
#else
  bool indexes = false;
  simple_table_tuple_update(table->ri_RelationDesc, old, row, SnapshotSelf, &indexes);
  if (indexes) ExecInsertIndexTuples(table, row, state, true, false, nullptr, NIL);
#endif
}

// Does not check the right to create in the table's schema, or in the tablespace.
inline ObjectAddress define_index(Oid table, IndexStmt* statement) {
#if PG_VERSION_NUM >= 160000
  return DefineIndex(table, statement, InvalidOid, InvalidOid, InvalidOid, -1, false, false, true,
                     false, false);
#else
  return DefineIndex(table, statement, InvalidOid, InvalidOid, InvalidOid, false, false, true,
                     false, false);
#endif
}

inline void run_executor(QueryDesc* query, uint64 rows) {
#if PG_VERSION_NUM >= 180000
  ExecutorRun(query, ForwardScanDirection, rows);
#else
  ExecutorRun(query, ForwardScanDirection, rows, false);
#endif
}

inline Path* foreign_scan_path(PlannerInfo* root, RelOptInfo* rel, Cost total) {
#if PG_VERSION_NUM >= 180000
  return &create_foreignscan_path(root, rel, nullptr, rel->rows, 0, 0, total, NIL,
                                  rel->lateral_relids, nullptr, NIL, NIL)
              ->path;
#elif PG_VERSION_NUM >= 170000
  return &create_foreignscan_path(root, rel, nullptr, rel->rows, 0, total, NIL, rel->lateral_relids,
                                  nullptr, NIL, NIL)
              ->path;
#else
  return &create_foreignscan_path(root, rel, nullptr, rel->rows, 0, total, NIL, rel->lateral_relids,
                                  nullptr, NIL)
              ->path;
#endif
}

// An expression of a query in plain form, in terms of the relations under its joins.
inline Node* in_base_columns(Query* query, Node* expression) {
#if PG_VERSION_NUM >= 160000
  return flatten_join_alias_vars(nullptr, query, expression);
#else
  return flatten_join_alias_vars(query, expression);
#endif
}

// The range table indexes of a FROM item's relations and joins.
inline Bitmapset* relations_in(Node* item) {
#if PG_VERSION_NUM >= 160000
  return get_relids_in_jointree(item, true, true);
#else
  return get_relids_in_jointree(item, true);
#endif
}

// Whether the column has a NOT NULL constraint that is known to hold of the rows already there.
inline bool has_valid_not_null(TupleDesc columns, int place) {
#if PG_VERSION_NUM >= 180000
  return TupleDescCompactAttr(columns, place)->attnullability == ATTNULLABLE_VALID;
#else
  return TupleDescAttr(columns, place)->attnotnull;
#endif
}

// Whether the column is generated as it is read, so that no stored row or trigger has its value.
inline bool is_virtual([[maybe_unused]] const FormData_pg_attribute& column) {
#if PG_VERSION_NUM >= 180000
  return column.attgenerated == ATTRIBUTE_GENERATED_VIRTUAL;
#else
  return false;
#endif
}

// An expression over a table's stored columns alone.
inline Expr* with_virtual_columns(Expr* expression, [[maybe_unused]] Relation table) {
#if PG_VERSION_NUM >= 180000
  return reinterpret_cast<Expr*>(
      expand_generated_columns_in_expr(reinterpret_cast<Node*>(expression), table, 1));
#else
  return expression;
#endif
}

// For a query that takes range table entries from another.
inline void copy_permissions([[maybe_unused]] const Query* from, [[maybe_unused]] Query* to) {
#if PG_VERSION_NUM >= 160000
  to->rteperminfos = static_cast<List*>(copyObjectImpl(from->rteperminfos));
#endif
}

}  // namespace weir::pg

extern "C" {
#include "catalog/pg_proc.h"
#include "datatype/timestamp.h"
}

namespace weir::pg {

inline AclResult check_function_acl(Oid function, Oid role, AclMode mode) {
#if PG_VERSION_NUM >= 160000
  return object_aclcheck(ProcedureRelationId, function, role, mode);
#else
  return pg_proc_aclcheck(function, role, mode);
#endif
}

inline bool is_infinite_interval([[maybe_unused]] const Interval& interval) {
#if PG_VERSION_NUM >= 170000
  return INTERVAL_NOT_FINITE(&interval);
#else
  return false;
#endif
}

}  // namespace weir::pg
