#include "runtime/functions/combine_rewrite.h"

#include <algorithm>

#include "catalog/schema.h"
#include "catalog/stream.h"
#include "pg/nodes.h"
#include "plan/grouping.h"
#include "runtime/functions/combine_source.h"
#include "runtime/functions/combiner.h"

extern "C" {
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "rewrite/rewriteManip.h"
}

namespace weir::runtime {
namespace {

bool is_combine_call(const Node* node) {
  if (IsA(node, Aggref)) return pg::is_combine(pg::as<Aggref>(node));
  if (!IsA(node, WindowFunc)) return false;
  Aggref plain{};
  plain.aggfnoid = pg::as<WindowFunc>(node)->winfnoid;
  return pg::is_combine(&plain);
}

bool is_stream_entry(const Node* node, Index /*depth*/) {
  const auto* entry = pg::as<RangeTblEntry>(node);
  return IsA(node, RangeTblEntry) && entry->rtekind == RTE_RELATION &&
         catalog::is_stream(entry->relid);
}

bool is_cte_entry(const Node* node, Index /*depth*/) {
  return IsA(node, RangeTblEntry) && pg::as<RangeTblEntry>(node)->rtekind == RTE_CTE;
}

// Whether a query's rows may come from a stream.
bool may_read_stream(const QueryScope& scope) {
  const auto from_has = [&](auto test) {
    return std::ranges::any_of(
        pg::each<RangeTblEntry>(scope.query->rtable), [&](const auto* entry) {
          return pg::any_node(entry, test) || pg::any_node(entry->subquery, test);
        });
  };
  if (from_has(is_stream_entry)) return true;
  if (!from_has(is_cte_entry)) return false;
  for (const QueryScope* each = &scope; each != nullptr; each = each->outer) {
    if (pg::any_node(each->query->cteList, is_stream_entry)) return true;
  }
  return false;
}

Expr* finished(const CombineSource& source, void* gathered, const Node* original) {
  const Oid type = exprType(original);
  const Oid collation = exprCollation(original);
  List* arguments = list_make3(source.call, gathered, makeNullConst(type, -1, collation));
  return pg::as<Expr>(makeFuncExpr(catalog::internal_function("_combined"), type, arguments,
                                   collation, InvalidOid, COERCE_EXPLICIT_CALL));
}

Expr* rewrite_aggregate(const Aggref* original, const QueryScope& scope) {
  if (original->aggdistinct != NIL) {
    refuse_combine("DISTINCT values", "Put DISTINCT in the continuous view's own aggregate.");
  }
  // The call may be written in a subquery of the query that it belongs to.
  const auto depth = static_cast<int>(original->agglevelsup);
  Expr* argument = pg::copy(pg::each<TargetEntry>(original->args)[0]->expr);
  IncrementVarSublevelsUp(pg::as(argument), -depth, depth);
  const CombineSource source = find_combine_source(argument, scope, false);
  IncrementVarSublevelsUp(pg::as(source.parts), depth, 0);

  Aggref* gather = pg::make(*original);
  gather->aggfnoid = catalog::internal_function("_gather");
  gather->aggtype = BYTEAOID;
  gather->aggcollid = gather->inputcollid = InvalidOid;
  gather->aggargtypes = list_make2_oid(source.call->consttype, BYTEAOID);
  gather->args = list_make2(makeTargetEntry(pg::as<Expr>(source.call), 1, nullptr, false),
                            makeTargetEntry(source.parts, 2, nullptr, false));
  for (const TargetEntry* target : pg::each<TargetEntry>(original->args)) {
    if (target->ressortgroupref == 0) continue;
    TargetEntry* key = pg::make(*target);
    key->resno = static_cast<AttrNumber>(list_length(gather->args) + 1);
    key->resjunk = true;
    gather->args = lappend(gather->args, key);
  }
  return finished(source, gather, pg::as(original));
}

Expr* rewrite_window(const WindowFunc* original, const QueryScope& scope) {
  const CombineSource source =
      find_combine_source(pg::each<Expr>(original->args)[0], scope, plan::is_grouped(scope.query));
  WindowFunc* gather = pg::make(*original);
  gather->winfnoid = catalog::internal_function("_gather");
  gather->wintype = BYTEAOID;
  gather->wincollid = gather->inputcollid = InvalidOid;
  gather->args = list_make2(source.call, source.parts);
  return finished(source, gather, pg::as(original));
}

// Rewrites a query's own calls of one kind. Finding a source changes the tree in place, so all are
// found before any of it is copied.
void rewrite_calls(const QueryScope& scope, NodeTag kind) {
  struct Change {
    const Node* call;
    Expr* replacement;
  };
  pg::Array<Change> changes;
  Query* query = scope.query;
  pg::any_node(list_make2(query->targetList, query->havingQual), [&](Node* node, Index depth) {
    if (nodeTag(node) != kind || !is_combine_call(node)) return false;
    if (kind == T_Aggref && pg::as<Aggref>(node)->agglevelsup == depth) {
      changes.push_back({node, rewrite_aggregate(pg::as<Aggref>(node), scope)});
    } else if (kind == T_WindowFunc && depth == 0) {
      changes.push_back({node, rewrite_window(pg::as<WindowFunc>(node), scope)});
    }
    return false;
  });
  if (changes.empty()) return;
  const auto replacement = [&](const Node* node, Index /*depth*/) {
    const Change* change = std::ranges::find(changes, node, &Change::call);
    return change == changes.end() ? nullptr : change->replacement;
  };
  query->targetList = pg::replace_nodes(query->targetList, replacement);
  query->havingQual = pg::replace_nodes(query->havingQual, replacement);
}

// Inner queries come first, so that their results can be combined again.
struct Rewriter {
  const QueryScope* scope = nullptr;

  bool operator()(Node* node) {
    if (node == nullptr) return false;
    if (!IsA(node, Query)) return pg::walk_children(node, *this);
    const QueryScope own{pg::as<Query>(node), scope};
    Rewriter inner{&own};
    inner(pg::as(own.query->cteList));
    pg::walk_children(node, inner, QTW_IGNORE_CTE_SUBQUERIES);
    if (may_read_stream(own)) return false;
    rewrite_calls(own, T_Aggref);
    rewrite_calls(own, T_WindowFunc);
    return false;
  }
};

}  // namespace

void rewrite_combine_calls(Query* query) {
  if (pg::any_node(query, [](const Node* node, Index) { return is_combine_call(node); }))
    Rewriter()(pg::as(query));
}

}  // namespace weir::runtime
