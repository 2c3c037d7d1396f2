#include "stream/insertion.h"

extern "C" {
#include "executor/executor.h"
#include "utils/rel.h"
}

namespace weir::stream {

Insertion::Insertion(const ModifyTableState* statement, ResultRelInfo* target)
    : target_(target),
      writer_(target->ri_RelationDesc),
      policies_(statement != nullptr && statement->operation == CMD_UPDATE ? WCO_RLS_UPDATE_CHECK
                                                                           : WCO_RLS_INSERT_CHECK) {
}

void Insertion::check(TupleTableSlot* row, EState* executor) const {
  Relation stream = target_->ri_RelationDesc;
  if (target_->ri_WithCheckOptions != NIL) ExecWithCheckOptions(policies_, target_, row, executor);
  if (RelationGetDescr(stream)->constr != nullptr) ExecConstraints(target_, row, executor);
  const bool routed_as_it_is =
      target_->ri_RootResultRelInfo != nullptr &&
      (target_->ri_TrigDesc == nullptr || !target_->ri_TrigDesc->trig_insert_before_row);
  if (stream->rd_rel->relispartition && !routed_as_it_is)
    ExecPartitionCheck(target_, row, executor, true);

  const AttrNumber time = writer_.event_time();
  if (time == InvalidAttrNumber || !slot_attisnull(row, time)) return;
  ereport(ERROR, errcode(ERRCODE_NOT_NULL_VIOLATION),
          errmsg("null value in column \"%s\", the event time of stream \"%s\"",
                 NameStr(TupleDescAttr(RelationGetDescr(stream), time - 1)->attname),
                 RelationGetRelationName(stream)),
          errhint("Give every event a time, or give the column a default."),
          errtablecol(stream, time));
}

void Insertion::insert(TupleTableSlot* row, EState* executor) {
  check(row, executor);
  MemoryContext outer = MemoryContextSwitchTo(GetPerTupleMemoryContext(executor));
  writer_.write(row);
  MemoryContextSwitchTo(outer);
}

bool Insertion::checks_values() const {
  Relation stream = target_->ri_RelationDesc;
  const TupleConstr* constraints = RelationGetDescr(stream)->constr;
  return target_->ri_WithCheckOptions != NIL || stream->rd_rel->relispartition ||
         (constraints != nullptr && constraints->num_check > 0);
}

bool Insertion::needs_value(AttrNumber column) const {
  return column == writer_.event_time() ||
         TupleDescAttr(RelationGetDescr(target_->ri_RelationDesc), column - 1)->attnotnull;
}

}  // namespace weir::stream
