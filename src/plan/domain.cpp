#include "plan/domain.h"

#include <algorithm>
#include <string_view>

#include "pg/compat.h"
#include "plan/conditions.h"
#include "plan/level.h"
#include "plan/lookup.h"
#include "plan/partitioning.h"
#include "plan/query_parts.h"
#include "plan/sources.h"

extern "C" {
#include "catalog/pg_type_d.h"
#include "nodes/makefuncs.h"
#include "parser/parsetree.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"
}

namespace weir::plan {
namespace {

constexpr const char* kDomainName = "weir$domain";

[[noreturn]] void refuse_correlated(const char* where) {
  refuse(psprintf("a reference to the outer query %s, in a subquery over a stream,", where),
         "Make the subquery independent of the outer query, and join the two.");
}

// The domain may hold more than is needed, so a condition that could come out otherwise the second
// time is left out.
Node* steady_conditions(const Query* query, Node* quals, const Bitmapset* relations) {
  List* kept = NIL;
  for (Node* condition :
       pg::each<Node>(conjuncts_of(pg::in_base_columns(pg::as<Query>(query), quals)))) {
    if (!may_vary(condition) && bms_is_subset(relations_used_by(condition), relations))
      kept = lappend(kept, condition);
  }
  return kept == NIL ? nullptr : pg::as(make_ands_explicit(kept));
}

// What there is of a FROM item so far, or null.
Node* part_of(Node* item, const OuterRows& outer) {
  check_stack_depth();
  if (IsA(item, RangeTblRef))
    return bms_is_member(pg::as<RangeTblRef>(item)->rtindex, outer.relations) ? item : nullptr;
  if (IsA(item, JoinExpr)) {
    JoinExpr* join = pg::copy(pg::as<JoinExpr>(item));
    join->larg = part_of(join->larg, outer);
    join->rarg = part_of(join->rarg, outer);
    if (join->larg == nullptr) return join->rarg;
    if (join->rarg == nullptr) return join->larg;
    if (join->jointype == JOIN_INNER)
      join->quals = steady_conditions(outer.query, join->quals, outer.relations);
    return pg::as(join);
  }
  List* parts = NIL;
  for (Node* each : pg::each<Node>(pg::as<FromExpr>(item)->fromlist)) {
    if (Node* part = part_of(each, outer)) parts = lappend(parts, part);
  }
  if (parts == NIL) return nullptr;
  Node* quals = steady_conditions(outer.query, pg::as<FromExpr>(item)->quals, outer.relations);
  return pg::as(makeFromExpr(parts, quals));
}

bool is_word(const Expr* value) {
  const Oid type = exprType(pg::as(value));
  return type < FirstGenbkiObjectId && get_typbyval(type);
}

// Values that are never null, and are equal only for the same value: 1.0 is not 1.00.
List* keys_of(Expr* value) {
  const Oid type = exprType(pg::as(value));
  const Const* filler =
      is_word(value) ? makeConst(type, -1, InvalidOid, get_typlen(type), 0, false, true) : nullptr;
  Expr* key = filler != nullptr ? value : as_text(value);
  return list_make2(test_null(value), coalesce(key, filler != nullptr ? pg::as<Expr>(filler)
                                                                      : as_text(truth(false))));
}

class Binder {
 public:
  explicit Binder(const OuterRows& outer) : outer_(outer) {}

  Query* bind_select(Query* query) {
    const int index = list_length(query->rtable) + 1;
    const bool is_used_in_from =
        is_correlated(select_from(query, pg::as(makeFromExpr(query->jointree->fromlist, nullptr))));
    if (is_used_in_from && has_window(query)) refuse_correlated("below a window");
    if (is_total(query)) {
      // These are computed outside, where there is an outer row even if there is no group.
      const auto in_calls = [&](Node* node, Index depth) {
        const bool is_own = IsA(node, Aggref) && pg::as<Aggref>(node)->agglevelsup == depth;
        return is_own ? bound(node, index, depth + 1) : nullptr;
      };
      List* targets = pg::replace_nodes(query->targetList, in_calls);
      Node* having = pg::replace_nodes(query->havingQual, in_calls);
      query->targetList = NIL;
      query->havingQual = nullptr;
      query = pg::as<Query>(bound(query, index, 0));
      query->targetList = targets;
      query->havingQual = having;
    } else {
      query = pg::as<Query>(bound(query, index, 0));
    }
    query->rtable = lappend(query->rtable, domain());
    if (is_used_in_from) {
      put_first(query, reference_to_entry(index));
    } else {
      query->jointree->fromlist = lappend(query->jointree->fromlist, reference_to_entry(index));
    }
    List* theirs = keys(0, 1);
    for (int i = 0; Expr * ours : pg::each<Expr>(keys(index, 0)))
      add_condition(query, equality(ours, pg::each<Expr>(theirs)[i++]));
    return query;
  }

  // Each operand gets a domain of its own, and the keys as further columns.
  Decorrelated bind_set_operation(Query* query, int index) {
    if (has_limit(query)) refuse_correlated("in a set operation with a LIMIT");
    query->sortClause = NIL;
    List* operands = NIL;
    for (RangeTblEntry* entry : pg::each<RangeTblEntry>(query->rtable)) {
      if (entry->rtekind != RTE_SUBQUERY) continue;
      if (!has_input(entry->subquery) && !is_fixed(entry->subquery))
        refuse_correlated("in a set operation with a table");
      Query* operand = select_over(select_from(nullptr, nullptr));
      Query* inner = pg::as<Query>(bound(entry->subquery, 2, 1));
      operand->rtable = list_make1(subquery_entry(inner));
      for (TargetEntry* target : pg::each<TargetEntry>(inner->targetList)) {
        if (!target->resjunk) add_target(operand, pg::as<Expr>(makeVarFromTargetEntry(1, target)));
      }
      entry->subquery = operand;
      operands = lappend(operands, operand);
    }
    for (Query* operand : pg::each<Query>(operands)) {
      operand->rtable = lappend(operand->rtable, domain());
      put_first(operand, reference_to_entry(2));
      for (Expr* key : pg::each<Expr>(keys(2, 0))) add_target(operand, key);
    }
    const int width = list_length(query->targetList);
    List* theirs = keys(0, 0);
    for (Expr* key : pg::each<Expr>(theirs)) add_column_to(query, key);

    Decorrelated result{select_over(query), index};
    for (TargetEntry* target : pg::each<TargetEntry>(result.query->targetList)) {
      Expr* column = pg::as<Expr>(makeVarFromTargetEntry(index, target));
      if (target->resno <= width) {
        result.values = lappend(result.values, column);
      } else {
        result.conditions = lappend(
            result.conditions, equality(column, pg::each<Expr>(theirs)[target->resno - width - 1]));
      }
    }
    return result;
  }

 private:
  // Makes the references to the outer level, which is `above` Queries outside the tree, into ones
  // to the domain, which is one level nearer.
  Node* bound(const void* tree, int index, Index above) {
    return pg::replace_nodes(pg::as(tree), [&](Node* node, Index depth) -> Var* {
      if (!IsA(node, Var) || pg::as<Var>(node)->varlevelsup != depth + above) return nullptr;
      Var* var = pg::copy(pg::as<Var>(node));
      var->varlevelsup = 0;
      const auto known = pg::each<Var>(values_);
      const auto place =
          std::ranges::find_if(known, [&](const Var* each) { return equal(each, var); }) -
          known.begin();
      if (place == list_length(values_)) values_ = lappend(values_, var);
      return makeVar(index, static_cast<AttrNumber>(place + 1), var->vartype, var->vartypmod,
                     var->varcollid, depth + above - 1);
    });
  }

  // Of the domain at this index, or if that is 0 of the outer row.
  [[nodiscard]] List* keys(int index, Index levels_up) const {
    List* all = NIL;
    for (AttrNumber number = 1; const Var* value : pg::each<Var>(values_)) {
      Var* var = index == 0 ? pg::copy(value)
                            : makeVar(index, number++, value->vartype, value->vartypmod,
                                      value->varcollid, 0);
      var->varlevelsup = levels_up;
      all = list_concat(all, keys_of(pg::as<Expr>(var)));
    }
    return all;
  }

  [[nodiscard]] RangeTblEntry* domain() const {
    Node* from = part_of(pg::as(outer_.query->jointree), outer_);
    if (from == nullptr || !bms_is_subset(relations_used_by(values_), pg::relations_in(from)))
      refuse_correlated("that takes the value of another subquery");
    Query* query = select_from(outer_.query, from);
    query->jointree = pg::each<FromExpr>(query->jointree->fromlist)[0];
    if (contain_volatile_functions(pg::as(query))) {
      refuse("a volatile function below a subquery that is correlated other than by equality",
             "The outer rows are computed twice. Fill a stream with them, and read that.");
    }
    for (Expr* value : pg::each<Expr>(values_)) add_target(query, value);
    for (Expr* value : pg::each<Expr>(values_)) {
      if (!is_word(value)) add_target(query, as_text(value));
    }
    // A value without an equality goes with its text.
    for (TargetEntry* target : pg::each<TargetEntry>(query->targetList)) {
      if (OidIsValid(lookup_type_cache(exprType(pg::as(target->expr)), TYPECACHE_EQ_OPR)->eq_opr))
        query->groupClause = lappend(query->groupClause, clause_for(query, target));
    }
    RangeTblEntry* entry = subquery_entry(query);
    entry->eref->aliasname = pstrdup(kDomainName);
    return entry;
  }

  // As deep in the first item as it can go, so that the conditions of its joins can refer to it.
  static void put_first(Query* query, Node* domain) {
    for (RangeTblEntry* entry : pg::each<RangeTblEntry>(query->rtable))
      entry->lateral = entry->rtekind != RTE_RELATION && entry->rtekind != RTE_JOIN;
    List*& items = query->jointree->fromlist;
    Node** first = items == NIL ? nullptr : pg::each<Node>(items).data();
    const auto keeps_left = [](const Node* item) {
      return IsA(item, JoinExpr) && (pg::as<JoinExpr>(item)->jointype == JOIN_INNER ||
                                     pg::as<JoinExpr>(item)->jointype == JOIN_LEFT);
    };
    if (first == nullptr || !keeps_left(*first)) {
      items = lcons(domain, items);
      return;
    }
    while (keeps_left(*first)) first = &pg::as<JoinExpr>(*first)->larg;
    *first = pg::as(makeFromExpr(list_make2(domain, *first), nullptr));
  }

  static void add_column_to(Query* query, Expr* like) {
    const Node* value = pg::as(like);
    pg::any_node(query->setOperations, [&](Node* node, Index) {
      auto* operation = pg::as<SetOperationStmt>(node);
      if (!IsA(node, SetOperationStmt)) return false;
      operation->colTypes = lappend_oid(operation->colTypes, exprType(value));
      operation->colTypmods = lappend_int(operation->colTypmods, -1);
      operation->colCollations = lappend_oid(operation->colCollations, exprCollation(value));
      if (operation->op != SETOP_UNION || !operation->all)
        operation->groupClauses =
            lappend(operation->groupClauses, grouping_clause(exprType(value)));
      return false;
    });
    const auto number = static_cast<AttrNumber>(list_length(query->targetList) + 1);
    add_target(query, pg::as<Expr>(makeVar(list_length(query->rtable), number, exprType(value), -1,
                                           exprCollation(value), 0)));
  }

  const OuterRows& outer_;
  List* values_ = NIL;  // Vars of the outer level
};

}  // namespace

Decorrelated decorrelate(const Query* subquery, int index, const OuterRows& outer) {
  if (const std::optional<Decorrelated> pulled = pull_up(subquery, index)) return *pulled;
  Query* query = normalized(subquery);
  Binder binder(outer);
  if (query->setOperations != nullptr) return binder.bind_set_operation(query, index);
  const std::optional<Decorrelated> pulled = pull_up(binder.bind_select(query), index);
  if (!pulled) {
    refuse_correlated(query->groupingSets != NIL
                          ? "below grouping sets"
                          : "below an aggregate without GROUP BY, that has OVER, OFFSET or a "
                            "set-returning function");
  }
  return *pulled;
}

bool has_domain(const Query* query, const Bitmapset* relations) {
  for (int index = -1; (index = bms_next_member(relations, index)) >= 0;) {
    if (std::string_view(rt_fetch(index, query->rtable)->eref->aliasname) == kDomainName)
      return true;
  }
  return false;
}

}  // namespace weir::plan
