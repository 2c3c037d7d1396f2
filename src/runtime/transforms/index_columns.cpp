#include "runtime/transforms/index_columns.h"

#include <span>

#include "pg/compat.h"
#include "pg/nodes.h"

extern "C" {
#include "access/sysattr.h"
#include "common/hashfn.h"
#include "optimizer/optimizer.h"
#include "utils/datum.h"
#include "utils/rel.h"
}

namespace weir::runtime {
namespace {

void add_columns(Bitmapset*& columns, std::span<const AttrNumber> added) {
  for (const AttrNumber column : added) {
    if (column > 0) columns = bms_add_member(columns, column - FirstLowInvalidHeapAttributeNumber);
  }
}

void add_columns(Bitmapset*& columns, const IndexInfo& index) {
  pull_varattnos(pg::as(index.ii_Expressions), 1, &columns);
  pull_varattnos(pg::as(index.ii_Predicate), 1, &columns);
  if (index.ii_Unique || index.ii_ExclusionOps != nullptr)
    add_columns(columns, std::span(index.ii_IndexAttrNumbers, index.ii_NumIndexKeyAttrs));
}

}  // namespace

Bitmapset* key_columns(const ResultRelInfo* target) {
  Bitmapset* columns = nullptr;
  for (int i = 0; i < target->ri_NumIndices; ++i)
    add_columns(columns, *target->ri_IndexRelationInfo[i]);
  for (const auto* key :
       pg::each<ForeignKeyCacheInfo>(RelationGetFKeyList(target->ri_RelationDesc)))
    add_columns(columns, std::span(key->conkey, key->nkeys));
  return columns;
}

Bitmapset* arbiter_columns(const ResultRelInfo* target) {
  Bitmapset* columns = nullptr;
  for (int i = 0; i < target->ri_NumIndices; ++i) {
    if (list_member_oid(target->ri_onConflictArbiterIndexes,
                        RelationGetRelid(target->ri_IndexRelationDescs[i]))) {
      add_columns(columns, *target->ri_IndexRelationInfo[i]);
    }
  }
  return columns;
}

uint32 hash_columns(const Bitmapset* columns, TupleTableSlot* row) {
  slot_getallattrs(row);
  uint32 hash = 0;
  for (int member = -1; (member = bms_next_member(columns, member)) >= 0;) {
    const int i = member + FirstLowInvalidHeapAttributeNumber - 1;
    if (i < 0 || row->tts_isnull[i]) continue;
    const FormData_pg_attribute* column = TupleDescAttr(row->tts_tupleDescriptor, i);
    hash =
        hash_combine(hash, datum_image_hash(row->tts_values[i], column->attbyval, column->attlen));
  }
  return hash;
}

bool differ(const Bitmapset* columns, TupleTableSlot* one, TupleTableSlot* other) {
  slot_getallattrs(one);
  slot_getallattrs(other);
  for (int member = -1; (member = bms_next_member(columns, member)) >= 0;) {
    const int i = member + FirstLowInvalidHeapAttributeNumber - 1;
    if (i < 0 || one->tts_isnull[i] != other->tts_isnull[i]) return true;
    const FormData_pg_attribute* column = TupleDescAttr(one->tts_tupleDescriptor, i);
    if (!other->tts_isnull[i] && !datum_image_eq(one->tts_values[i], other->tts_values[i],
                                                 column->attbyval, column->attlen)) {
      return true;
    }
  }
  return false;
}

}  // namespace weir::runtime
