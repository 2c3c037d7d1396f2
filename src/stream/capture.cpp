// The trigger that writes a table's changes to a change log; ddl/followed_tables.h puts it in
// place. Whoever may write the table needs no right on the log. All of it raises.

#include "catalog/change_log.h"
#include "catalog/schema.h"
#include "stream/change_writer.h"

extern "C" {
#include "commands/trigger.h"
#include "utils/rel.h"
}

namespace weir::stream {
namespace {

// InvalidOid for a trigger that has come without its log, as in a dump of just the table.
Oid log_of(const TriggerData& call) {
  const Oid log = catalog::find_internal_relation(call.tg_trigger->tgargs[0]);
  const List* logs = catalog::change_logs_over(RelationGetRelid(call.tg_relation));
  return list_member_oid(logs, log) ? log : InvalidOid;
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
