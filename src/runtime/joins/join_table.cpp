#include "runtime/joins/join_table.h"

#include <array>

#include "catalog/schema.h"
#include "engine/seal.h"
#include "engine/value_bytes.h"
#include "pg/compat.h"
#include "runtime/tables/table_writer.h"

extern "C" {
#include "utils/fmgroids.h"
#include "utils/snapmgr.h"
}

namespace weir::runtime {
namespace {

using engine::Word;

enum Column { kKey = 1, kRank, kSerial, kDue, kRun };
enum Index { kByKey, kByDue };

// Raises.
Oid find_relation(const char* storage, const char* purpose) {
  return catalog::internal_relation(catalog::storage_relation_name(storage, purpose));
}

// Raises.
ScanKeyData compare(AttrNumber position, StrategyNumber strategy, int64 value) {
  constexpr std::array<RegProcedure, 5> kTests{F_INT8LT, F_INT8LE, F_INT8EQ, F_INT8GE, F_INT8GT};
  return pg::index_key(position, strategy, kTests[strategy - BTLessStrategyNumber],
                       Int64GetDatum(value));
}

Fence fence_of(pg::RowView row) { return {row.number(kRank), row.number(kSerial)}; }

}  // namespace

JoinTable::JoinTable(int number, const Context& context)
    : number_(number), storage_(context.storage) {
  pg::call([&] {
    table_ = find_relation(storage_, plan::state_purpose(number));
    key_index_ = find_relation(storage_, plan::state_purpose(number, kByKey));
  });
}

void JoinTable::write(std::span<Row> rows, engine::Arena& arena) {
  ++writes_;
  std::array<Word*, kRun> fields{};
  for (Word*& field : fields) field = arena.allocate<Word>(rows.size());
  auto* never = arena.allocate<std::uint8_t>(rows.size());
  auto* places = arena.allocate<ItemPointerData>(rows.size());
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const Row& row = rows[i];
    if (row.bytes.size() > engine::kMaxPayloadBytes) throw std::length_error("a row exceeds 1 GB");
    fields[kKey - 1][i] = row.key;
    fields[kRank - 1][i] = row.fence.first;
    fields[kSerial - 1][i] = row.fence.second;
    fields[kDue - 1][i] = row.due;
    fields[kRun - 1][i] = engine::sealed_value(row.bytes, arena);
    never[i] = row.due == engine::kNever ? 1 : 0;
    places[i] = row.place;
  }
  std::array<engine::Column, kRun> columns;
  std::ranges::transform(fields, columns.begin(), [](Word* each) { return engine::Column{each}; });
  columns[kDue - 1].nulls = never;
  write_rows(table_, columns, engine::all_rows(rows.size()), places);
  for (std::size_t i = 0; i < rows.size(); ++i) rows[i].place = places[i];
}

void JoinTable::erase(std::span<const ItemPointerData> places) const {
  if (!places.empty()) erase_rows(table_, places);
}

int64 JoinTable::greatest_key() const {
  return pg::call([&] {
    Relation table = table_open(table_, AccessShareLock);
    Relation index = index_open(key_index_, AccessShareLock);
    IndexScanDesc scan = pg::begin_index_scan(table, index, SnapshotSelf, 0);
    TupleTableSlot* slot = table_slot_create(table, nullptr);
    index_rescan(scan, nullptr, 0, nullptr, 0);
    bool is_null = false;
    const int64 key = index_getnext_slot(scan, BackwardScanDirection, slot)
                          ? DatumGetInt64(slot_getattr(slot, kKey, &is_null))
                          : kLeastRank;
    ExecDropSingleTupleTableSlot(slot);
    index_endscan(scan);
    index_close(index, NoLock);
    table_close(table, NoLock);
    return key;
  });
}

// Raises.
pg::RowView JoinTable::Reader::first(int64 key, StrategyNumber by_rank, Fence position) {
  const std::initializer_list<ScanKeyData> keys{
      compare(kKey, BTEqualStrategyNumber, key), compare(kRank, by_rank, position.first),
      compare(kSerial, BTGreaterEqualStrategyNumber, position.second)};
  if (by_key_) {
    by_key_->restart(keys);
  } else {
    by_key_.emplace(table_.table_, table_.key_index_, keys, SnapshotSelf);
  }
  return by_key_->next();
}

// Raises and throws.
std::optional<JoinTable::Row> JoinTable::Reader::read(pg::RowView row) {
  CHECK_FOR_INTERRUPTS();
  if (row.tuple == nullptr) return std::nullopt;
  const Datum stored = row.at(kRun).value;
  bytea* plain = DatumGetByteaPP(stored);
  std::string_view bytes = engine::unsealed(pg::bytes_of(PointerGetDatum(plain)));
  if (PointerGetDatum(plain) != stored) {
    bytes = detoasted_ = bytes;
    pfree(plain);
  }
  return Row{row.number(kKey), fence_of(row), row.number(kDue), bytes, row.tuple->t_self};
}

std::optional<JoinTable::Row> JoinTable::Reader::find(int64 key, Fence position) {
  return pg::call([&] {
    const Fence start{position.first, kLeastRank};
    const bool goes_on = stop_ && stop_->key == key && stop_->writes == table_.writes_ &&
                         after(stop_->fence) == position;
    pg::RowView row = goes_on ? by_key_->next() : first(key, BTGreaterEqualStrategyNumber, start);
    bool is_open = true;
    // Any number of runs may end in this rank, so they are not gone through.
    if (row.tuple != nullptr && fence_of(row) < position) {
      row = first(key, BTEqualStrategyNumber, position);
      is_open = row.tuple == nullptr;
      if (is_open) row = first(key, BTGreaterStrategyNumber, start);
    }
    stop_.reset();
    if (is_open && row.tuple != nullptr && fence_of(row) != kLastFence)
      stop_ = {key, fence_of(row), table_.writes_};
    return read(row);
  });
}

void JoinTable::Reader::start_due(int64 from, int64 below) {
  pg::call([&] {
    by_due_ = pg::OrderedScan(
        table_.table_, find_relation(table_.storage_, plan::state_purpose(table_.number_, kByDue)),
        {compare(1, BTGreaterEqualStrategyNumber, from), compare(1, BTLessStrategyNumber, below)},
        SnapshotSelf);
  });
}

std::optional<JoinTable::Row> JoinTable::Reader::next_due() {
  return pg::call([&] { return read(by_due_->next()); });
}

void JoinTable::Reader::end() {
  stop_.reset();
  for (std::optional<pg::OrderedScan>* scan : {&by_key_, &by_due_}) {
    if (*scan) pg::call([&] { (*scan)->end(); });
    scan->reset();
  }
}

}  // namespace weir::runtime
