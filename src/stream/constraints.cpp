#include "stream/constraints.h"

#include "catalog/schema.h"
#include "catalog/stream.h"
#include "pg/compat.h"
#include "pg/transaction.h"
#include "stream/scan.h"

extern "C" {
#include "access/table.h"
#include "nodes/makefuncs.h"
#include "utils/lsyscache.h"
#include "utils/partcache.h"
#include "utils/rel.h"
#include "utils/ruleutils.h"
}

namespace weir::stream {
namespace {

NullTest* is_not_null(const FormData_pg_attribute& column) {
  auto* test = makeNode(NullTest);
  test->arg =
      &makeVar(1, column.attnum, column.atttypid, column.atttypmod, column.attcollation, 0)->xpr;
  test->nulltesttype = IS_NOT_NULL;
  test->location = -1;
  return test;
}

// A restore attaches partitions before it has loaded and indexed their logs.
bool is_being_restored(Oid stream) {
  const char* storage = catalog::stream_options(stream).storage;
  return !OidIsValid(
      catalog::find_internal_relation(catalog::storage_relation_name(storage, "log0$key")));
}

}  // namespace

List* trusted_conditions(Oid stream) {
  Relation relation = table_open(stream, AccessShareLock);
  TupleDesc descriptor = RelationGetDescr(relation);
  List* conditions = RelationGetPartitionQual(relation);
  for (int i = 0; i < descriptor->natts; ++i) {
    const FormData_pg_attribute& column = *TupleDescAttr(descriptor, i);
    if (pg::has_valid_not_null(descriptor, i) && column.attgenerated == '\0') {
      conditions = lappend(conditions, is_not_null(column));
    }
  }
  for (int i = 0; descriptor->constr != nullptr && i < descriptor->constr->num_check; ++i) {
    const ConstrCheck& check = descriptor->constr->check[i];
    if (check.ccvalid) conditions = lappend(conditions, stringToNode(check.ccbin));
  }
  table_close(relation, NoLock);
  return conditions;
}

void check_new_conditions(Oid stream, const List* before) {
  if (is_being_restored(stream)) return;
  for (Expr* condition : pg::each<Expr>(list_difference(trusted_conditions(stream), before))) {
    if (pg::with_latest_snapshot([&] { return all_events_pass(stream, condition); })) continue;
    const char* name = get_rel_name(stream);
    ereport(
        ERROR,
        errcode(IsA(condition, NullTest) ? ERRCODE_NOT_NULL_VIOLATION : ERRCODE_CHECK_VIOLATION),
        errmsg("an event in stream \"%s\" violates the new constraint", name),
        errdetail(
            "It fails %s.",
            deparse_expression(pg::as(condition), deparse_context_for(name, stream), false, false)),
        errhint(
            "TRUNCATE the stream first. A CHECK that is NOT VALID applies to new events only."));
  }
}

}  // namespace weir::stream
