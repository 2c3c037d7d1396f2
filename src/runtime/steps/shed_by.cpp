#include "runtime/steps/shed_by.h"

#include "engine/column_ops.h"
#include "pg/expression_compiler.h"
#include "pg/nodes.h"
#include "plan/shedding.h"
#include "runtime/faults.h"
#include "runtime/privileges.h"

extern "C" {
#include "optimizer/optimizer.h"
#include "utils/builtins.h"
#include "utils/typcache.h"
}

namespace weir::runtime {
namespace {

// Raises.
void check_can_rank(const pg::ValueType& type) {
  const Oid less = lookup_type_cache(type.base, TYPECACHE_LT_OPR)->lt_opr;
  if (OidIsValid(less) && pg::ValueOrder(type, less, false, CurrentMemoryContext).method() !=
                              pg::ValueOrder::Method::kServer) {
    return;
  }
  ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
          errmsg("option \"shed_by\" must be a number, a time or a boolean, not of type %s",
                 format_type_be(type.type)),
          errhint("Give the values numbers, as in CASE level WHEN 'error' THEN 1 ELSE 0 END."));
}

}  // namespace

ShedBy::ShedBy(const char* text, Oid stream, Context& context) : context_(context) {
  const Query* query =
      pg::call_in(context.memory.get(), [&] { return plan::shed_by_query(text, stream); });
  const pg::OwnedContext checking("pg_weir privileges");
  context.dependencies.add(*pg::call_in(checking.get(), [&] { return check_select(query); }));

  pg::Array<AttrNumber> attributes;
  pg::ValueType type;
  Expr* value = pg::call_in(context.memory.get(), [&] {
    const Expr* written = pg::each<TargetEntry>(query->targetList)[0]->expr;
    type = pg::value_type_of(written);
    check_can_rank(type);
    Expr* over_columns = pg::replace_nodes(written, [&](Node* node, Index) -> Expr* {
      if (!IsA(node, Var)) return nullptr;
      attributes.push_back(pg::as<Var>(node)->varattno);
      return pg::make_column_reference(attributes.size() - 1,
                                       pg::value_type_of(pg::as<Expr>(node)));
    });
    Node* folded = eval_const_expressions(nullptr, pg::as(over_columns));
    fix_opfuncids(folded);
    return pg::as<Expr>(folded);
  });
  attributes_.assign(attributes.begin(), attributes.end());
  std::vector<std::string> fallbacks;
  value_ = pg::compile_expression(value, {context.workspace, {}, fallbacks});
  scores_.emplace(">", std::span(&type, 1), context.memory.get());
}

const std::uint64_t* ShedBy::ranks(stream::EventBatch& events, engine::Row first, engine::Row count,
                                   engine::Arena& arena) {
  const std::span columns(arena.allocate<engine::Column>(attributes_.size()), attributes_.size());
  std::ranges::transform(attributes_, columns.begin(),
                         [&](AttrNumber each) { return from_row(events.column(each), first); });
  const engine::Batch batch{count, columns, engine::all_rows(count)};
  auto* ranks = arena.allocate<std::uint64_t>(count);
  const engine::Arena::Mark mark = arena.mark();
  const auto attempt = [&](engine::Selection rows) {
    arena.rewind(mark);
    const engine::Column values = value_->evaluate(batch, rows, arena);
    const engine::Score* scores = scores_->of({&values, 1}, rows, arena);
    for (const engine::Row row : rows) ranks[row] = scores[row].rank;
  };
  isolate_faults(
      batch.selection, context_.workspace, attempt, [](const pg::Error&) {},
      [&](engine::Row row, const pg::Error&) { ranks[row] = 0; });
  return ranks;
}

}  // namespace weir::runtime
