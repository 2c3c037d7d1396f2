#include "ddl/transform_insert.h"

#include <utility>

#include "catalog/schema.h"
#include "catalog/transform.h"
#include "ddl/storage.h"
#include "ddl/window_source.h"
#include "ddl/window_syntax.h"
#include "pg/nodes.h"

extern "C" {
#include "access/table.h"
#include "access/xact.h"
#include "catalog/catalog.h"
#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "catalog/pg_type_d.h"
#include "nodes/makefuncs.h"
#include "parser/analyze.h"
#include "parser/parse_relation.h"
#include "parser/parsetree.h"
#include "rewrite/rewriteDefine.h"
#include "utils/lsyscache.h"
}

namespace weir::ddl {
namespace {

ParseState* state_for(const char* text) {
  ParseState* state = make_parsestate(nullptr);
  state->p_sourcetext = text;
  return state;
}

[[noreturn]] void refuse(const char* construct, const char* hint, const char* text, int location) {
  ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
          errmsg("%s is not supported in a transform", construct), errhint("%s", hint),
          parser_errposition(state_for(text), location));
}

void check_target(const RangeVar* name, const char* text) {
  const Oid target = RangeVarGetRelid(name, NoLock, true);
  if (!OidIsValid(target)) return;  // for the server to report
  const char kind = get_rel_relkind(target);
  if ((kind != RELKIND_RELATION && kind != RELKIND_PARTITIONED_TABLE &&
       kind != RELKIND_FOREIGN_TABLE) ||
      catalog::is_internal(target) || IsCatalogRelationOid(target)) {
    ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
            errmsg("a transform cannot insert into \"%s\"", name->relname),
            errhint("Name a table or a stream of your own."),
            parser_errposition(state_for(text), name->location));
  }
}

// WITH ... INSERT ... SELECT is INSERT ... WITH ... SELECT.
void move_with_clause(InsertStmt* insert, SelectStmt* select) {
  WithClause* outer = std::exchange(insert->withClause, nullptr);
  if (outer == nullptr) return;
  if (select->withClause != nullptr) {
    outer->ctes = list_concat(outer->ctes, select->withClause->ctes);
    outer->recursive |= select->withClause->recursive;
  }
  select->withClause = outer;
}

// Parts of one column of the target, such as a[1] and a[2], have the same name.
void name_columns(const TransformInsert& insert) {
  List* names = NIL;
  for (const TargetEntry* value : pg::each<TargetEntry>(insert.whole->targetList)) {
    char* name = value->resname;
    for (int i = 2; list_member(names, makeString(name)); ++i)
      name = psprintf("%d %s", i, value->resname);
    pg::each<TargetEntry>(insert.select->targetList)[list_length(names)]->resname = name;
    names = lappend(names, makeString(name));
  }
}

// A bare literal takes the type of the target's column. As a column of a view it would be text.
Node* value_for_rule(const TargetEntry* selected, const TargetEntry* named) {
  const auto* literal = pg::as<Const>(selected->expr);
  if (!IsA(literal, Const) || literal->consttype != UNKNOWNOID)
    return make_column_name(list_make2(makeString(pstrdup("new")), makeString(named->resname)), -1);
  auto* value = makeNode(A_Const);
  value->isnull = literal->constisnull;
  if (!value->isnull) value->val.sval = *makeString(DatumGetCString(literal->constvalue));
  value->location = literal->location;
  return pg::as(value);
}

Node* values_for_rule(const TransformInsert& insert) {
  const int source = linitial_node(RangeTblRef, insert.whole->jointree->fromlist)->rtindex;
  const Query* select = rt_fetch(source, insert.whole->rtable)->subquery;
  List* row = NIL;
  for (int i = 0; i < list_length(insert.whole->targetList); ++i) {
    row = lappend(row, value_for_rule(pg::each<TargetEntry>(select->targetList)[i],
                                      pg::each<TargetEntry>(insert.select->targetList)[i]));
  }
  if (row == NIL) return nullptr;
  auto* values = makeNode(SelectStmt);
  values->valuesLists = list_make1(row);
  return pg::as(values);
}

// As CREATE RULE would, but the user may not name the definition.
void create_rule(Oid definition, const InsertStmt* action, const char* text) {
  ParseState* state = state_for(text);
  Relation view = table_open(definition, AccessExclusiveLock);
  for (const char* name : {"old", "new"}) {
    ParseNamespaceItem* row = addRangeTableEntryForRelation(state, view, AccessShareLock,
                                                            makeAlias(name, NIL), false, false);
    addNSItemToQuery(state, row, false, true, false);
  }
  Query* insert = transformStmt(state, pg::as(pg::copy(action)));
  free_parsestate(state);
  table_close(view, NoLock);
  DefineQueryRewrite(catalog::kInsertRule, definition, nullptr, CMD_INSERT, true, false,
                     list_make1(insert));
  CommandCounterIncrement();
}

}  // namespace

InsertStmt* insert_within(const Node* query) {
  const WithClause* with = pg::as<SelectStmt>(query)->withClause;
  if (with == nullptr || list_length(with->ctes) != 1) return nullptr;
  Node* inner = linitial_node(CommonTableExpr, with->ctes)->ctequery;
  return IsA(inner, InsertStmt) ? pg::as<InsertStmt>(inner) : nullptr;
}

TransformInsert analyze_insert(const InsertStmt* statement, const char* text) {
  InsertStmt* raw = pg::copy(statement);
  auto* select = pg::as<SelectStmt>(raw->selectStmt);
  if (select == nullptr || select->valuesLists != NIL) {
    refuse("an INSERT without a SELECT", "Select from a stream, or from changes() of a table.",
           text, raw->relation->location);
  }
  check_target(raw->relation, text);
  move_with_clause(raw, select);
  rewrite_windows(pg::as(select), text);

  TransformInsert insert;
  ParseState* state = state_for(text);
  insert.whole = transformStmt(state, pg::as(pg::copy(raw)));
  free_parsestate(state);
  if (insert.whole->returningList != NIL) {
    refuse("RETURNING", "Nobody would receive the rows. Leave it out, or use a trigger.", text,
           exprLocation(pg::as(insert.whole->returningList)));
  }
  if (isQueryUsingTempRelation(insert.whole)) {
    refuse("a temporary relation", "A background worker runs the query, and cannot see it.", text,
           -1);
  }
  insert.target = catalog::target_of(insert.whole);
  insert.select = analyze_select(pg::as(select), text);
  name_columns(insert);
  raw->selectStmt = values_for_rule(insert);
  insert.of_new_row = raw;
  return insert;
}

Oid store_insert(const TransformInsert& insert, const char* storage, Oid owner, const char* text) {
  const Oid definition = create_definition(insert.select, storage, owner);
  create_rule(definition, insert.of_new_row, text);
  return definition;
}

}  // namespace weir::ddl
