// The foreign data wrapper: its handler and validator, and its callbacks for writing.

#include "catalog/change_log.h"
#include "catalog/options.h"
#include "pg/compat.h"
#include "pg/nodes.h"
#include "stream/retention.h"
#include "stream/scan.h"
#include "stream/signals.h"
#include "stream/writer.h"

extern "C" {
#include "access/reloptions.h"
#include "catalog/pg_foreign_table.h"
#include "utils/lsyscache.h"
}

namespace weir::stream {
namespace {

[[noreturn]] void refuse_change(Relation stream) {
  ereport(
      ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
      errmsg("cannot update or delete the events of stream \"%s\"",
             RelationGetRelationName(stream)),
      errdetail("A stream is append-only."),
      errhint("Write an event that corrects the old one. Retention and TRUNCATE remove events."));
}

struct Insertion {
  Writer writer;
  WCOKind policies;  // those of a partitioned table; an UPDATE of it may move a row here
};

void begin_insert(ModifyTableState* statement, ResultRelInfo* target) {
  if (OidIsValid(catalog::source_of_log(RelationGetRelid(target->ri_RelationDesc)))) {
    ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE), errmsg("cannot write to a change log"),
            errhint("Write to the table or the stream that the changes come from."));
  }
  const bool is_update = statement != nullptr && statement->operation == CMD_UPDATE;
  target->ri_FdwState = pg::make(Insertion{
      Writer(target->ri_RelationDesc), is_update ? WCO_RLS_UPDATE_CHECK : WCO_RLS_INSERT_CHECK});
}

void begin_modify(ModifyTableState* statement, ResultRelInfo* target, List* /*private_list*/,
                  int /*subplan*/, int flags) {
  if ((flags & EXEC_FLAG_EXPLAIN_ONLY) == 0) begin_insert(statement, target);
}

// The server leaves a foreign table's row security and constraints to its wrapper.
TupleTableSlot* insert_row(EState* executor, ResultRelInfo* target, TupleTableSlot* row,
                           TupleTableSlot* /*plan_row*/) {
  auto* insertion = static_cast<Insertion*>(target->ri_FdwState);
  Relation stream = target->ri_RelationDesc;
  if (target->ri_WithCheckOptions != NIL) {
    ExecWithCheckOptions(insertion->policies, target, row, executor);
  }
  if (RelationGetDescr(stream)->constr != nullptr) ExecConstraints(target, row, executor);
  const bool routed_as_it_is =
      target->ri_RootResultRelInfo != nullptr &&
      (target->ri_TrigDesc == nullptr || !target->ri_TrigDesc->trig_insert_before_row);
  if (stream->rd_rel->relispartition && !routed_as_it_is) {
    ExecPartitionCheck(target, row, executor, true);
  }
  MemoryContext outer = MemoryContextSwitchTo(GetPerTupleMemoryContext(executor));
  insertion->writer.write(row);
  MemoryContextSwitchTo(outer);
  return row;
}

void truncate(List* streams, DropBehavior /*behavior*/, bool /*restart_sequences*/) {
  for (const RelationData* stream : pg::each<RelationData>(streams)) {
    truncate_stream(RelationGetRelid(stream));
  }
}

}  // namespace

WEIR_SQL_FUNCTION(weir_handler) {
  signals();
  auto* routine = makeNode(FdwRoutine);
  add_scan_callbacks(*routine);
  routine->IsForeignRelUpdatable = [](Relation) { return 1 << CMD_INSERT; };
  routine->AddForeignUpdateTargets = [](PlannerInfo*, Index, RangeTblEntry*, Relation stream) {
    refuse_change(stream);
  };
  routine->BeginForeignModify = begin_modify;
  routine->BeginForeignInsert = begin_insert;
  routine->ExecForeignInsert = insert_row;
  routine->ExecForeignTruncate = truncate;
  return PointerGetDatum(routine);
}

WEIR_SQL_FUNCTION(weir_validator) {
  signals();
  const List* options = untransformRelOptions(PG_GETARG_DATUM(0));
  const Oid catalog = PG_GETARG_OID(1);
  if (catalog == ForeignTableRelationId) {
    catalog::read_stream_options(options);
  } else if (catalog == AttributeRelationId) {
    catalog::read_column_options(options);
  } else {
    catalog::OptionReader reader(options, "server of streams");
    reader.unsupported({"connector"});
    reader.finish();
  }
  PG_RETURN_VOID();
}

}  // namespace weir::stream
