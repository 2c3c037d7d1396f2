#include "runtime/transforms/inserter.h"

#include <algorithm>

#include "catalog/schema.h"
#include "catalog/stream.h"
#include "catalog/transform.h"
#include "engine/column_ops.h"
#include "pg/compat.h"
#include "pg/transaction.h"
#include "runtime/transforms/insert_source.h"
#include "stream/writer.h"

extern "C" {
#include "access/table.h"
#include "access/xact.h"
#include "catalog/pg_inherits.h"
#include "commands/trigger.h"
#include "rewrite/rewriteHandler.h"
#include "tcop/tcopprot.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
}

namespace weir::runtime {
namespace {

using engine::Column;
using engine::Selection;

// All in this namespace raises.

Query* rewritten_insert(Oid definition, const plan::Plan& plan) {
  Query* insert = catalog::insert_of(definition);
  const auto is_foreign = [&](Node* node, Index) {
    const auto* parameter = pg::as<Param>(node);
    return IsA(node, Param) &&
           (parameter->paramid < 1 || parameter->paramid > plan.outputs.size() ||
            parameter->paramtype != plan.outputs[parameter->paramid - 1].type.type);
  };
  if (insert == nullptr || pg::any_node(insert->targetList, is_foreign)) {
    ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
            errmsg("the INSERT of this transform is missing"),
            errhint("If the database is being restored, let the restore finish. Otherwise, "
                    "replace the transform."));
  }
  const Oid target = catalog::target_of(insert);
  AcquireRewriteLocks(insert, true, false);
  const List* queries = QueryRewrite(insert);
  if (list_length(queries) != 1 || linitial_node(Query, queries)->querySource != QSRC_ORIGINAL) {
    ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
            errmsg("a transform cannot insert into \"%s\", which has a rule on INSERT",
                   get_rel_name(target)),
            errhint("Use a trigger in place of the rule."));
  }
  return linitial_node(Query, queries);
}

ParamListInfo blank_parameters(const plan::Plan& plan) {
  ParamListInfo parameters = makeParamList(plan.outputs.size());
  for (int i = 0; i < plan.outputs.size(); ++i)
    parameters->params[i] = {0, true, 0, plan.outputs[i].type.type};
  return parameters;
}

QueryDesc* start(PlannedStmt* statement, const plan::Plan& plan, int flags) {
  QueryDesc* run = CreateQueryDesc(statement, "", GetActiveSnapshot(), InvalidSnapshot,
                                   None_Receiver, blank_parameters(plan), nullptr, 0);
  ExecutorStart(run, flags);
  return run;
}

void end(QueryDesc* run) {
  ExecutorEnd(run);
  FreeQueryDesc(run);
}

// At the commit it would be too late to find the row, and the check would not run as the owner.
void defer_no_constraint() { AfterTriggerSetState(makeNode(ConstraintsSetStmt)); }

const Node* without_relabeling(const TargetEntry* value) {
  const Expr* inner = value->expr;
  while (IsA(inner, RelabelType)) inner = pg::as<RelabelType>(inner)->arg;
  return pg::as(inner);
}

bool is_copied(const TargetEntry* value) {
  return IsA(without_relabeling(value), Param) || IsA(without_relabeling(value), Const);
}

bool has_deferrable_index(const TriggerDesc& triggers) {
  return std::ranges::count(std::span(triggers.triggers, triggers.numtriggers),
                            Oid{F_UNIQUE_KEY_RECHECK}, &Trigger::tgfoid) > 0;
}

bool has_null(const Column& column, Selection rows) {
  return column.nulls != nullptr &&
         std::ranges::any_of(rows, [&](engine::Row row) { return column.nulls[row] != 0; });
}

}  // namespace

Inserter::Inserter(Oid definition, Context& context) : context_(context) {
  pg::call_in(context.memory.get(), [&] { plan(definition); });
  dependencies_.add(*statement_);
  if (way_ == Way::kThroughCache) cache_.emplace();
}

void Inserter::plan(Oid definition) {
  Query* insert = rewritten_insert(definition, *context_.plan);
  target_ = catalog::target_of(insert);
  is_of_stream_ = catalog::is_stream(target_);
  updates_ = insert->onConflict != nullptr && insert->onConflict->action == ONCONFLICT_UPDATE;
  Relation target = table_open(target_, NoLock);
  const bool suits_cache = UpsertCache::suits(insert) && all_suit_cache(target);
  statement_ = pg_plan_query(insert, "", 0, nullptr);
  plan_insert_source(statement_);
  end(start(statement_, *context_.plan, EXEC_FLAG_EXPLAIN_ONLY));
  way_ = suits_cache ? Way::kThroughCache : choose_way(target);
  table_close(target, NoLock);
}

bool Inserter::all_suit_cache(Relation target) {
  if (!UpsertCache::suits(target)) return false;
  if (target->rd_rel->relkind != RELKIND_PARTITIONED_TABLE) return true;
  const List* family = find_all_inheritors(target_, NoLock, nullptr);
  bool all_suit = true;
  for (int i = 1; all_suit && i < list_length(family); ++i) {
    partitions_.add(list_nth_oid(family, i));
    if (Relation partition = try_table_open(list_nth_oid(family, i), AccessShareLock)) {
      all_suit = UpsertCache::suits(partition);
      table_close(partition, AccessShareLock);
    }
  }
  return all_suit;
}

const List* Inserter::values() const { return outerPlan(statement_->planTree)->targetlist; }

Inserter::Way Inserter::choose_way(Relation target) const {
  const auto* insert = pg::as<ModifyTable>(statement_->planTree);
  const TriggerDesc* triggers = target->trigdesc;
  if (is_of_stream_) {
    const TupleConstr* constraints = RelationGetDescr(target)->constr;
    const bool has_checks =
        constraints != nullptr && (constraints->num_check > 0 || constraints->has_generated_stored);
    const bool is_plain = triggers == nullptr && !has_checks && !target->rd_rel->relispartition &&
                          std::ranges::all_of(pg::each<TargetEntry>(values()), is_copied);
    return is_plain ? Way::kByColumn : Way::kRowByRow;
  }
  // A trigger or a volatile default might look for the rows before its own.
  const bool is_plain = target->rd_rel->relkind == RELKIND_RELATION &&
                        insert->onConflictAction == ONCONFLICT_NONE &&
                        (triggers == nullptr ||
                         (!triggers->trig_insert_before_row && !has_deferrable_index(*triggers))) &&
                        !contain_volatile_functions_not_nextval(pg::as(values()));
  return is_plain ? Way::kInBulk : Way::kRowByRow;
}

void Inserter::insert(std::span<const Column> columns, Selection rows, engine::Arena& arena) {
  if (way_ == Way::kByColumn && append(columns, rows, arena)) return;
  // A subquery's value may be kept for a whole statement, and must not outlast an earlier row.
  const std::size_t size = updates_ && statement_->subplans != NIL ? 1 : rows.size();
  pg::OwnedContext scratch("pg_weir insert");
  try {
    for (; !rows.empty(); rows = rows.subspan(size), scratch.reset())
      pg::call_in(scratch.get(), [&] { execute(columns, rows.first(size)); });
    // An error in writing it is then a row's.
    if (context_.careful) flush();
  } catch (...) {
    if (cache_) cache_->undo_statement();
    throw;
  }
  if (cache_) cache_->keep_statement();
}

void Inserter::flush() {
  if (cache_) pg::call([&] { cache_->flush(); });
}

void Inserter::discard() {
  if (cache_) cache_->discard();
}

void Inserter::execute(std::span<const Column> columns, Selection rows) {
  using Manner = InsertedRows::Manner;
  CommandCounterIncrement();
  PushCopiedSnapshot(GetTransactionSnapshot());
  defer_no_constraint();
  QueryDesc* run = start(statement_, *context_.plan, 0);
  const Manner manner = way_ == Way::kInBulk  ? Manner::kInBulk
                        : updates_ && !cache_ ? Manner::kInTurn
                                              : Manner::kTogether;
  supply_rows(pg::as<ModifyTableState>(run->planstate),
              {manner, columns, rows, cache_ ? &*cache_ : nullptr});
  pg::run_executor(run, 0);
  ExecutorFinish(run);
  end(run);
  PopActiveSnapshot();
  CommandCounterIncrement();
}

// Returns false if a null is where none may be, for the executor to report.
bool Inserter::append(std::span<const Column> columns, Selection rows, engine::Arena& arena) const {
  std::vector<Column> events;
  for (const TargetEntry* target : pg::each<TargetEntry>(values())) {
    const Node* value = without_relabeling(target);
    const auto* constant = pg::as<Const>(value);
    events.push_back(IsA(value, Param)
                         ? columns[pg::as<Param>(value)->paramid - 1]
                         : engine::constant_column(constant->constvalue, constant->constisnull,
                                                   rows.back() + 1, arena));
  }
  const pg::OwnedContext scratch("pg_weir insert");
  return pg::call_in(scratch.get(), [&] {
    Relation stream = table_open(target_, RowExclusiveLock);
    stream::Writer writer(stream);
    bool fits = true;
    for (int i = 0; fits && i < std::ssize(events); ++i) {
      const bool needs_value =
          TupleDescAttr(RelationGetDescr(stream), i)->attnotnull || writer.event_time() == i + 1;
      fits = !needs_value || !has_null(events[i], rows);
    }
    if (fits) writer.write(events, rows);
    table_close(stream, NoLock);
    return fits;
  });
}

int Inserter::output_for(AttrNumber column) const {
  const Node* value = without_relabeling(pg::each<TargetEntry>(values())[column - 1]);
  return IsA(value, Param) ? pg::as<Param>(value)->paramid - 1 : -1;
}

void Inserter::add_locks(std::vector<pg::RelationLock>& locks) const {
  for (const Oid relation : dependencies_.relations())
    locks.push_back({relation, relation == target_ ? RowExclusiveLock : AccessShareLock});
}

Description Inserter::describe() const {
  Description line{std::string(updates_ ? "upsert into " : "insert into ") +
                   pg::call([&] { return get_rel_name(target_); })};
  if (way_ == Way::kRowByRow || cache_) line.fallbacks.emplace_back("a row at a time");
  if (cache_) line.state = "the rows that it updates in one step";
  return line;
}

}  // namespace weir::runtime
