#include "runtime/joins/answer_queues.h"

#include <algorithm>
#include <array>

#include "catalog/schema.h"
#include "engine/seal.h"
#include "engine/value_bytes.h"
#include "runtime/tables/table_writer.h"
#include "stream/numbers.h"

extern "C" {
#include "utils/fmgroids.h"
#include "utils/snapmgr.h"
}

namespace weir::runtime {
namespace {

using engine::GroupId;

enum Column { kHash = 1, kSerial, kImage, kAnswers };

constexpr char kVersion = 1;

// A chunk that is partly taken is written again, so it is kept small enough to stay inline.
constexpr std::size_t kChunkBytes = 1800;
constexpr std::size_t kWrittenBytes = std::size_t{1} << 20U;

// These two raise.
ScanKeyData hash_is(int64 hash) {
  return pg::index_key(kHash, BTEqualStrategyNumber, F_INT8EQ, Int64GetDatum(hash));
}
ScanKeyData serial_after(int64 serial) {
  return pg::index_key(kSerial, BTGreaterStrategyNumber, F_INT8GT, Int64GetDatum(serial));
}

AnswerQueues::Item read_item(engine::ByteReader& in) {
  const std::uint64_t length = in.varint();
  if (length == 0) return std::nullopt;
  return in.raw(length - 1);
}

// The fewest whole items that have `wanted` bytes, or else all.
std::string_view first_items(std::string_view items, std::size_t wanted) {
  if (items.size() <= wanted) return items;
  engine::ByteReader in(items);
  while (items.size() - in.remaining() < wanted) read_item(in);
  return items.substr(0, items.size() - in.remaining());
}

}  // namespace

// Writes chunks, a batch at a time.
class AnswerQueues::Chunks {
 public:
  Chunks(Oid table, engine::Arena& arena) : table_(table), arena_(arena), mark_(arena.mark()) {}

  void add(const ImageSet& rows, GroupId id, int64 serial, std::string_view items,
           ItemPointerData place) {
    if (std::max(items.size() + 1, rows.image(id).size()) > engine::kMaxPayloadBytes)
      throw std::length_error("a row that has to be remembered exceeds 1 GB");
    chunk_.assign(1, kVersion).append(items);
    values_[kHash - 1].push_back(rows.hash(id));
    values_[kSerial - 1].push_back(serial);
    values_[kImage - 1].push_back(engine::sealed_value(rows.image(id), arena_));
    values_[kAnswers - 1].push_back(engine::sealed_value(chunk_, arena_));
    places_.push_back(place);
    bytes_ += chunk_.size() + rows.image(id).size();
    if (places_.size() == engine::kBatchRows || bytes_ > kWrittenBytes) write();
  }

  void write() {
    if (places_.empty()) return;
    std::array<engine::Column, kAnswers> columns;
    std::ranges::transform(values_, columns.begin(),
                           [](const auto& values) { return engine::Column{values.data()}; });
    write_rows(table_, columns, engine::all_rows(places_.size()), places_.data());
    for (auto& values : values_) values.clear();
    places_.clear();
    bytes_ = 0;
    arena_.rewind(mark_);
  }

 private:
  Oid table_;
  engine::Arena& arena_;
  engine::Arena::Mark mark_;
  std::array<std::vector<engine::Word>, kAnswers> values_;
  std::vector<ItemPointerData> places_;
  std::size_t bytes_ = 0;
  std::string chunk_;
};

AnswerQueues::AnswerQueues(const char* storage, int table) {
  pg::call_in(garbage_.get(), [&] {
    table_ = find_state_table(storage, table);
    index_ = find_state_index(storage, table, 0);
  });
}

GroupId AnswerQueues::queue_of(std::string_view row) {
  const GroupId id = rows_.insert(row);
  if (id == queues_.size()) queues_.emplace_back(&memory_);
  return id;
}

void AnswerQueues::put(std::string_view row, Item item) {
  std::string length;
  engine::ByteWriter(length).varint(item ? item->size() + 1 : 0);
  queues_[queue_of(row)].tail.bytes.append(length).append(item.value_or(""));
}

// Raises.
pg::OrderedScan AnswerQueues::open_scan() const {
  return {table_, index_, {hash_is(0), serial_after(0)}, SnapshotSelf};
}

// Unless the last still has items. Raises and throws.
void AnswerQueues::read_next_chunk(GroupId id, pg::OrderedScan& scan) {
  Queue& queue = queues_[id];
  if (!queue.has_chunks || !queue.head.rest().empty()) return;
  CHECK_FOR_INTERRUPTS();
  scan.restart({hash_is(rows_.hash(id)), serial_after(queue.serial)});
  const auto bytes_in = [&](pg::RowView row, Column column) {
    MemoryContext outer = MemoryContextSwitchTo(garbage_.get());
    const std::string_view bytes = pg::bytes_of(row.at(column).value);
    MemoryContextSwitchTo(outer);
    return engine::unsealed(bytes);
  };
  garbage_.reset();
  pg::RowView row = scan.next();
  while (row.tuple != nullptr && bytes_in(row, kImage) != rows_.image(id)) row = scan.next();
  queue.has_chunks = row.tuple != nullptr;
  if (!queue.has_chunks) return;
  const std::string_view chunk = bytes_in(row, kAnswers);
  if (chunk.size() < 2 || chunk[0] != kVersion)
    throw engine::CorruptData("a row's answers are of an unknown version");
  queue.head.bytes = chunk.substr(1);
  queue.head.taken = 0;
  queue.place = row.tuple->t_self;
  queue.serial = row.number(kSerial);
}

void AnswerQueues::prefetch(const std::string_view* images, engine::Selection rows,
                            std::size_t most_bytes) {
  pg::call([&] {
    pg::OrderedScan scan = open_scan();
    for (std::size_t i = 0; i < rows.size() && bytes() < most_bytes; ++i)
      read_next_chunk(queue_of(images[rows[i]]), scan);
    scan.end();
  });
}

AnswerQueues::Item AnswerQueues::take(std::string_view row) {
  const GroupId id = queue_of(row);
  Queue& queue = queues_[id];
  if (queue.has_chunks && queue.head.rest().empty()) prefetch(&row, engine::all_rows(1), SIZE_MAX);
  Items& items = queue.has_chunks ? queue.head : queue.tail;
  if (items.rest().empty()) return std::nullopt;
  engine::ByteReader in(items.rest());
  const Item item = read_item(in);
  items.taken = items.bytes.size() - in.remaining();
  if (queue.has_chunks && in.remaining() == 0) spent_.push_back(queue.place);
  return item;
}

void AnswerQueues::flush(engine::Arena& arena) {
  if (!spent_.empty()) erase_rows(table_, spent_);
  Chunks chunks(table_, arena);
  std::vector<int64> serials;  // of each queue's first new chunk, its second, and so on
  for (GroupId id = 0; id < queues_.size(); ++id) {
    const Queue& queue = queues_[id];
    if (queue.head.taken > 0 && !queue.head.rest().empty())
      chunks.add(rows_, id, queue.serial, queue.head.rest(), queue.place);
    std::string_view rest = queue.tail.rest();
    for (std::size_t i = 0; !rest.empty(); ++i) {
      if (i == serials.size()) serials.push_back(pg::call(stream::next_id));
      const std::string_view items =
          first_items(rest, std::max(kChunkBytes, rows_.image(id).size()));
      chunks.add(rows_, id, serials[i], items, {});
      rest.remove_prefix(items.size());
    }
  }
  chunks.write();
}

}  // namespace weir::runtime
