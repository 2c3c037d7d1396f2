#include "stream/capture.h"

#include "catalog/change_log.h"
#include "catalog/schema.h"
#include "stream/change_writer.h"

extern "C" {
#include "commands/trigger.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
}

namespace weir::stream {
namespace {

Oid log_of(const TriggerData& call) {
  return log_of_capture(*call.tg_trigger, RelationGetRelid(call.tg_relation));
}

// It lasts for the statement.
ChangeWriter* writer_for(const TriggerData& call, FmgrInfo& function) {
  if (function.fn_extra == nullptr) {
    const Oid log = log_of(call);
    if (!OidIsValid(log)) return nullptr;
    MemoryContext outer = MemoryContextSwitchTo(function.fn_mcxt);
    function.fn_extra = pg::make(ChangeWriter(log, RelationGetRelid(call.tg_relation),
                                              RelationGetNumberOfAttributes(call.tg_relation)));
    MemoryContextSwitchTo(outer);
  }
  return static_cast<ChangeWriter*>(function.fn_extra);
}

void capture_row(const TriggerData& call, FmgrInfo& function) {
  ChangeWriter* writer = writer_for(call, function);
  if (writer == nullptr) return;
  writer->write(call.tg_trigslot, TRIGGER_FIRED_BY_INSERT(call.tg_event) ? 1 : -1);
  if (TRIGGER_FIRED_BY_UPDATE(call.tg_event)) writer->write(call.tg_newslot, 1);
}

// Each partition has a trigger of its own.
void capture_truncation(const TriggerData& call) {
  const Oid log = log_of(call);
  if (OidIsValid(log) && call.tg_relation->rd_rel->relkind == RELKIND_RELATION)
    log_table(log, RelationGetRelid(call.tg_relation), -1);
}

}  // namespace

bool is_capture(const Trigger& trigger) {
  return trigger.tgnargs == 1 && get_func_namespace(trigger.tgfoid) == catalog::internal_schema();
}

Oid log_of_capture(const Trigger& trigger, Oid table) {
  const Oid log = catalog::find_internal_relation(trigger.tgargs[0]);
  return list_member_oid(catalog::change_logs_over(table), log) ? log : InvalidOid;
}

WEIR_SQL_FUNCTION(weir_capture) {
  const auto* call = reinterpret_cast<const TriggerData*>(fcinfo->context);
  if (!CALLED_AS_TRIGGER(fcinfo) || call->tg_trigger->tgnargs != 1 ||
      !(TRIGGER_FIRED_FOR_ROW(call->tg_event) || TRIGGER_FIRED_BY_TRUNCATE(call->tg_event))) {
    ereport(ERROR, errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
            errmsg("this function is only for the triggers that pg_weir creates"));
  }
  if (TRIGGER_FIRED_FOR_ROW(call->tg_event)) {
    capture_row(*call, *fcinfo->flinfo);
  } else {
    capture_truncation(*call);
  }
  return PointerGetDatum(nullptr);
}

// What the monitoring views call a stream.
WEIR_SQL_FUNCTION(weir_shown_as) {
  const Oid source = catalog::source_of_log(PG_GETARG_OID(0));
  PG_RETURN_OID(OidIsValid(source) ? source : PG_GETARG_OID(0));
}

}  // namespace weir::stream
