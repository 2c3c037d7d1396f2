#include "pg/compat_query.h"

#include "pg/compat.h"

extern "C" {
#include "parser/parse_agg.h"
#include "parser/parsetree.h"
}

namespace weir::pg {
namespace {

#if PG_VERSION_NUM >= 160000

// Inner queries come first.
struct EachQuery {
  void (*change)(Query*);

  bool operator()(Node* node) {
    if (node == nullptr) return false;
    walk_children(node, *this);
    if (IsA(node, Query)) change(as<Query>(node));
    return false;
  }
};

// Goes through a query's FROM in the parser's order. Each reference to one of its relations is
// marked with the outer joins that have padded that relation by then.
class NullingJoins {
 public:
  explicit NullingJoins(Query* query)
      : query_(query),
        joins_(
            static_cast<Bitmapset**>(palloc0(sizeof(void*) * (list_length(query->rtable) + 1)))) {}

  void mark_all() {
    mark_item(as(query_->jointree));
    mark(list_make2(query_->targetList, query_->havingQual));
  }

 private:
  void mark(const void* tree) const {
    any_node(tree, [&](Node* node, Index depth) {
      auto* var = as<Var>(node);
      if (IsA(node, Var) && var->varlevelsup == depth)
        var->varnullingrels = bms_copy(joins_[var->varno]);
      return false;
    });
  }

  void pad(Node* side, int join) {
    const Bitmapset* relations = relations_in(side);
    for (int index = -1; (index = bms_next_member(relations, index)) >= 0;)
      joins_[index] = bms_add_member(joins_[index], join);
  }

  void mark_item(Node* item) {
    check_stack_depth();
    if (IsA(item, RangeTblRef)) {
      const RangeTblEntry* entry = rt_fetch(as<RangeTblRef>(item)->rtindex, query_->rtable);
      mark(list_make5(entry->subquery, entry->functions, entry->tablefunc, entry->values_lists,
                      entry->tablesample));
    } else if (IsA(item, FromExpr)) {
      for (Node* part : each<Node>(as<FromExpr>(item)->fromlist)) mark_item(part);
      mark(as<FromExpr>(item)->quals);
    } else {
      const auto* join = as<JoinExpr>(item);
      mark_item(join->larg);
      mark_item(join->rarg);
      mark(join->quals);
      if (join->jointype == JOIN_RIGHT || join->jointype == JOIN_FULL)
        pad(join->larg, join->rtindex);
      if (join->jointype == JOIN_LEFT || join->jointype == JOIN_FULL)
        pad(join->rarg, join->rtindex);
      mark(rt_fetch(join->rtindex, query_->rtable)->joinaliasvars);
    }
  }

  Query* query_;
  Bitmapset** joins_;  // by range table index
};

#endif
#if PG_VERSION_NUM >= 180000

void remove_group_entry(Query* query) {
  if (!query->hasGroupRTE) return;
  query->targetList = as<List>(flatten_group_exprs(nullptr, query, as(query->targetList)));
  query->havingQual = flatten_group_exprs(nullptr, query, query->havingQual);
  if (llast_node(RangeTblEntry, query->rtable)->rtekind != RTE_GROUP)
    elog(ERROR, "the range table of a grouped query does not end with its keys");
  query->rtable = list_delete_last(query->rtable);
  query->hasGroupRTE = false;
}

// Only grouping sets need it. It is how the server knows that their keys can be null in HAVING.
void add_group_entry(Query* query) {
  if (query->groupingSets == NIL) return;
  ParseState* state = make_parsestate(nullptr);
  state->p_rtable = query->rtable;
  state->p_hasAggs = query->hasAggs;
  parseCheckAggregates(state, query);
  free_parsestate(state);
}

#endif

}  // namespace

void to_plain_form([[maybe_unused]] Query* query) {
#if PG_VERSION_NUM >= 180000
  EachQuery{remove_group_entry}(as(query));
#endif
#if PG_VERSION_NUM >= 160000
  any_node(query, [](Node* node, Index) {
    if (IsA(node, Var)) as<Var>(node)->varnullingrels = nullptr;
    return false;
  });
#endif
}

void to_server_form([[maybe_unused]] Query* query) {
#if PG_VERSION_NUM >= 160000
  EachQuery{[](Query* level) { NullingJoins(level).mark_all(); }}(as(query));
#endif
#if PG_VERSION_NUM >= 180000
  EachQuery{add_group_entry}(as(query));
#endif
}

}  // namespace weir::pg
