#include "runtime/windows/queue_table.h"

#include <algorithm>
#include <array>

#include "catalog/schema.h"
#include "engine/value_bytes.h"
#include "pg/row_codec.h"
#include "runtime/tables/table_writer.h"
#include "stream/numbers.h"

extern "C" {
#include "access/heapam.h"
#include "access/xact.h"
#include "catalog/indexing.h"
#include "utils/fmgroids.h"
#include "utils/snapmgr.h"
}

namespace weir::runtime {
namespace {

using engine::Row;
using engine::Word;

enum Column { kQueue = 1, kPartition, kNextKey, kSerial, kBatch };

// A chunk is decoded whole, and its table row copied, for any one row that is taken from it.
constexpr std::size_t kChunkValues = 768;
constexpr std::size_t kLeastChunkRows = 16;
constexpr std::size_t kChunkBytes = 4096;  // of by-reference values

// Raises.
ScanKeyData compare(Column column, StrategyNumber strategy, int64 value) {
  const RegProcedure test = strategy == BTEqualStrategyNumber  ? F_INT8EQ
                            : strategy == BTLessStrategyNumber ? F_INT8LT
                                                               : F_INT8GE;
  return pg::index_key(column, strategy, test, Int64GetDatum(value));
}

}  // namespace

QueueTable::QueueTable(int number, std::vector<pg::ValueType> types, const Context& context)
    : number_(number), types_(std::move(types)) {
  for (std::size_t i = 0; i < types_.size(); ++i) {
    if (!types_[i].by_value) by_reference_.push_back(i);
  }
  pg::call([&] {
    table_ = catalog::internal_relation(catalog::storage_relation_name(context.storage, "queues"));
    index_ =
        catalog::internal_relation(catalog::storage_relation_name(context.storage, "queues$key"));
  });
}

Row QueueTable::end_of_chunk(std::span<const engine::Column> columns,
                             const engine::Word* partitions, Row first, Row rows) const {
  const std::size_t most_rows = std::max(kChunkValues / types_.size(), kLeastChunkRows);
  const auto limit = static_cast<Row>(std::min<std::size_t>(rows, first + most_rows));
  std::size_t bytes = 0;
  Row row = first;
  for (; row < limit && partitions[row] == partitions[first] && bytes < kChunkBytes; ++row) {
    for (const std::size_t i : by_reference_) {
      if (!columns[i].is_null(row))
        bytes += engine::value_bytes(types_[i].layout(), columns[i].values[row]).size();
    }
  }
  return row;
}

void QueueTable::append(std::span<const engine::Column> columns, const engine::Word* partitions,
                        Row rows, engine::Arena& arena) const {
  engine::BatchBuilder builder;
  for (const pg::ValueType& type : types_) builder.add_column(type.stored_layout());
  std::array<Word*, kBatch> fields{};
  for (Word*& field : fields) field = arena.allocate<Word>(rows);
  Row chunks = 0;
  std::string stored;

  const pg::OwnedContext scratch("pg_weir queue");
  pg::call_in(scratch.get(), [&] {
    for (Row row = 0; row < rows;) {
      const Row first = row;
      row = end_of_chunk(columns, partitions, first, rows);
      builder.truncate(0);
      for (std::size_t i = 0; i < types_.size(); ++i) {
        const engine::Column& column = columns[i];
        if (types_[i].by_value && !types_[i].stored_as_text && column.nulls == nullptr) {
          builder.append_words(i, {column.values + first, column.values + row});
          continue;
        }
        for (Row each = first; each < row; ++each)
          pg::append_value(builder, i, types_[i], column.values[each], column.is_null(each));
      }
      builder.end_rows(row - first);
      stored.clear();
      builder.encode(0, builder.rows(), stored);
      if (stored.size() > engine::kMaxPayloadBytes) throw std::length_error("a row exceeds 1 GB");
      fields[kQueue - 1][chunks] = number_;
      fields[kPartition - 1][chunks] = partitions[first];
      fields[kNextKey - 1][chunks] = columns[0].values[first];
      fields[kSerial - 1][chunks] = stream::next_id();
      fields[kBatch - 1][chunks++] =
          engine::value_from_bytes({engine::Layout::Kind::kVarlena}, stored, arena);
    }
  });
  std::array<engine::Column, kBatch> written;
  std::ranges::transform(fields, written.begin(),
                         [](Word* field) { return engine::Column{field}; });
  write_rows(table_, written, engine::all_rows(chunks), nullptr);
}

std::span<const engine::Column> QueueTable::decode(std::string_view bytes,
                                                   engine::Arena& arena) const {
  const engine::BatchDecoder decoder(bytes);
  auto* columns = arena.allocate<engine::Column>(types_.size());
  for (std::size_t i = 0; i < types_.size(); ++i)
    columns[i] = pg::decode_column(decoder, i, types_[i], arena);
  return {columns, types_.size()};
}

std::vector<int64> QueueTable::keys_in(std::string_view bytes, engine::Arena& arena) const {
  const engine::BatchDecoder decoder(bytes);
  if (decoder.columns() != types_.size())
    throw engine::CorruptData("rows that wait do not have their query's columns");
  const engine::Arena::Mark mark = arena.mark();
  const engine::Column column = decoder.decode(0, {}, arena);
  std::vector<int64> keys(column.values, column.values + decoder.rows());
  if (column.nulls != nullptr || !std::ranges::is_sorted(keys))
    throw engine::CorruptData("rows that wait are out of order");
  arena.rewind(mark);
  return keys;
}

QueueTable::Scan::Scan(const QueueTable& table)
    : number_(table.number_),
      table_(pg::call([&] { return table_open(table.table_, RowExclusiveLock); })),
      slot_(pg::call([&] { return table_slot_create(table_, nullptr); })),
      scan_(pg::call([&] {
        const ScanKeyData any = compare(kQueue, BTEqualStrategyNumber, number_);
        return pg::OrderedScan(table.table_, table.index_, {any, any, any, any}, SnapshotSelf);
      })) {}

void QueueTable::Scan::restart(int64 partition, int64 from, int64 below) {
  pg::call([&] {
    scan_.restart({compare(kQueue, BTEqualStrategyNumber, number_),
                   compare(kPartition, BTEqualStrategyNumber, partition),
                   compare(kNextKey, BTGreaterEqualStrategyNumber, from),
                   compare(kNextKey, BTLessStrategyNumber, below)});
  });
}

std::optional<QueueTable::Chunk> QueueTable::Scan::next() {
  return pg::call([&]() -> std::optional<Chunk> {
    CHECK_FOR_INTERRUPTS();
    const pg::RowView row = scan_.next();
    if (row.tuple == nullptr) return std::nullopt;
    return Chunk{row.tuple->t_self, row.number(kNextKey), row.number(kSerial)};
  });
}

// Raises and throws.
pg::RowView QueueTable::Scan::fetch(const Chunk& chunk) {
  ItemPointerData place = chunk.place;
  if (!table_tuple_fetch_row_version(table_, &place, SnapshotSelf, slot_))
    throw engine::CorruptData("rows that wait are missing");
  return {table_, ExecFetchSlotHeapTuple(slot_, false, nullptr)};
}

std::string QueueTable::Scan::bytes_of(const Chunk& chunk) {
  std::string bytes;
  pg::call([&] {
    const Datum stored = fetch(chunk).at(kBatch).value;
    bytea* plain = DatumGetByteaPP(stored);
    bytes = pg::bytes_of(PointerGetDatum(plain));
    if (PointerGetDatum(plain) != stored) pfree(plain);
  });
  return bytes;
}

void QueueTable::Scan::update(const Chunk& chunk) {
  pg::call([&] {
    ItemPointerData place = chunk.place;
    if (chunk.next_key == engine::kNever) return simple_heap_delete(table_, &place);
    const pg::RowView old = fetch(chunk);
    HeapTuple tuple = pg::form_row(RelationGetDescr(table_),
                                   {old.at(kQueue), old.at(kPartition), pg::datum(chunk.next_key),
                                    old.at(kSerial), old.at(kBatch)});
    CatalogTupleUpdate(table_, &place, tuple);
    heap_freetuple(tuple);
  });
}

void QueueTable::Scan::end() {
  pg::call([&] {
    scan_.end();
    ExecDropSingleTupleTableSlot(slot_);
    table_close(table_, NoLock);
    CommandCounterIncrement();
  });
}

}  // namespace weir::runtime
