#include "ddl/changes_syntax.h"

#include <array>

#include "catalog/change_log.h"
#include "catalog/frame.h"
#include "catalog/schema.h"
#include "ddl/window_columns.h"
#include "pg/nodes.h"

extern "C" {
#include "catalog/namespace.h"
#include "nodes/makefuncs.h"
#include "utils/lsyscache.h"
}

namespace weir::ddl {
namespace {

constexpr std::array kOwnColumns{catalog::kDiffName};
constexpr WindowForm kForm{"changes", false, {}, kOwnColumns};

List* stored_name() {
  return list_make2(makeString(pstrdup("weir")), makeString(pstrdup("changes")));
}

// The stored form is not meant.
bool is_named_changes(const FuncCall* call) {
  if (list_length(call->funcname) == 1)
    return strcmp(strVal(linitial(call->funcname)), "changes") == 0;
  return call->args != NIL && equal(call->funcname, stored_name());
}

bool has_users_namesake(const FuncCall* call) {
  FuncCandidateList each =
      FuncnameGetCandidates(call->funcname, -1, NIL, false, false, false, true);
  while (each != nullptr && get_func_namespace(each->oid) == get_namespace_oid("weir", false))
    each = each->next;
  return each != nullptr;
}

bool is_plain_call(const FuncCall* call) {
  return list_length(call->args) == 1 && call->agg_order == NIL && call->agg_filter == nullptr &&
         call->over == nullptr && !call->agg_distinct && !call->func_variadic;
}

[[noreturn]] void refuse_argument(const FuncCall* call, const Scope& scope) {
  constexpr const char* kUsage = "Write changes(x), where x is a table or a continuous view.";
  const Node* argument = is_plain_call(call) ? pg::as(linitial(call->args)) : pg::as(call);
  const int location = exprLocation(argument);
  if (IsA(argument, ColumnRef) && !WindowSource::named_by(argument, scope)) {
    ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
            errmsg("relation \"%s\" does not exist",
                   NameListToString(pg::as<ColumnRef>(argument)->fields)),
            errhint("%s", kUsage), parser_errposition(scope.errors, location));
  }
  ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
          errmsg("the argument of changes() must be the name of a relation"), errhint("%s", kUsage),
          parser_errposition(scope.errors, location));
}

}  // namespace

RangeSubselect* changes_subquery(const Node* node, Alias* alias, const Scope& scope) {
  const auto* call = pg::as<FuncCall>(node);
  if (node == nullptr || !IsA(node, FuncCall) || !is_named_changes(call)) return nullptr;
  std::optional<WindowSource> source =
      WindowSource::named_by(is_plain_call(call) ? pg::as(linitial(call->args)) : nullptr, scope);
  // With no column in scope, a relation's name could not be a function's argument.
  if (has_users_namesake(call) && (!source || scope.has_columns)) return nullptr;
  if (!source || !source->is_relation()) refuse_argument(call, scope);
  if (const Oid shared =
          catalog::shared_view_behind(RangeVarGetRelid(source->name(), NoLock, true));
      OidIsValid(shared)) {
    if (alias == nullptr) alias = makeAlias(source->name()->relname, NIL);
    List* name =
        list_make2(makeString(pstrdup(catalog::kFrameSchema)), makeString(get_rel_name(shared)));
    const auto behind = WindowSource::named_by(make_column_name(name, -1), scope);
    if (behind) source.emplace(*behind);
  }
  FuncCall* stored = makeFuncCall(stored_name(), NIL, COERCE_EXPLICIT_CALL, call->location);
  return pg::as<RangeSubselect>(make_window(kForm, *source, stored, alias));
}

// The server would also take changes(x) for a cast, or for x.changes.
bool can_only_be_changes(const FuncCall* call) {
  if (!is_named_changes(call) || !is_plain_call(call) || !OidIsValid(catalog::internal_schema()) ||
      has_users_namesake(call) || OidIsValid(TypenameGetTypid("changes"))) {
    return false;
  }
  const std::optional<WindowSource> source =
      WindowSource::named_by(pg::as(linitial(call->args)), {});
  return source &&
         get_attnum(RangeVarGetRelid(source->name(), NoLock, true), "changes") == InvalidAttrNumber;
}

WithClause* as_with_query(const RangeSubselect* subquery) {
  auto* query = makeNode(CommonTableExpr);
  query->ctename = subquery->alias->aliasname;
  query->ctequery = subquery->subquery;
  query->location = -1;
  auto* with = makeNode(WithClause);
  with->ctes = list_make1(query);
  with->location = -1;
  return with;
}

}  // namespace weir::ddl
