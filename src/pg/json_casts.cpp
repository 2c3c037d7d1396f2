#include "pg/json_casts.h"

#include "pg/memory.h"
#include "pg/type_parts.h"

extern "C" {
#include "access/htup_details.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "funcapi.h"
#include "parser/parse_coerce.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
#include "utils/typcache.h"
}

namespace weir::pg {
namespace {

bool has_foreign_cast(Oid type, int32 /*typmod*/) {
  Oid function = InvalidOid;
  return type >= FirstNormalObjectId &&
         find_coercion_pathway(JSONOID, type, COERCION_EXPLICIT, &function) == COERCION_PATH_FUNC &&
         !has_privs_of_role(GetSysCacheOid1(PROCOID, Anum_pg_proc_proowner, function), GetUserId());
}

bool needs_text(const FormData_pg_attribute* field) {
  return (field->atttypid >= FirstNormalObjectId || field->atttypid == RECORDOID) &&
         any_part_of_type(field->atttypid, field->atttypmod, has_foreign_cast);
}

Datum with_texts(HeapTupleHeader row, TupleDesc fields) {
  TupleDesc shown = CreateTupleDescCopy(fields);
  shown->tdtypeid = RECORDOID;
  shown->tdtypmod = -1;
  Array<Datum> values;
  Array<bool> nulls;
  for (int i = 0; i < fields->natts; ++i) {
    const FormData_pg_attribute* field = TupleDescAttr(fields, i);
    const AttrNumber number = field->attnum;
    bool& is_null = nulls.push_back(false);
    Datum& value = values.push_back(GetAttributeByNum(row, number, &is_null));
    if (!needs_text(field)) continue;
    TupleDescInitEntry(shown, number, NameStr(field->attname), TEXTOID, -1, 0);
    if (is_null) continue;
    Oid output = InvalidOid;
    bool is_varlena = false;
    getTypeOutputInfo(field->atttypid, &output, &is_varlena);
    value = CStringGetTextDatum(OidOutputFunctionCall(output, value));
  }
  return HeapTupleGetDatum(heap_form_tuple(BlessTupleDesc(shown), values.begin(), nulls.begin()));
}

}  // namespace

Datum without_foreign_casts(Datum record) {
  HeapTupleHeader row = DatumGetHeapTupleHeader(record);
  TupleDesc fields =
      lookup_rowtype_tupdesc(HeapTupleHeaderGetTypeId(row), HeapTupleHeaderGetTypMod(row));
  bool is_safe = true;
  for (int i = 0; is_safe && i < fields->natts; ++i)
    is_safe = !needs_text(TupleDescAttr(fields, i));
  if (!is_safe) record = with_texts(row, fields);
  ReleaseTupleDesc(fields);
  return record;
}

}  // namespace weir::pg
