#include "ddl/collation.h"

#include <algorithm>

#include "catalog/internal_index.h"
#include "catalog/progress.h"
#include "catalog/transform.h"
#include "catalog/view.h"
#include "pg/compat_collation.h"
#include "pg/nodes.h"
#include "pg/rows.h"
#include "pg/synopsis/synopsis.h"
#include "pg/transaction.h"
#include "plan/preference_call.h"
#include "plan/window_call.h"
#include "stream/stop_query.h"

extern "C" {
#include "access/xact.h"
#include "optimizer/optimizer.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
}

namespace weir::ddl {
namespace {

constexpr int kErrorCode = ERRCODE_COLLATION_MISMATCH;

// Null if the dump has no progress.
const char* dumped_collation() {
  const Oid table = catalog::internal_relation("_sequencer");
  pg::OrderedScan scan(table, catalog::internal_index(table, "_sequencer_pkey"), {},
                       GetActiveSnapshot());
  const pg::RowView row = scan.next();
  const char* name =
      row.tuple == nullptr ? nullptr : row.string(get_attnum(table, "collation_name"));
  scan.end();
  return name;
}

// The text in a row or in jsonb has a collation that the expression does not show.
bool has_default_order(const Node* value) {
  const Oid type = getBaseType(exprType(value));
  const Oid element = type_is_array(type) ? get_element_type(type) : type;
  return exprCollation(value) == DEFAULT_COLLATION_OID || element == JSONBOID ||
         type_is_rowtype(element);
}

bool sorts_text(const List* clauses, List* targets) {
  return std::ranges::any_of(pg::each<SortGroupClause>(clauses), [&](SortGroupClause* clause) {
    return has_default_order(get_sortgroupclause_expr(clause, targets));
  });
}

bool is_inequality(Oid operation) {
  const std::string_view name = get_opname(operation);
  return name == "<" || name == "<=" || name == ">" || name == ">=";
}

// What a user's aggregate does with text is unknown.
bool compares_inputs(Oid aggregate, Oid collation, const List* arguments) {
  if (const pg::Synopsis* synopsis = pg::find_synopsis(aggregate)) {
    if (synopsis->feed != pg::SketchFeed::kOrderedValues) return false;
    const Node* key = pg::as(lsecond(arguments));
    return has_default_order(IsA(key, TargetEntry) ? pg::as(pg::as<TargetEntry>(key)->expr) : key);
  }
  const std::string_view name = get_func_name(aggregate);
  return collation == DEFAULT_COLLATION_OID &&
         (aggregate >= FirstNormalObjectId || name == "min" || name == "max");
}

bool orders_text(Oid view);

bool node_orders_text(Node* node, Index /*depth*/) {
  switch (nodeTag(node)) {
    case T_Query: {
      const auto* query = pg::as<Query>(node);
      return sorts_text(query->sortClause, query->targetList) ||
             std::ranges::any_of(pg::each<WindowClause>(query->windowClause),
                                 [&](const WindowClause* window) {
                                   return sorts_text(window->orderClause, query->targetList);
                                 });
    }
    case T_RangeTblEntry: {
      const auto* entry = pg::as<RangeTblEntry>(node);
      return entry->rtekind == RTE_RELATION && entry->inFromCl && entry->relkind == RELKIND_VIEW &&
             !catalog::is_continuous_view(entry->relid) && orders_text(entry->relid);
    }
    case T_Aggref: {
      const auto* call = pg::as<Aggref>(node);
      return compares_inputs(call->aggfnoid, call->inputcollid, call->args) ||
             sorts_text(call->aggorder, call->args) ||
             (call->aggfnoid != F_COUNT_ANY && sorts_text(call->aggdistinct, call->args));
    }
    case T_WindowFunc: {
      const auto* call = pg::as<WindowFunc>(node);
      return compares_inputs(call->winfnoid, call->inputcollid, call->args);
    }
    case T_OpExpr: {
      const auto* call = pg::as<OpExpr>(node);
      return call->inputcollid == DEFAULT_COLLATION_OID && is_inequality(call->opno);
    }
    case T_ScalarArrayOpExpr: {
      const auto* call = pg::as<ScalarArrayOpExpr>(node);
      return call->inputcollid == DEFAULT_COLLATION_OID && is_inequality(call->opno);
    }
    case T_RowCompareExpr:
      return list_member_oid(pg::as<RowCompareExpr>(node)->inputcollids, DEFAULT_COLLATION_OID);
    case T_FuncExpr:
      return plan::is_call_of(node, "preferring") &&
             std::ranges::any_of(
                 pg::each<Node>(plan::read_preference(pg::as<FuncExpr>(node)).scores),
                 has_default_order);
    case T_MinMaxExpr:
      return has_default_order(node);
    default:
      return false;
  }
}

bool orders_text(Oid view) {
  check_stack_depth();
  return pg::any_node(catalog::query_of_view(view), node_orders_text);
}

void pause(Oid query, const char* collation) {
  stream::stop_query(query);
  catalog::Status status = catalog::read_status(query);
  status.paused = true;
  status.error_code = pstrdup(unpack_sql_state(kErrorCode));
  status.error_message = psprintf("it was computed under the collation %s, not %s", collation,
                                  pg::database_collation());
  catalog::write_status(query, status);
  ereport(
      WARNING, errcode(kErrorCode),
      errmsg("%s %s is paused, because %s", catalog::noun_for(query),
             catalog::qualified_name(query), status.error_message),
      errhint("%s it, and then RESUME it. RESUME alone keeps what it has computed.",
              catalog::is_transform(query) ? "To discard its state and its unread events, TRUNCATE"
                                           : "Repeat its CREATE with OR REPLACE to rebuild"));
}

}  // namespace

void pause_queries_of_other_collation() {
  const char* collation = dumped_collation();
  if (collation == nullptr || strcmp(collation, pg::database_collation()) == 0) return;
  const List* queries = catalog::all_continuous_views();
  for (int i = 0; i < list_length(queries); ++i) {
    const Oid query = list_nth_oid(queries, i);
    const bool has_tables = list_length(catalog::storage_of(query)) > 1;
    if (has_tables && orders_text(catalog::definition_of(query))) pause(query, collation);
  }
  catalog::write_tick(catalog::read_tick());
  CommandCounterIncrement();
}

bool is_of_other_collation(Oid query) {
  const catalog::Status status =
      pg::with_latest_snapshot([&] { return catalog::read_status(query); });
  return status.paused && status.error_code != nullptr &&
         strcmp(status.error_code, unpack_sql_state(kErrorCode)) == 0;
}

}  // namespace weir::ddl
