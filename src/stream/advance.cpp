// weir.advance(): writes a punctuation. All of it raises.

#include "catalog/schema.h"
#include "stream/clock.h"
#include "stream/signals.h"
#include "stream/writer.h"

extern "C" {
#include "storage/lmgr.h"
#include "utils/acl.h"
#include "utils/fmgrprotos.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"
}

namespace weir::stream {
namespace {

void check_is_stream(Oid relation) {
  const char* name = get_rel_name(relation);
  if (name == nullptr) {
    ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
            errmsg("relation with OID %u does not exist", relation));
  }
  if (!catalog::is_stream(relation) || catalog::is_internal(relation)) {
    ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE), errmsg("\"%s\" is not a stream", name),
            errhint("Only a stream has a clock. Name one that is in weir.streams."));
  }
}

// Checks the arguments, and locks the stream as an INSERT would.
Oid stream_to_advance(FunctionCallInfo fcinfo) {
  signals();
  PreventCommandIfReadOnly("weir.advance()");
  if (PG_ARGISNULL(0) || PG_ARGISNULL(1)) {
    ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
            errmsg("the arguments of weir.advance() must not be null"));
  }
  if (TIMESTAMP_NOT_FINITE(PG_GETARG_TIMESTAMP(1))) {
    ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
            errmsg("a stream cannot be advanced to an infinite time"),
            errhint("To close all windows, give a time after the last of them."));
  }
  const Oid stream = PG_GETARG_OID(0);
  check_is_stream(stream);
  if (pg_class_aclcheck(stream, GetUserId(), ACL_INSERT) != ACLCHECK_OK) {
    aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_FOREIGN_TABLE, get_rel_name(stream));
  }
  LockRelationOid(stream, RowExclusiveLock);
  check_is_stream(stream);
  return stream;
}

}  // namespace

WEIR_SQL_FUNCTION(weir_advance) {
  const Oid stream = stream_to_advance(fcinfo);
  const engine::Wall time = Timekeeping::of(stream).wall(PG_GETARG_TIMESTAMPTZ(1));
  punctuate(stream, time.time + time.offset);
  PG_RETURN_VOID();
}

WEIR_SQL_FUNCTION(weir_advance_local) {
  const Oid stream = stream_to_advance(fcinfo);
  const Datum time = PG_GETARG_DATUM(1);
  const bool is_local = Timekeeping::of(stream).zone != nullptr;
  punctuate(stream,
            DatumGetTimestamp(is_local ? time : DirectFunctionCall1(timestamp_timestamptz, time)));
  PG_RETURN_VOID();
}

}  // namespace weir::stream
