#include "runtime/ranking/dominated_rows.h"

#include <algorithm>

#include "catalog/options.h"
#include "catalog/schema.h"
#include "pg/compat.h"
#include "pg/identity.h"
#include "pg/nodes.h"
#include "pg/rows.h"
#include "pg/transaction.h"
#include "plan/preference_call.h"
#include "plan/window_call.h"
#include "runtime/ranking/plain_preference.h"
#include "runtime/tables/table_writer.h"

extern "C" {
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_type_d.h"
#include "commands/trigger.h"
#include "executor/spi.h"
#include "parser/parse_coerce.h"
#include "storage/lmgr.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
}

namespace weir::runtime {
namespace {

constexpr std::size_t kRemovedAtOnce = 100'000;

// Reads a table, and computes for each row the inputs of a PlainPreference, the last being its
// place. Its methods raise.
class Reader {
 public:
  Reader(Oid table, const plan::PreferenceCall& call)
      : table_(table_open(table, RowExclusiveLock)),
        executor_(CreateExecutorState()),
        slot_(table_slot_create(table_, &executor_->es_tupleTable)),
        scan_(table_beginscan(table_, GetActiveSnapshot(), 0, nullptr)) {
    for (Expr* written : pg::each<Expr>(list_concat_copy(call.scores, call.keys))) {
      states_.push_back(ExecPrepareExpr(pg::with_virtual_columns(written, table_), executor_));
      types.push_back(pg::value_type_of(written));
    }
    types.push_back(pg::value_type(INT8OID));
    while (values.size() < types.size()) values.push_back({});
  }

  bool next() {
    CHECK_FOR_INTERRUPTS();
    ResetPerTupleExprContext(executor_);
    if (!table_scan_getnextslot(scan_, ForwardScanDirection, slot_)) return false;
    ExprContext* context = GetPerTupleExprContext(executor_);
    context->ecxt_scantuple = slot_;
    for (int i = 0; i < states_.size(); ++i)
      values[i].value = ExecEvalExprSwitchContext(states_[i], context, &values[i].isnull);
    values.back() = pg::datum(pack_place(slot_->tts_tid));
    return true;
  }

  // By this transaction. Of a row that is not in a heap, that is not known.
  [[nodiscard]] bool was_written_since(CommandId command) const {
    if (!TTS_IS_BUFFERTUPLE(slot_)) return true;
    HeapTupleHeader row = reinterpret_cast<BufferHeapTupleTableSlot*>(slot_)->base.tuple->t_data;
    return TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetRawXmin(row)) &&
           (HeapTupleHeaderXminFrozen(row) || HeapTupleHeaderGetCmin(row) >= command);
  }

  [[nodiscard]] MemoryContext row_memory() { return GetPerTupleMemoryContext(executor_); }

  void end() {
    table_endscan(scan_);
    ExecResetTupleTable(executor_->es_tupleTable, false);
    FreeExecutorState(executor_);
    table_close(table_, NoLock);
  }

  pg::Array<pg::ValueType> types;
  pg::Array<NullableDatum> values;

 private:
  Relation table_;
  EState* executor_;
  TupleTableSlot* slot_;
  TableScanDesc scan_;
  pg::Array<ExprState*> states_;
};

// Their places. Throws.
std::vector<std::uint64_t> find_dominated(const PreferenceConstraint& constraint,
                                          std::optional<CommandId> since) {
  const plan::PreferenceCall call =
      pg::call([&] { return plan::read_preference(constraint.preference); });
  Reader reader = pg::call([&] { return Reader(constraint.table, call); });
  PlainPreference preference(call.shape, reader.types.span(), list_length(call.keys), 1);
  std::vector<std::uint64_t> places;
  std::vector<engine::Candidate> beaten;
  const engine::BestRows::LetGo let_go = [&](engine::Candidate&& row, bool) {
    beaten.push_back(std::move(row));
  };
  for (int64 arrival = 0; pg::call([&] { return reader.next(); }); beaten.clear()) {
    const pg::InContext inside(pg::call([&] { return reader.row_memory(); }));
    engine::BestRows& band = preference.groups()[preference.group_of(reader.values.span())];
    if (!preference.offer(band, reader.values.span(), ++arrival, let_go,
                          since && !reader.was_written_since(*since)))
      places.push_back(reader.values.back().value);
    for (const engine::Candidate& row : beaten) places.push_back(preference.kept_of(row)[0].value);
  }
  pg::call([&] { reader.end(); });
  std::ranges::sort(places);
  return places;
}

void remove_rows(const PreferenceConstraint& constraint, std::span<const std::uint64_t> places) {
  const char* sql = psprintf("DELETE FROM ONLY %s WHERE ctid OPERATOR(pg_catalog.=) ANY ($1)",
                             catalog::qualified_name(constraint.table));
  if (OidIsValid(constraint.target)) {
    const char* columns = pushed_columns(constraint.table, constraint.target);
    sql = psprintf(
        "WITH beaten AS (%s RETURNING %s), "
        "pushed AS (INSERT INTO %s (%s) OVERRIDING SYSTEM VALUE TABLE beaten) SELECT FROM beaten",
        sql, columns, catalog::qualified_name(constraint.target), columns);
  }
  SPI_connect();
  ArrayBuildState* array = initArrayResult(TIDOID, CurrentMemoryContext, false);
  for (const std::uint64_t packed : places) {
    const ItemPointerData place = unpack_place(packed);
    accumArrayResult(array, PointerGetDatum(&place), false, TIDOID, CurrentMemoryContext);
  }
  Oid type = TIDARRAYOID;
  Datum argument = makeArrayResult(array, CurrentMemoryContext);
  SPIPlanPtr plan = SPI_prepare(sql, 1, &type);
  if (plan == nullptr || SPI_execute_snapshot(plan, &argument, nullptr, GetActiveSnapshot(),
                                              InvalidSnapshot, false, true, 0) < 0)
    elog(ERROR, "could not run \"%s\"", sql);
  if (SPI_processed != places.size()) {
    ereport(ERROR, errcode(ERRCODE_CHECK_VIOLATION),
            errmsg("a beaten row of \"%s\" could not be removed", get_rel_name(constraint.table)),
            errhint("A rule or a trigger has kept it from being deleted."));
  }
  SPI_finish();
}

void lock_writers(Oid constraint) {
  LockDatabaseObject(ConstraintRelationId, constraint, 1, ExclusiveLock);
}

}  // namespace

std::optional<PreferenceConstraint> preference_constraint(Oid constraint) {
  HeapTuple row = SearchSysCache1(CONSTROID, ObjectIdGetDatum(constraint));
  if (row == nullptr) return std::nullopt;
  const Oid table = reinterpret_cast<Form_pg_constraint>(GETSTRUCT(row))->conrelid;
  bool is_null = false;
  const Datum stored = SysCacheGetAttr(CONSTROID, row, Anum_pg_constraint_conbin, &is_null);
  const Node* check = is_null ? nullptr : pg::as(stringToNode(TextDatumGetCString(stored)));
  ReleaseSysCache(row);
  if (!plan::is_call_of(check, "dominated") || !OidIsValid(catalog::internal_schema()))
    return std::nullopt;
  const std::span<Node*> arguments = pg::each<Node>(pg::as<FuncExpr>(check)->args);
  if (!OidIsValid(table) || !plan::is_call_of(arguments[0], "preferring") ||
      !IsA(arguments[1], Const)) {
    ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
            errmsg("the use of weir_internal.dominated() is malformed"),
            errhint("Write CHECK PREFERRING, as a constraint of a table."));
  }
  const Const* target = pg::as<Const>(arguments[1]);
  return PreferenceConstraint{
      constraint, table, pg::as<FuncExpr>(arguments[0]),
      target->constisnull ? InvalidOid : DatumGetObjectId(target->constvalue)};
}

pg::Array<PreferenceConstraint> preference_constraints_of(Oid table) {
  pg::Array<PreferenceConstraint> found;
  const ScanKeyData is_its =
      pg::index_key(1, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(table));
  pg::scan_in_order({ConstraintRelationId, ConstraintRelidTypidNameIndexId, {is_its}, SnapshotSelf},
                    [&](pg::RowView row) {
                      if (const auto each = preference_constraint(row.oid(Anum_pg_constraint_oid)))
                        found.push_back(*each);
                      return true;
                    });
  return found;
}

List* pushed_through(Oid table) {
  List* tables = NIL;
  while (OidIsValid(table) && !list_member_oid(tables, table)) {
    tables = lappend_oid(tables, table);
    const pg::Array<PreferenceConstraint> own = preference_constraints_of(table);
    table = own.empty() ? InvalidOid : own[0].target;
  }
  return tables;
}

const char* pushed_columns(Oid table, Oid target) {
  Relation relation = table_open(table, AccessShareLock);
  StringInfo list = makeStringInfo();
  for (int i = 0; i < RelationGetNumberOfAttributes(relation); ++i) {
    const FormData_pg_attribute& column = *TupleDescAttr(RelationGetDescr(relation), i);
    if (column.attisdropped) continue;
    const AttrNumber number = get_attnum(target, NameStr(column.attname));
    if (number == InvalidAttrNumber) {
      ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
              errmsg("\"%s\", into which rows are pushed, has no column \"%s\"",
                     get_rel_name(target), NameStr(column.attname)),
              errhint("It needs each column of \"%s\", under the same name.",
                      RelationGetRelationName(relation)));
    }
    const Oid wanted = get_atttype(target, number);
    if (!can_coerce_type(1, &column.atttypid, &wanted, COERCION_ASSIGNMENT)) {
      ereport(
          ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
          errmsg("column \"%s\" of \"%s\", into which rows are pushed, cannot take type %s",
                 NameStr(column.attname), get_rel_name(target), format_type_be(column.atttypid)));
    }
    if (get_attgenerated(target, number) == '\0')
      appendStringInfo(list, "%s%s", list->len > 0 ? ", " : "",
                       quote_identifier(NameStr(column.attname)));
  }
  table_close(relation, NoLock);
  return list->data;
}

// With the lock, the latest snapshot has all that any other writer will ever have added.
void remove_dominated(const PreferenceConstraint& constraint, std::optional<CommandId> since) {
  lock_writers(constraint.constraint);
  // The writer must not choose what the owner's functions call.
  const Oid owner = catalog::owner_of(constraint.table);
  const char* path =
      psprintf("pg_catalog, %s, pg_temp",
               quote_identifier(get_namespace_name(get_rel_namespace(constraint.table))));
  const pg::SavedIdentity saved = pg::become(owner, catalog::with_option(NIL, "search_path", path));
  pg::with_latest_snapshot([&] {
    pg::entry([&] {
      const pg::OwnedContext memory("pg_weir CHECK PREFERRING");
      const pg::InContext inside(memory.get());
      const std::vector<std::uint64_t> places = find_dominated(constraint, since);
      // As for the action of a foreign key. A restricted operation could defer no trigger.
      SetUserIdAndSecContext(
          owner, saved.security_context | SECURITY_LOCAL_USERID_CHANGE | SECURITY_NOFORCE_RLS);
      for (std::span rest(places); !rest.empty();) {
        const std::size_t count = std::min(kRemovedAtOnce, rest.size());
        pg::call([&] { remove_rows(constraint, rest.first(count)); });
        rest = rest.subspan(count);
      }
    });
  });
  pg::restore(saved);
}

WEIR_SQL_FUNCTION(weir_keep_unbeaten) {
  const auto* call = pg::as<TriggerData>(fcinfo->context);
  const std::optional<PreferenceConstraint> constraint =
      CALLED_AS_TRIGGER(fcinfo) ? preference_constraint(call->tg_trigger->tgconstraint)
                                : std::nullopt;
  if (!constraint) {
    ereport(ERROR, errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
            errmsg("this function is only for the triggers of CHECK PREFERRING"));
  }
  // Before any row is locked, or two writers could wait for each other.
  TRIGGER_FIRED_BEFORE(call->tg_event) ? lock_writers(constraint->constraint)
                                       : remove_dominated(*constraint, GetActiveSnapshot()->curcid);
  PG_RETURN_POINTER(nullptr);
}

}  // namespace weir::runtime
