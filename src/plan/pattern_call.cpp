#include "plan/pattern_call.h"

#include <algorithm>

#include "pg/compat.h"
#include "pg/expression_compiler.h"
#include "pg/nodes.h"
#include "plan/grouping.h"
#include "plan/level.h"
#include "plan/partitioning.h"
#include "plan/pattern_terms.h"
#include "plan/query_parts.h"
#include "plan/window_call.h"

extern "C" {
#include "catalog/pg_type_d.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"
#include "utils/typcache.h"
}

namespace weir::plan {
namespace {

const RangeTblEntry* entry_of(const Query* query, const Node* item, RTEKind kind) {
  if (!IsA(item, RangeTblRef)) return nullptr;
  const RangeTblEntry* entry = rt_fetch(pg::as<RangeTblRef>(item)->rtindex, query->rtable);
  return entry->rtekind == kind ? entry : nullptr;
}

// The subquery that has the measures, and the call in its FROM.
struct Form {
  Query* match = nullptr;
  const FuncExpr* call = nullptr;
};

Form form_of(const Query* level) {
  if (level->jointree == nullptr || list_length(level->jointree->fromlist) != 2) return {};
  const Node* item = pg::each<Node>(level->jointree->fromlist)[1];
  const RangeTblEntry* entry =
      entry_of(level, IsA(item, JoinExpr) ? pg::as<JoinExpr>(item)->larg : item, RTE_SUBQUERY);
  if (entry == nullptr || list_length(entry->subquery->jointree->fromlist) != 1) return {};
  Query* match = entry->subquery;
  entry = entry_of(match, pg::each<Node>(match->jointree->fromlist)[0], RTE_FUNCTION);
  if (entry == nullptr) return {};
  const Node* call = linitial_node(RangeTblFunction, entry->functions)->funcexpr;
  return is_call_of(call, "match_recognize") ? Form{match, pg::as<FuncExpr>(call)} : Form{};
}

std::optional<int64> read_within(Expr* written, ParseState* errors) {
  if (IsA(written, Const) && pg::as<Const>(written)->constisnull) return std::nullopt;
  const auto* value = is_constant(written)
                          ? pg::as<Const>(eval_const_expressions(nullptr, pg::as(written)))
                          : nullptr;
  if (value != nullptr && IsA(value, Const)) {
    if (value->constisnull) return std::nullopt;
    // As the server compares intervals.
    const Interval& span = *DatumGetIntervalP(value->constvalue);
    const __int128 length =
        (__int128{span.month} * DAYS_PER_MONTH + span.day) * USECS_PER_DAY + span.time;
    if (length >= 0 && length < PG_INT64_MAX) return static_cast<int64>(length);
  }
  ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
          errmsg("WITHIN must be a constant interval that is finite and not negative"),
          parser_errposition(errors, exprLocation(pg::as(written))));
}

Expr* time_of(const PatternCall::Key& first, ParseState* errors) {
  const Oid type = getBaseType(exprType(pg::as(first.value)));
  if ((type != TIMESTAMPTZOID && type != TIMESTAMPOID && type != DATEOID) ||
      first.clause->sortop != lookup_type_cache(type, TYPECACHE_LT_OPR)->lt_opr) {
    ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
            errmsg("WITHIN needs an ORDER BY that begins with a timestamp or a date, ascending"),
            parser_errposition(errors, exprLocation(pg::as(first.value))));
  }
  return type == DATEOID ? call_function(F_TIMESTAMP_DATE, list_make1(first.value)) : first.value;
}

pg::Array<PatternCall::Key> read_keys(const List* clauses, Query* match, TermReader& reader) {
  pg::Array<PatternCall::Key> keys;
  for (SortGroupClause* clause : pg::each<SortGroupClause>(clauses))
    keys.push_back(
        {reader.plain(pg::as<Expr>(get_sortgroupclause_expr(clause, match->targetList))), clause});
  return keys;
}

}  // namespace

bool is_pattern(const Query* level) { return form_of(level).call != nullptr; }

PatternCall read_pattern(Query* level, ParseState* errors, Expr* own_time) {
  const auto [match, function] = form_of(level);
  const std::span<Expr*> arguments = pg::each<Expr>(function->args);
  const auto* keys_shown = pg::as<Const>(arguments[2]);
  PatternCall call{text_constant(arguments[0])};
  if (call.clauses == nullptr || !IsA(keys_shown, Const) || list_length(match->windowClause) != 1 ||
      level->jointree->quals != nullptr || mixes_rows(level) || level->sortClause != NIL ||
      match->jointree->quals != nullptr || has_limit(match)) {
    refuse_malformed_pattern();
  }
  call.within = read_within(arguments[1], errors);
  call.source = pg::each<Node>(level->jointree->fromlist)[0];

  TermReader reader(call, errors);
  const WindowClause* window = linitial_node(WindowClause, match->windowClause);
  call.partition = read_keys(window->partitionClause, match, reader);
  call.order = read_keys(window->orderClause, match, reader);
  if (call.within && !call.order.empty()) own_time = time_of(call.order[0], errors);
  if (call.within && own_time != nullptr) input_for(call, own_time);

  for (Node* term : pg::each<Node>(conjuncts_of(match->havingQual))) {
    if (!is_call_of(term, "pattern_define")) refuse_malformed_pattern();
    const std::span<Expr*> parts = pg::each<Expr>(pg::as<FuncExpr>(term)->args);
    const char* variable = text_constant(parts[0]);
    if (variable == nullptr) refuse_malformed_pattern();
    call.conditions.push_back({variable, reader.condition(variable, parts[1])});
  }

  for (const TargetEntry* target : pg::each<TargetEntry>(level->targetList)) {
    const auto* column = pg::as<Var>(pg::in_base_columns(level, pg::as(target->expr)));
    const RangeTblEntry* entry =
        IsA(column, Var) && column->varlevelsup == 0 && column->varattno > 0
            ? rt_fetch(column->varno, level->rtable)
            : nullptr;
    if (entry == nullptr || entry->rtekind != RTE_SUBQUERY || !entry->lateral)
      refuse_malformed_pattern();
    Expr* value = get_tle_by_resno(entry->subquery->targetList, column->varattno)->expr;
    const bool is_measure =
        entry->subquery == match && column->varattno > DatumGetInt32(keys_shown->constvalue);
    call.outputs =
        lappend(call.outputs, is_measure ? reader.measure(value) : reader.own_value(value));
  }
  return call;
}

int input_for(PatternCall& call, Expr* value) {
  const std::span<Expr*> known = pg::each<Expr>(call.inputs);
  const auto found =
      std::ranges::find_if(known, [&](const Expr* each) { return equal(each, value); });
  const auto number = static_cast<int>(found - known.begin());
  if (found == known.end()) call.inputs = lappend(call.inputs, value);
  return number;
}

Expr* with_results(const Expr* output, const List* values) {
  return pg::replace_nodes(output, [&](Node* node, Index) {
    const int result = pg::referenced_column(node);
    return result < 0 ? nullptr : pg::copy(pg::each<Expr>(values)[result]);
  });
}

}  // namespace weir::plan
