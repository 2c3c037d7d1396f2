#include "runtime/connectors/seen_keys.h"

#include <xxhash.h>

#include <array>

#include "catalog/internal_index.h"
#include "pg/rows.h"

extern "C" {
#include "access/xact.h"
#include "catalog/indexing.h"
#include "utils/fmgroids.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"
}

namespace weir::runtime {
namespace {

constexpr int kSeenAt = 3;

// A key that comes again has its time renewed only after this part of dedup_retention.
constexpr int64 kRenewalsPerRetention = 8;

// The first seed is the version of this form. The same values in other columns are another key.
XXH128_canonical_t hash_of_key(std::string_view slots, std::span<const format::Field> key) {
  XXH128_hash_t hash = XXH3_128bits_withSeed(slots.data(), slots.size(), 1);
  for (const format::Field field : key) {
    const std::array parts{
        hash, XXH3_128bits_withSeed(field.data(), field.size(), field.data() == nullptr ? 1 : 0)};
    hash = XXH3_128bits(parts.data(), sizeof parts);
  }
  XXH128_canonical_t bytes;
  XXH128_canonicalFromHash(&bytes, hash);
  return bytes;
}

// It sees this command's own rows. No other transaction writes the stream's.
pg::OrderedScan scan_seen(const char* index, Oid stream, ScanKeyData second) {
  const Oid table = catalog::internal_relation("_seen_keys");
  LockRelationOid(table, RowExclusiveLock);
  return {table,
          catalog::internal_index(table, index),
          {pg::index_key(1, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(stream)), second},
          SnapshotSelf};
}

}  // namespace

bool note_key(const connector::Definition& definition, std::span<const format::Field> key) {
  const XXH128_canonical_t hash = hash_of_key(definition.key_slots, key);
  const Datum uuid = PointerGetDatum(&hash);
  const TimestampTz now = GetCurrentTransactionStartTimestamp();
  const std::initializer_list<NullableDatum> values{pg::datum(ObjectIdGetDatum(definition.stream)),
                                                    pg::datum(uuid), pg::datum(now)};
  pg::OrderedScan scan = scan_seen("_seen_keys_pkey", definition.stream,
                                   pg::index_key(2, BTEqualStrategyNumber, F_UUID_EQ, uuid));
  const pg::RowView row = scan.next();
  const bool is_new = row.tuple == nullptr;
  if (is_new) {
    pg::insert_row(RelationGetRelid(row.table), values);
  } else if (now - row.number(kSeenAt) > definition.dedup_retention / kRenewalsPerRetention) {
    CatalogTupleUpdate(row.table, &row.tuple->t_self,
                       pg::form_row(RelationGetDescr(row.table), values));
  }
  scan.end();
  return is_new;
}

void forget_old_keys(const connector::Definition& definition) {
  if (definition.dedup_retention == PG_INT64_MAX) return;
  const TimestampTz oldest = GetCurrentTransactionStartTimestamp() - definition.dedup_retention -
                             definition.dedup_retention / kRenewalsPerRetention;
  pg::scan_in_order(scan_seen("_seen_keys_age", definition.stream,
                              pg::index_key(2, BTLessStrategyNumber, F_TIMESTAMPTZ_LT,
                                            TimestampTzGetDatum(oldest))),
                    [](pg::RowView row) {
                      CatalogTupleDelete(row.table, &row.tuple->t_self);
                      return true;
                    });
}

}  // namespace weir::runtime
