#include "runtime/cluster/state_request.h"

#include "catalog/schema.h"
#include "catalog/view.h"
#include "pg/compat_permissions.h"
#include "pg/identity.h"
#include "plan/layout_sql.h"
#include "plan/merging.h"
#include "plan/window_call.h"
#include "runtime/cluster/request.h"
#include "runtime/functions/combine_source.h"

extern "C" {
#include "catalog/pg_type.h"
#include "lib/stringinfo.h"
#include "nodes/makefuncs.h"
#include "parser/analyze.h"
#include "parser/parser.h"
#include "utils/builtins.h"
}

namespace weir::runtime {
namespace {

// A plan may be run again after a REVOKE, so the check is in it too.
const char* stored_sql(const plan::Merging& merging, Oid view) {
  StringInfo sql = makeStringInfo();
  for (int i = 0; i < merging.columns.size(); ++i) {
    const pg::ValueType& type = merging.columns[i].type;
    appendStringInfo(sql, "%s r.%s::%s", i == 0 ? "SELECT" : ",",
                     quote_identifier(merging.table->columns[merging.sources[i]].name),
                     plan::type_name(type.type, type.typmod));
  }
  return psprintf("%s %s", sql->data,
                  plan::stored_rows_sql(*merging.table, catalog::view_options(view).storage,
                                        psprintf("weir_data._may_merge('%u')", view)));
}

Query* states_query(Oid view) {
  const plan::Merging merging = plan::merging_of(view);
  const pg::SavedIdentity saved = pg::become_superuser();
  const char* sql = stored_sql(merging, view);
  auto* statement = pg::as<RawStmt>(linitial(raw_parser(sql, RAW_PARSE_DEFAULT)));
  Query* query = parse_analyze_fixedparams(statement, sql, nullptr, 0, nullptr);
  pg::restore(saved);
  pg::any_node(query, [](Node* node, Index) {
    if (!IsA(node, Query)) return false;
    for (auto* permission : pg::each<pg::Permission>(pg::permissions_of(pg::as<Query>(node))))
      permission->requiredPerms = 0;
    return false;
  });

  const int calls = merging.grouping == nullptr ? 0 : merging.grouping->aggregates.size();
  for (int number = 0; TargetEntry * part : pg::each<TargetEntry>(query->targetList).last(calls)) {
    part->expr = pg::as<Expr>(makeFuncExpr(catalog::internal_function("_export"), BYTEAOID,
                                           list_make2(make_call({view, number++}), part->expr),
                                           InvalidOid, InvalidOid, COERCE_EXPLICIT_CALL));
  }
  return query;
}

bool has_columns(const RangeTblFunction* call, const Query* query) {
  if (list_length(call->funccoltypes) != list_length(query->targetList)) return false;
  for (int i = 0; const TargetEntry* target : pg::each<TargetEntry>(query->targetList)) {
    if (list_nth_oid(call->funccoltypes, i) != exprType(pg::as(target->expr)) ||
        list_nth_oid(call->funccolcollations, i++) != exprCollation(pg::as(target->expr))) {
      return false;
    }
  }
  return true;
}

void expand(RangeTblEntry* entry) {
  const auto* call = pg::as<RangeTblFunction>(linitial(entry->functions));
  if (!plan::is_call_of(call->funcexpr, "_answer")) return;
  const std::span arguments = pg::each<Expr>(pg::as<FuncExpr>(call->funcexpr)->args);
  const char* text = plan::text_constant(arguments[0]);
  const char* node = plan::text_constant(arguments[1]);
  if (text == nullptr || node == nullptr) return;
  const Request request = Request::parse(text, node);
  if (request.kind != Request::Kind::kStates) return;
  Query* query = states_query(open_requested_view(request));
  if (!has_columns(call, query)) refuse_columns(request);
  entry->rtekind = RTE_SUBQUERY;
  entry->subquery = query;
  entry->functions = NIL;
}

}  // namespace

void expand_state_requests(Query* query) {
  for (RangeTblEntry* entry : pg::each<RangeTblEntry>(query->rtable)) {
    if (entry->rtekind == RTE_FUNCTION && list_length(entry->functions) == 1 &&
        !entry->funcordinality) {
      expand(entry);
    }
  }
}

}  // namespace weir::runtime
