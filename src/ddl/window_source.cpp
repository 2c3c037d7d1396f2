#include "ddl/window_source.h"

#include "catalog/stream.h"
#include "pg/nodes.h"
#include "plan/sources.h"

extern "C" {
#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "commands/dbcommands.h"
#include "nodes/makefuncs.h"
#include "parser/analyze.h"
#include "utils/lsyscache.h"
}

namespace weir::ddl {
namespace {

Node* make_star() { return make_column_name(list_make1(makeNode(A_Star)), -1); }

RangeVar* relation_name_in(const Node* argument) {
  if (argument == nullptr || !IsA(argument, ColumnRef)) return nullptr;
  const List* fields = pg::as<ColumnRef>(argument)->fields;
  if (list_length(fields) > 3 || !IsA(llast(fields), String)) return nullptr;
  RangeVar* name = makeRangeVarFromNameList(pg::copy(fields));
  name->location = pg::as<ColumnRef>(argument)->location;
  const bool is_here = name->catalogname == nullptr ||
                       strcmp(name->catalogname, get_database_name(MyDatabaseId)) == 0;
  return is_here ? name : nullptr;
}

bool is_with_query(const RangeVar* name, const Scope& scope) {
  if (name->schemaname != nullptr) return false;
  for (const WithClause* with : pg::each<WithClause>(scope.with_clauses)) {
    for (const CommonTableExpr* query : pg::each<CommonTableExpr>(with->ctes)) {
      if (strcmp(query->ctename, name->relname) == 0) return true;
    }
  }
  return false;
}

}  // namespace

Query* analyze_select(const Node* select, const char* text) {
  auto* raw = makeNode(RawStmt);
  raw->stmt = pg::copy(select);
  raw->stmt_location = -1;
  return parse_analyze_fixedparams(raw, text, nullptr, 0, nullptr);
}

std::optional<WindowSource> WindowSource::named_by(const Node* argument, const Scope& scope) {
  RangeVar* name = relation_name_in(argument);
  if (name == nullptr) return std::nullopt;
  if (is_with_query(name, scope)) return WindowSource(name, InvalidOid, scope);
  const Oid relation = RangeVarGetRelid(name, NoLock, true);
  if (!OidIsValid(relation)) return std::nullopt;
  return WindowSource(name, relation, scope);
}

bool WindowSource::may_have_events() const {
  return !OidIsValid(relation_) || get_rel_relkind(relation_) == RELKIND_VIEW ||
         catalog::is_stream(relation_);
}

// A WITH query is selected from within one level for each WITH clause around the window.
Query* WindowSource::select(Node* target) const {
  SelectStmt* select = make_select(list_make1(make_target(target, nullptr)), list_make1(name_));
  if (!OidIsValid(relation_)) {
    if (scope_.in_recursive_with) {
      plan::refuse("a window over a WITH query inside WITH RECURSIVE",
                   "Move the recursive query to a plain view, and leave RECURSIVE out.");
    }
    for (int i = list_length(scope_.with_clauses) - 1; i >= 0; --i) {
      select = make_select(list_make1(make_target(make_star(), nullptr)),
                           list_make1(make_subquery(select, makeAlias("source", NIL))));
      auto* with = list_nth_node(WithClause, scope_.with_clauses, i);
      if (with->ctes != NIL) select->withClause = with;
    }
  }
  return analyze_select(pg::as(select), scope_.errors->p_sourcetext);
}

Oid WindowSource::stream() const {
  Query* query = select(make_star());
  // This drops the WITH queries that the source does not use.
  pg::any_node(query, [](Node* node, Index) {
    if (IsA(node, Query) && plan::inputs_in(node) != NIL) plan::inline_ctes(pg::as<Query>(node));
    return false;
  });
  const List* streams = plan::streams_in(query);
  if (streams == NIL) streams = plan::inputs_in(query);
  return streams == NIL ? InvalidOid : linitial_oid(streams);
}

List* WindowSource::column_names() const {
  List* names = NIL;
  for (const TargetEntry* target : pg::each<TargetEntry>(select(make_star())->targetList)) {
    names = lappend(names, makeString(target->resname));
  }
  return names;
}

Oid WindowSource::type_of(Node* expression) const {
  // As the argument of a call, s.* would be one row and not a list of columns.
  auto* single = makeNode(CoalesceExpr);
  single->args = list_make1(expression);
  single->location = -1;
  return exprType(pg::as(linitial_node(TargetEntry, select(pg::as(single))->targetList)->expr));
}

Node* make_column_name(List* fields, int location) {
  auto* name = makeNode(ColumnRef);
  name->fields = fields;
  name->location = location;
  return pg::as(name);
}

ResTarget* make_target(Node* value, char* name) {
  auto* target = makeNode(ResTarget);
  target->val = value;
  target->name = name;
  target->location = -1;
  return target;
}

SelectStmt* make_select(List* targets, List* from) {
  auto* select = makeNode(SelectStmt);
  select->targetList = targets;
  select->fromClause = from;
  return select;
}

Node* make_subquery(SelectStmt* select, Alias* alias) {
  auto* subquery = makeNode(RangeSubselect);
  subquery->subquery = pg::as(select);
  subquery->alias = alias;
  return pg::as(subquery);
}

}  // namespace weir::ddl
