#include "runtime/transforms/insert_source.h"

#include <array>

#include "pg/compat.h"
#include "pg/memory.h"
#include "runtime/transforms/upsert_cache.h"

extern "C" {
#include "access/xact.h"
#include "commands/trigger.h"
#include "executor/nodeModifyTable.h"
#include "nodes/extensible.h"
}

namespace weir::runtime {
namespace {

using Manner = InsertedRows::Manner;

constexpr const char* kName = "pg_weir transform";
constexpr int kStoredAtOnce = 256;

struct Source {
  CustomScanState node;
  ModifyTableState* statement;
  InsertedRows left;
};

// The scan has no columns. Its targets read the parameters.
TupleTableSlot* set_parameters(ScanState* scan) {
  InsertedRows& left = reinterpret_cast<Source*>(scan)->left;
  ExecClearTuple(scan->ss_ScanTupleSlot);
  if (left.rows.empty()) return scan->ss_ScanTupleSlot;
  const engine::Row row = left.rows.front();
  left.rows = left.rows.subspan(1);

  EState* executor = scan->ps.state;
  ParamExternData* parameter = executor->es_param_list_info->params;
  for (const engine::Column& column : left.columns) {
    parameter->value = column.values[row];
    parameter->isnull = column.is_null(row);
    ++parameter;
  }
  if (left.manner == Manner::kInTurn) advance_command(executor);
  return ExecStoreVirtualTuple(scan->ss_ScanTupleSlot);
}

TupleTableSlot* next_row(Source& source) {
  return ExecScan(&source.node.ss, set_parameters,
                  [](ScanState*, TupleTableSlot*) { return true; });
}

void store_rows(ModifyTableState* statement, std::span<TupleTableSlot*> rows) {
  EState* executor = statement->ps.state;
  ResultRelInfo* target = statement->resultRelInfo;
  MemoryContext outer = MemoryContextSwitchTo(GetPerTupleMemoryContext(executor));
  table_multi_insert(target->ri_RelationDesc, rows.data(), static_cast<int>(rows.size()),
                     executor->es_output_cid, 0, nullptr);
  MemoryContextSwitchTo(outer);
  for (TupleTableSlot* row : rows) {
    ResetPerTupleExprContext(executor);
    if (target->ri_NumIndices > 0) pg::insert_index_entries(target, row, executor);
    if (target->ri_TrigDesc != nullptr)
      ExecARInsertTriggers(executor, target, row, NIL, statement->mt_transition_capture);
  }
  executor->es_processed += rows.size();
}

void store_all(Source& source) {
  EState* executor = source.statement->ps.state;
  ResultRelInfo* target = source.statement->resultRelInfo;
  if (target->ri_IndexRelationDescs == nullptr) ExecOpenIndices(target, false);
  std::array<TupleTableSlot*, kStoredAtOnce> slots{};
  while (!source.left.rows.empty()) {
    const auto rows = std::span(slots).first(std::min(slots.size(), source.left.rows.size()));
    for (TupleTableSlot*& slot : rows) {
      if (slot == nullptr)
        slot = table_slot_create(target->ri_RelationDesc, &executor->es_tupleTable);
      ResetPerTupleExprContext(executor);
      check_row(target, ExecCopySlot(slot, next_row(source)), executor, CMD_INSERT);
    }
    store_rows(source.statement, rows);
  }
}

TupleTableSlot* execute(CustomScanState* node) {
  Source& source = *reinterpret_cast<Source*>(node);
  if (source.left.manner == Manner::kInBulk) store_all(source);
  for (;;) {
    TupleTableSlot* row = next_row(source);
    if (TupIsNull(row) || source.left.cache == nullptr || !source.left.cache->absorb(row))
      return row;
  }
}

Node* create_state(CustomScan* /*plan*/) {
  static const CustomExecMethods methods = [] {
    CustomExecMethods all{};
    all.CustomName = kName;
    all.BeginCustomScan = [](CustomScanState*, EState*, int) {};
    all.ExecCustomScan = execute;
    all.EndCustomScan = all.ReScanCustomScan = [](CustomScanState*) {};
    return all;
  }();
  auto* source = pg::make<Source>();
  NodeSetTag(source, T_CustomScanState);
  source->node.methods = &methods;
  return pg::as(source);
}

}  // namespace

void plan_insert_source(PlannedStmt* statement) {
  static const CustomScanMethods methods{kName, create_state};
  Plan*& source = outerPlan(statement->planTree);
  if (!IsA(statement->planTree, ModifyTable) || !IsA(source, Result) ||
      outerPlan(source) != nullptr) {
    elog(ERROR, "the INSERT of a transform has an unexpected plan");
  }
  auto* scan = makeNode(CustomScan);
  scan->scan.plan = *source;
  NodeSetTag(scan, T_CustomScan);
  scan->methods = &methods;
  source = &scan->scan.plan;
}

void check_row(ResultRelInfo* target, TupleTableSlot* row, EState* executor, CmdType command) {
  Relation table = target->ri_RelationDesc;
  const TupleConstr* constraints = RelationGetDescr(table)->constr;
  row->tts_tableOid = RelationGetRelid(table);
  if (constraints != nullptr && constraints->has_generated_stored)
    ExecComputeStoredGenerated(target, executor, row, command);
  if (target->ri_WithCheckOptions != NIL)
    ExecWithCheckOptions(WCO_RLS_INSERT_CHECK, target, row, executor);
  if (constraints != nullptr) ExecConstraints(target, row, executor);
  if (table->rd_rel->relispartition) ExecPartitionCheck(target, row, executor, true);
}

void advance_command(EState* executor) {
  CommandCounterIncrement();
  executor->es_snapshot->curcid = executor->es_output_cid = GetCurrentCommandId(true);
}

void supply_rows(ModifyTableState* statement, InsertedRows rows) {
  auto* source = reinterpret_cast<Source*>(outerPlanState(statement));
  source->statement = statement;
  source->left = rows;
  if (rows.cache != nullptr) rows.cache->begin_statement(statement);
}

}  // namespace weir::runtime
