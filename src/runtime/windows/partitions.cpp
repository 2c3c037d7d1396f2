#include "runtime/windows/partitions.h"

#include <algorithm>
#include <utility>

#include "runtime/tables/stored_keys.h"
#include "stream/numbers.h"

namespace weir::runtime {
namespace {

using engine::GroupId;
using engine::Row;

// A saved state is this byte, and then the ID and each word as a signed varint.
constexpr std::uint8_t kStateVersion = 1;

}  // namespace

Partitions::Partitions(int number, int words, Context& context)
    : layout_(context.layout->partitions[number]), width_(words + 1), context_(context) {}

const GroupId* Partitions::locate(std::span<const engine::Column> keys, engine::Selection rows,
                                  engine::Arena& arena) {
  if (!cache_) cache_ = std::make_unique<Cache>(layout_, context_);
  Cache& cache = *cache_;
  auto* partitions = arena.allocate<GroupId>(rows.back() + 1);
  const KeyedTable::Located located = cache.table.locate(keys, rows, partitions, arena);
  cache.words.resize(cache.table.size() * width_);
  cache.is_erased.resize(cache.table.size());
  for (const KeyedTable::Loaded& row : located.loaded) load(row.group, row.state);
  return partitions;
}

void Partitions::change(const GroupId* partitions, engine::Selection rows) {
  Cache& cache = *cache_;
  if (cache.erased > 0) {
    for (const Row row : rows) cache.erased -= std::exchange(cache.is_erased[partitions[row]], 0);
  }
  cache.changed.add(partitions, rows, cache.table.size());
}

const GroupId* Partitions::touch(std::span<const engine::Column> keys, engine::Selection rows,
                                 engine::Arena& arena) {
  const GroupId* partitions = locate(keys, rows, arena);
  change(partitions, rows);
  return partitions;
}

void Partitions::load(GroupId partition, std::string_view saved) {
  engine::ByteReader in(saved);
  if (in.fixed<std::uint8_t>() != kStateVersion)
    throw engine::CorruptData("a partition's state has an unknown version");
  for (std::size_t i = 0; i < width_; ++i)
    cache_->words[partition * width_ + i] = in.signed_varint();
  if (in.remaining() > 0) throw engine::CorruptData("a partition's state is too long");
}

int64 Partitions::id(GroupId partition) {
  int64& id = cache_->words[partition * width_];
  if (id == 0) id = pg::call(stream::next_id);
  return id;
}

void Partitions::erase(GroupId partition) {
  std::fill_n(&cache_->words[partition * width_], width_, 0);
  for (int i = 0; i < layout_.deadline_columns.size(); ++i) deadline(partition, i) = engine::kNever;
  if (std::exchange(cache_->is_erased[partition], 1) == 0) ++cache_->erased;
}

void Partitions::each_due(int deadline, int64 below, engine::Arena& arena, const Visit& visit) {
  if (cache_) {
    // Those that are due already need never be written.
    std::vector<GroupId> changed = cache_->changed.take();
    for (const GroupId& partition : changed)
      cache_->changed.add(&partition, engine::all_rows(1), cache_->table.size());
    std::erase_if(changed, [&](GroupId each) { return this->deadline(each, deadline) >= below; });
    each_chunk(changed, engine::kBatchRows, arena, visit);
  }
  flush(arena);
  const auto settle = [&](std::span<const engine::Column> keys, engine::Selection rows) {
    visit({touch(keys, rows, arena), rows.size()});
    flush(arena);
    keep_within_memory(arena);
  };
  each_due_key(layout_, table_in(cache_), deadline, below, context_, arena, settle);
}

int64 Partitions::earliest(int deadline) const {
  return earliest_deadline(layout_, table_in(cache_), deadline, context_);
}

void Partitions::flush(engine::Arena& arena) {
  if (!cache_) return;
  std::vector<GroupId> changed = cache_->changed.take();
  const auto stays = [&](GroupId partition) { return cache_->is_erased[partition] == 0; };
  const std::span gone(std::stable_partition(changed.begin(), changed.end(), stays), changed.end());
  cache_->table.erase(gone);
  const std::span kept(changed.data(), gone.data());
  cache_->table.sort_for_writing(kept, arena);
  each_chunk(kept, engine::kBatchRows, arena,
             [&](std::span<const GroupId> partitions) { write(partitions, arena); });
  if (cache_->table.is_mostly(cache_->erased)) discard();
}

void Partitions::write(std::span<const GroupId> partitions, engine::Arena& arena) {
  cache_->table.write_states(partitions, arena, [&](GroupId partition, engine::ByteWriter& out) {
    out.fixed(kStateVersion);
    for (std::size_t i = 0; i < width_; ++i)
      out.signed_varint(cache_->words[partition * width_ + i]);
  });
}

void Partitions::keep_within_memory(engine::Arena& arena) {
  if (bytes() <= state_memory_bytes()) return;
  flush(arena);
  discard();
}

}  // namespace weir::runtime
