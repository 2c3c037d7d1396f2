#include "runtime/tables/key_probe.h"

#include <array>

#include "catalog/schema.h"
#include "pg/compat.h"
#include "pg/rows.h"

extern "C" {
#include "common/hashfn.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"
}

namespace weir::runtime {
namespace {

IndexScanDesc begin_scan(Relation table, const char* index, int keys) {
  return pg::begin_index_scan(table, index_open(catalog::internal_relation(index), AccessShareLock),
                              SnapshotSelf, keys);
}

void end_scan(IndexScanDesc scan) {
  if (scan == nullptr) return;
  Relation index = scan->indexRelation;
  index_endscan(scan);
  index_close(index, NoLock);
}

}  // namespace

KeyHasher::KeyHasher(const plan::TableLayout& layout) : layout_(&layout) {
  for (const pg::KeyType& key : layout.key_types) {
    TypeCacheEntry* type = lookup_type_cache(key.value.base, TYPECACHE_HASH_PROC_FINFO);
    // The hash of an enum is that of an OID, which a dump does not keep.
    const bool stable = OidIsValid(type->hash_proc) && !key.value.stored_as_text;
    functions_.push_back(stable ? &type->hash_proc_finfo : nullptr);
  }
}

int32 KeyHasher::hash(std::span<const engine::Column> keys, engine::Row row) const {
  uint32 hash = 0;
  for (int i = 0; i < functions_.size(); ++i) {
    if (keys[i].is_null(row)) continue;
    const pg::ValueType& type = layout_->key_types[i].value;
    if (functions_[i] != nullptr) {
      const Datum part = FunctionCall1Coll(functions_[i], type.collation, keys[i].values[row]);
      hash = hash_combine(hash, DatumGetUInt32(part));
    }
  }
  return static_cast<int32>(hash >> 1U);
}

int32 KeyHasher::stored_hash(std::span<const engine::Column> keys, engine::Row row) const {
  std::size_t bytes = 0;
  for (int i = 0; i < functions_.size(); ++i) {
    if (keys[i].is_null(row)) continue;
    const int length = layout_->key_types[i].value.length;
    bytes += MAXALIGN(length > 0 ? length : VARHDRSZ + engine::payload(keys[i].values[row]).size());
  }
  return layout_->has_btree && bytes <= plan::kLongestIndexedKey ? plan::kIndexedKey
                                                                 : hash(keys, row);
}

KeyProbe::KeyProbe(Oid table, const char* storage, const plan::TableLayout& layout)
    : layout_(&layout),
      table_(table_open(table, AccessShareLock)),
      slot_(table_slot_create(table_, nullptr)),
      hasher_(layout) {
  for (const pg::KeyType& type : layout.key_types) {
    ScanKeyData& test = equal_.push_back({});
    ScanKeyEntryInitialize(&test, 0, static_cast<AttrNumber>(equal_.size()), BTEqualStrategyNumber,
                           InvalidOid, type.value.collation, get_opcode(type.equality), 0);
  }
  if (layout.has_btree) {
    btree_ = begin_scan(table_, plan::index_name(storage, layout, false), equal_.size());
  }
  if (layout.hash_column >= 0)
    hashes_ = begin_scan(table_, plan::index_name(storage, layout, true), layout.by_group ? 2 : 1);
}

TupleTableSlot* KeyProbe::find(std::span<const engine::Column> keys, engine::Row row) {
  CHECK_FOR_INTERRUPTS();
  bool found = false;
  if (equal_.empty()) {
    TableScanDesc scan = table_beginscan_strat(table_, SnapshotSelf, 0, nullptr, false, false);
    found = table_scan_getnextslot(scan, ForwardScanDirection, slot_);
    if (found) ExecMaterializeSlot(slot_);
    table_endscan(scan);
  }
  // Equal keys may differ in length, so that either index may have it.
  found = found || (btree_ != nullptr && find_in_btree(keys, row)) ||
          (hashes_ != nullptr && find_by_hash(keys, row));
  if (!found) return nullptr;
  slot_getallattrs(slot_);
  return slot_;
}

bool KeyProbe::find_in_btree(std::span<const engine::Column> keys, engine::Row row) {
  for (int i = 0; i < equal_.size(); ++i) {
    equal_[i].sk_flags = keys[i].is_null(row) ? SK_ISNULL | SK_SEARCHNULL : 0;
    equal_[i].sk_argument = keys[i].is_null(row) ? 0 : keys[i].values[row];
  }
  index_rescan(btree_, equal_.begin(), equal_.size(), nullptr, 0);
  return index_getnext_slot(btree_, ForwardScanDirection, slot_);
}

bool KeyProbe::find_by_hash(std::span<const engine::Column> keys, engine::Row row) {
  const AttrNumber count = layout_->by_group ? 2 : 1;
  std::array<ScanKeyData, 2> tests{};
  if (layout_->by_group)
    tests[0] = pg::index_key(1, BTEqualStrategyNumber, F_INT8EQ, keys[0].values[row]);
  tests[count - 1] =
      pg::index_key(count, BTEqualStrategyNumber, F_INT4EQ, Int32GetDatum(hasher_.hash(keys, row)));
  index_rescan(hashes_, tests.data(), count, nullptr, 0);
  while (index_getnext_slot(hashes_, ForwardScanDirection, slot_)) {
    CHECK_FOR_INTERRUPTS();
    if (has_key(keys, row)) return true;
  }
  return false;
}

bool KeyProbe::has_key(std::span<const engine::Column> keys, engine::Row row) const {
  for (int i = 0; i < equal_.size(); ++i) {
    bool is_null = false;
    const Datum stored = slot_getattr(slot_, layout_->key_columns[i] + 1, &is_null);
    if (is_null != keys[i].is_null(row)) return false;
    if (!is_null && !DatumGetBool(FunctionCall2Coll(&equal_[i].sk_func, equal_[i].sk_collation,
                                                    stored, keys[i].values[row]))) {
      return false;
    }
  }
  return true;
}

void KeyProbe::end() {
  ExecDropSingleTupleTableSlot(slot_);
  end_scan(btree_);
  end_scan(hashes_);
  table_close(table_, NoLock);
}

}  // namespace weir::runtime
