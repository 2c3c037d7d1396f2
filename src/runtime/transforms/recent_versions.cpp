#include "runtime/transforms/recent_versions.h"

#include "pg/guessed_row.h"
#include "pg/hash_table.h"
#include "runtime/operator.h"

extern "C" {
#include "access/xact.h"
}

namespace weir::runtime {
namespace {

// It starts afresh at this share of weir.state_memory. With so many keys, few can be hot.
constexpr std::size_t kMemoryDivisor = 32;

}  // namespace

struct RecentVersions::Version {
  uint32 hash;
  Oid table;
  TransactionId writer;  // tells it from a later row in the same place
  ItemPointerData place;
};

void RecentVersions::remember(uint32 hash, const TupleTableSlot& written) {
  if (memory_.bytes() > state_memory_bytes() / kMemoryDivisor) {
    versions_ = nullptr;
    memory_.reset();
  }
  if (versions_ == nullptr)
    versions_ = pg::make_hash_table(sizeof hash, sizeof(Version), memory_.get());
  *static_cast<Version*>(hash_search(versions_, &hash, HASH_ENTER, nullptr)) = {
      hash, written.tts_tableOid, GetCurrentTransactionId(), written.tts_tid};
}

bool RecentVersions::fetch(uint32 hash, Relation table, Snapshot snapshot,
                           TupleTableSlot* slot) const {
  if (versions_ == nullptr) return false;
  const auto* version = static_cast<Version*>(hash_search(versions_, &hash, HASH_FIND, nullptr));
  if (version == nullptr || version->table != RelationGetRelid(table)) return false;
  bool is_there = false;
  pg::visit_guessed_row(table, version->place, snapshot, [&](pg::RowView row) {
    is_there = HeapTupleHeaderGetRawXmin(row.tuple->t_data) == version->writer;
  });
  ItemPointerData place = version->place;
  return is_there && table_tuple_fetch_row_version(table, &place, SnapshotAny, slot);
}

}  // namespace weir::runtime
