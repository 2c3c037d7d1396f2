#include "runtime/windows/frame_store.h"

#include <algorithm>
#include <numeric>
#include <unordered_map>

#include "engine/aggregates/typed_aggregate.h"
#include "runtime/tables/stored_keys.h"
#include "stream/numbers.h"

namespace weir::runtime {
namespace {

using engine::Column;
using engine::GroupId;
using engine::Row;
using engine::Word;

constexpr std::uint8_t kStateVersion = 1;

// No more rows than this lie in a partition's state.
constexpr int64 kFewRows = 32;

std::vector<int> members_of(const Bitmapset* set) {
  std::vector<int> members;
  for (int member = -1; (member = bms_next_member(set, member)) >= 0;) members.push_back(member);
  return members;
}

}  // namespace

FrameStore::FrameStore(const plan::Over& over, const Bitmapset* kept, Context& context)
    : over_(over),
      layout_(context.layout->partitions[over.partitioning]),
      context_(context),
      kept_(members_of(kept)),
      queue_({over.frame_queue, over.row_number, over.partition_id, kept}, context) {}

const GroupId* FrameStore::locate(const engine::Batch& batch, engine::Arena& arena) {
  std::vector<Column> keys;
  for (const int column : members_of(over_.keys)) keys.push_back(batch.columns[column]);
  return locate(keys, batch.selection, arena);
}

const GroupId* FrameStore::touch(const engine::Batch& batch, engine::Arena& arena) {
  const GroupId* partitions = locate(batch, arena);
  cache_->changed.add(partitions, batch.selection, cache_->table.size());
  if (!over_.expires()) return partitions;
  const int64 reach = reach_of(over_);
  for (const Row row : batch.selection) {
    const auto time = static_cast<int64>(batch.columns[over_.time].values[row]);
    cache_->table.deadline(partitions[row], 0) = engine::add_time(time, reach);
  }
  return partitions;
}

const GroupId* FrameStore::locate(std::span<const Column> keys, engine::Selection rows,
                                  engine::Arena& arena) {
  if (!cache_) cache_ = std::make_unique<Cache>(*this, context_);
  auto* partitions = arena.allocate<GroupId>(rows.back() + 1);
  const KeyedTable::Located located = cache_->table.locate(keys, rows, partitions, arena);
  cache_->frames.grow(cache_->table.size());
  cache_->queued.resize(cache_->table.size());
  if (!located.loaded.empty()) load(located.loaded, arena);
  return partitions;
}

void FrameStore::load(std::span<const KeyedTable::Loaded> loaded, engine::Arena& arena) {
  std::vector<engine::ByteReader> states;
  std::vector<RowQueue::Range> ranges;
  std::unordered_map<Word, GroupId> by_id;
  for (const KeyedTable::Loaded& partition : loaded) {
    engine::ByteReader& in = states.emplace_back(partition.state);
    if (in.fixed<std::uint8_t>() != kStateVersion)
      throw engine::CorruptData("a partition's state has an unknown version");
    const Queued queued{engine::load_count(in), engine::load_count(in), engine::load_count(in)};
    cache_->queued[partition.group] = queued;
    frames().rows(partition.group).restart(engine::load_count(in));
    if (queued.begin == queued.end) continue;
    ranges.push_back({queued.id, queued.end, queued.begin});
    by_id[queued.id] = partition.group;
  }
  const auto add_rows = [&](const engine::Batch& batch) {
    for (const Row row : batch.selection) {
      engine::RowDeque& rows = frames().rows(by_id[batch.columns[over_.partition_id].values[row]]);
      if (static_cast<int64>(batch.columns[over_.row_number].values[row]) == rows.end())
        frames().push(rows, batch, row);
    }
  };
  if (!ranges.empty()) queue_.read(ranges, arena, add_rows);

  for (std::size_t i = 0; i < loaded.size(); ++i) {
    pg::check_for_interrupts();
    engine::RowDeque& rows = frames().rows(loaded[i].group);
    if (rows.end() < cache_->queued[loaded[i].group].end)
      throw engine::CorruptData("a row of a frame is missing");
    load_rows(rows, engine::load_count(states[i]), states[i]);
    frames().load(loaded[i].group, states[i], arena);
    if (states[i].remaining() > 0) throw engine::CorruptData("a partition's state is too long");
  }
}

void FrameStore::load_rows(engine::RowDeque& rows, int64 end, engine::ByteReader& in) {
  if (end < rows.end() || static_cast<std::size_t>(end - rows.end()) > kFewRows)
    throw engine::CorruptData("a partition's rows are out of range");
  pg::call_in(context_.workspace.scratch(), [&] {
    while (rows.end() < end) {
      rows.push([&](std::size_t kept) -> std::optional<Word> {
        if (!engine::load_flag(in)) return std::nullopt;
        return pg::load_value(context_.plan->columns[kept_[kept]], in);
      });
    }
    MemoryContextReset(CurrentMemoryContext);
  });
}

void FrameStore::expire(int64 time, engine::Arena& arena) {
  if (!over_.expires()) return;
  flush(time, arena);
  each_due_key(layout_, table_in(cache_), 0, time, context_, arena,
               [&](auto keys, engine::Selection rows) {
                 const GroupId* partitions = locate(keys, rows, arena);
                 cache_->changed.add(partitions, rows, cache_->table.size());
                 flush(time, arena);
                 keep_within_memory(arena);
               });
}

int64 FrameStore::earliest_expiry() const {
  return over_.expires() ? earliest_deadline(layout_, table_in(cache_), 0, context_)
                         : engine::kNever;
}

void FrameStore::flush(int64 expired, engine::Arena& arena) {
  if (!cache_) return;
  std::vector<GroupId> changed = cache_->changed.take();
  const auto stays = [&](GroupId partition) {
    return !over_.expires() || cache_->table.deadline(partition, 0) >= expired;
  };
  const std::span gone(std::stable_partition(changed.begin(), changed.end(), stays), changed.end());
  for (const GroupId partition : gone) {
    engine::RowDeque& rows = frames().rows(partition);
    rows.drop_before(rows.end());
  }
  trim_queue(changed, arena);
  cache_->table.erase(gone);
  for (const GroupId partition : gone) {
    frames().reset(partition);
    cache_->queued[partition] = {};
  }
  const std::span kept(changed.data(), gone.data());
  cache_->table.sort_for_writing(kept, arena);
  each_chunk(kept, engine::kBatchRows, arena,
             [&](Partitions partitions) { write(partitions, arena); });
}

// Rows go many at a time, because taking any means reading a whole chunk.
void FrameStore::trim_queue(Partitions partitions, engine::Arena& arena) {
  std::vector<RowQueue::Range> ranges;
  for (const GroupId partition : partitions) {
    const engine::RowDeque& rows = frames().rows(partition);
    Queued& queued = cache_->queued[partition];
    const int64 needed = std::min(rows.begin(), queued.end);
    const int64 many = std::max(kFewRows, (rows.end() - rows.begin()) / 4);
    if (needed == queued.begin || (needed < queued.end && needed - queued.begin < many)) continue;
    ranges.push_back({queued.id, needed, queued.begin});
    queued.begin = needed;
  }
  if (!ranges.empty()) queue_.take(ranges, arena, [](const engine::Batch&) {});
}

void FrameStore::extend_queue(GroupId partition, engine::Arena& arena) {
  const engine::RowDeque& rows = frames().rows(partition);
  Queued& queued = cache_->queued[partition];
  const int64 first = std::max(rows.begin(), queued.end);
  if (rows.end() - first <= kFewRows) return;
  if (queued.id == 0) queued.id = pg::call(stream::next_id);
  if (queued.begin == queued.end) queued.begin = queued.end = first;

  for (const engine::Arena::Mark mark = arena.mark(); queued.end < rows.end(); arena.rewind(mark)) {
    const auto count =
        static_cast<Row>(std::min<int64>(rows.end() - queued.end, engine::kBatchRows));
    const engine::Batch batch{count, blank_columns(*context_.plan, arena), engine::all_rows(count)};
    auto* numbers = arena.allocate<Word>(count);
    std::iota(numbers, numbers + count, queued.end);
    batch.columns[over_.row_number] = {numbers};
    batch.columns[over_.partition_id] = {arena.filled<Word>(count, queued.id)};
    for (std::size_t i = 0; i < kept_.size(); ++i)
      batch.columns[kept_[i]] = rows.column(i, queued.end, count, arena);
    queue_.put(batch);
    queued.end += count;
    if (queue_.unwritten_rows() >= engine::kBatchRows) queue_.flush(arena);
  }
}

void FrameStore::write(Partitions partitions, engine::Arena& arena) {
  cache_->table.write_states(partitions, arena, [&](GroupId partition, engine::ByteWriter& out) {
    extend_queue(partition, arena);
    save(partition, out);
  });
  queue_.flush(arena);
}

void FrameStore::save(GroupId partition, engine::ByteWriter& out) {
  const engine::RowDeque& rows = frames().rows(partition);
  const Queued& queued = cache_->queued[partition];
  out.fixed(kStateVersion);
  for (const int64 number : {queued.id, queued.begin, queued.end, rows.begin(), rows.end()})
    out.varint(number);
  pg::call_in(context_.workspace.scratch(), [&] {
    for (int64 row = std::max(rows.begin(), queued.end); row < rows.end(); ++row) {
      for (std::size_t i = 0; i < kept_.size(); ++i) {
        const std::optional<Word> value = rows.at(row, i);
        out.fixed(value.has_value());
        if (value) pg::save_value(context_.plan->columns[kept_[i]], *value, out);
      }
    }
    MemoryContextReset(CurrentMemoryContext);
  });
  frames().save(partition, out);
}

void FrameStore::discard() {
  cache_.reset();
  queue_.discard();
}

std::size_t FrameStore::bytes() const {
  return cache_ ? cache_->memory.bytes() + cache_->frames.other_bytes() : 0;
}

void FrameStore::keep_within_memory(engine::Arena& arena) {
  if (bytes() <= state_memory_bytes()) return;
  flush(arena);
  discard();
}

}  // namespace weir::runtime
