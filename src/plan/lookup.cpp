#include "plan/lookup.h"

#include <algorithm>

#include "catalog/options.h"
#include "pg/compat.h"
#include "pg/compat_query.h"
#include "pg/expression_compiler.h"
#include "pg/identity.h"
#include "pg/nodes.h"
#include "plan/conditions.h"
#include "plan/level.h"
#include "plan/query_parts.h"

extern "C" {
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "optimizer/cost.h"
#include "parser/parse_oper.h"
#include "parser/parse_relation.h"
#include "rewrite/rewriteHandler.h"
#include "tcop/tcopprot.h"
#include "utils/lsyscache.h"
}

namespace weir::plan {
namespace {

bool uses_event(const void* tree) {
  return pg::any_node(tree, [](Node* node, Index) { return pg::referenced_column(node) >= 0; });
}

bool uses_item(Node* expression) { return contain_vars_of_level(expression, 0); }

// Whether the condition equates something of the event with something of the item.
std::optional<Lookup::Key> as_hash_key(Node* condition) {
  const std::optional<pg::KeyType> type = key_type_of(condition);
  if (!type) return std::nullopt;
  Node* event = get_leftop(condition);
  Node* item = get_rightop(condition);
  if (uses_item(event)) std::swap(event, item);
  if (uses_item(event) || uses_event(item)) return std::nullopt;
  return Lookup::Key{pg::as<Expr>(event), pg::as<Expr>(item), *type};
}

// The system catalogs are written under locks that are let go before the commit.
bool changes_unseen(const RangeTblEntry* entry) {
  return entry->rtekind == RTE_RELATION &&
         (entry->relkind == RELKIND_FOREIGN_TABLE || entry->relkind == RELKIND_SEQUENCE ||
          entry->relid < FirstNormalObjectId);
}

Query* select_where(const Query* from, const List* conditions) {
  Query* query = pg::copy(from);
  if (conditions != NIL) query->jointree->quals = pg::as(make_ands_explicit(pg::copy(conditions)));
  return query;
}

// Adds the batch to a query's FROM, and its place as the first target. The query's references to
// columns become Vars of the batch.
BatchQuery over_batch(const Plan& plan, Query* query, const List* targets) {
  const int index = list_length(query->rtable) + 1;
  add_target(query, pg::as<Expr>(makeVar(index, 1, INT4OID, -1, InvalidOid, 0)));
  for (Expr* target : pg::each<Expr>(targets)) add_target(query, target);

  BatchQuery result;
  result.is_volatile = contain_volatile_functions(pg::as(query));
  result.query = pg::replace_nodes(query, [&](Node* node, Index depth) -> Var* {
    const int column = pg::referenced_column(node);
    if (column < 0) return nullptr;
    const auto place = std::ranges::find(result.columns, column) - result.columns.begin();
    if (place == result.columns.size()) result.columns.push_back(column);
    const pg::ValueType& type = plan.columns[column];
    return makeVar(index, static_cast<AttrNumber>(place + 2), type.type, type.typmod,
                   type.collation, depth - 1);
  });

  auto* entry = makeNode(RangeTblEntry);
  entry->rtekind = RTE_NAMEDTUPLESTORE;
  entry->enrname = pstrdup(kBatchRelation);
  entry->eref = makeAlias(kBatchRelation, NIL);
  entry->inFromCl = true;
  result.batch_descriptor = CreateTemplateTupleDesc(result.columns.size() + 1);
  for (int i = 0; i <= result.columns.size(); ++i) {
    const pg::ValueType type =
        i == 0 ? pg::value_type(INT4OID) : plan.columns[result.columns[i - 1]];
    char* name = psprintf("column%d", i);
    const auto number = static_cast<AttrNumber>(i + 1);
    TupleDescInitEntry(result.batch_descriptor, number, name, type.type, type.typmod, 0);
    TupleDescInitEntryCollation(result.batch_descriptor, number, type.collation);
    entry->eref->colnames = lappend(entry->eref->colnames, makeString(name));
    entry->coltypes = lappend_oid(entry->coltypes, type.type);
    entry->coltypmods = lappend_int(entry->coltypmods, type.typmod);
    entry->colcollations = lappend_oid(entry->colcollations, type.collation);
  }
  auto* reference = makeNode(RangeTblRef);
  reference->rtindex = index;
  result.query->rtable = lappend(result.query->rtable, entry);
  result.query->jointree->fromlist = lcons(reference, result.query->jointree->fromlist);
  return result;
}

// Nested loops over the batch keep its order. The server cannot know that it has one, and its sort
// would hold all matches, and might shuffle those of one event.
void skip_needless_sort(PlannedStmt& statement) {
  const ::Plan* sort = statement.planTree;
  if (!IsA(sort, Sort) || sort->initPlan != NIL) return;
  const ::Plan* outer = sort->lefttree;
  while (IsA(outer, NestLoop)) outer = outer->lefttree;
  if (IsA(outer, NamedTuplestoreScan)) statement.planTree = sort->lefttree;
}

}  // namespace

Query* select_from(const Query* query, Node* item) {
  auto* select = makeNode(Query);
  select->commandType = CMD_SELECT;
  select->canSetTag = true;
  select->jointree = makeFromExpr(item == nullptr ? NIL : list_make1(pg::copy(item)), nullptr);
  if (item == nullptr) return select;
  pg::copy_permissions(query, select);
  const Bitmapset* relations = pg::relations_in(item);
  for (const RangeTblEntry* entry : pg::each<RangeTblEntry>(query->rtable)) {
    const bool used = bms_is_member(list_length(select->rtable) + 1, relations);
    select->rtable = lappend(select->rtable, used ? pg::copy(entry) : unused_entry());
  }
  return select;
}

Query* select_from_subquery(Query* subquery, const char* name, bool is_lateral) {
  Query* holder = select_from(nullptr, nullptr);
  const ParseNamespaceItem* item = addRangeTableEntryForSubquery(
      make_parsestate(nullptr), subquery, makeAlias(name, NIL), is_lateral, true);
  holder->rtable = list_make1(item->p_rte);
  auto* reference = makeNode(RangeTblRef);
  reference->rtindex = 1;
  return select_from(holder, pg::as(reference));
}

Expr* lookup_column(Plan& plan, Lookup& lookup, Expr* expression) {
  for (const Lookup::Output& known : lookup.outputs) {
    if (equal(known.expression, expression)) {
      return pg::make_column_reference(known.column, plan.columns[known.column]);
    }
  }
  Expr* column = add_column(plan, pg::value_type_of(expression));
  lookup.outputs.push_back({expression, pg::referenced_column(column)});
  return column;
}

void choose_hash_keys(Plan& plan, Lookup& lookup) {
  if (uses_event(lookup.from) || contain_volatile_functions(pg::as(lookup.from)) ||
      contain_volatile_functions(pg::as(lookup.conditions))) {
    return;
  }
  List* residual = NIL;
  for (Node* condition : pg::each<Node>(lookup.conditions)) {
    if (!uses_event(condition)) {
      lookup.item_conditions = lappend(lookup.item_conditions, condition);
    } else if (const std::optional<Lookup::Key> key = as_hash_key(condition)) {
      lookup.keys.push_back(*key);
    } else {
      residual = lappend(residual, condition);
    }
  }
  if (lookup.keys.empty() || residual == NIL) return;
  lookup.residual =
      pg::replace_nodes(make_ands_explicit(residual), [&](Node* node, Index depth) -> Expr* {
        if (!IsA(node, Var) || pg::as<Var>(node)->varlevelsup != depth) return nullptr;
        Var* var = pg::copy(pg::as<Var>(node));
        var->varlevelsup = 0;
        return lookup_column(plan, lookup, pg::as<Expr>(var));
      });
}

Query* load_query(const Lookup& lookup) {
  Query* query = select_where(lookup.from, lookup.item_conditions);
  for (const Lookup::Key& key : lookup.keys) add_target(query, key.of_item);
  for (const Lookup::Output& output : lookup.outputs) add_target(query, output.expression);
  return query;
}

BatchQuery probe_query(const Plan& plan, const Lookup& lookup) {
  List* targets = NIL;
  for (const Lookup::Output& output : lookup.outputs) targets = lappend(targets, output.expression);
  const BatchQuery result = over_batch(plan, select_where(lookup.from, lookup.conditions), targets);
  auto* order = makeNode(SortGroupClause);
  order->tleSortGroupRef =
      pg::as<TargetEntry>(linitial(result.query->targetList))->ressortgroupref = 1;
  get_sort_group_operators(INT4OID, true, true, false, &order->sortop, &order->eqop, nullptr,
                           &order->hashable);
  result.query->sortClause = list_make1(order);
  return result;
}

BatchQuery filter_query(const Plan& plan, Expr* condition) {
  return over_batch(plan, select_where(select_from(nullptr, nullptr), list_make1(condition)), NIL);
}

BatchQuery value_query(const Plan& plan, Expr* expression) {
  return over_batch(plan, select_from(nullptr, nullptr), list_make1(expression));
}

Query* rewritten(const Query* query, double events) {
  Query* select = pg::copy(query);
  pg::any_node(select, [&](Node* node, Index) {
    // Translation moves subqueries between levels.
    if (IsA(node, Query)) pg::as<Query>(node)->hasSubLinks = true;
    if (IsA(node, RangeTblEntry) && pg::as<RangeTblEntry>(node)->rtekind == RTE_NAMEDTUPLESTORE) {
      pg::as<RangeTblEntry>(node)->enrtuples = events;
    }
    return false;
  });
  pg::to_server_form(select);
  AcquireRewriteLocks(select, true, false);
  return pg::as<Query>(linitial(QueryRewrite(select)));
}

PlannedSelect plan_select(const Query* query, double events) {
  Query* select = rewritten(query, events);
  const bool is_mutable =
      contain_mutable_functions(pg::as(select)) ||
      pg::any_node(select, [](Node* node, Index) { return IsA(node, TableSampleClause); });

  // The plan runs once a batch, so compiling it never pays, and the pages it probes stay cached.
  List* settings = catalog::with_option(NIL, "jit", "off");
  settings = catalog::with_option(settings, "random_page_cost",
                                  psprintf("%g", std::min(random_page_cost, seq_page_cost)));
  const pg::SavedIdentity saved = pg::become(GetUserId(), settings);
  PlannedStmt* plan = pg_plan_query(select, "", 0, nullptr);
  pg::restore(saved);
  skip_needless_sort(*plan);
  return {plan,
          is_mutable || std::ranges::any_of(pg::each<RangeTblEntry>(plan->rtable), changes_unseen)};
}

}  // namespace weir::plan
