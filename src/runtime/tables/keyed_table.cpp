#include "runtime/tables/keyed_table.h"

#include <algorithm>
#include <utility>

#include "engine/key_order.h"
#include "engine/seal.h"
#include "engine/selection.h"
#include "engine/value_bytes.h"
#include "pg/column_filler.h"
#include "pg/compat.h"
#include "pg/rows.h"
#include "runtime/tables/key_probe.h"

extern "C" {
#include "storage/bufmgr.h"
}

namespace weir::runtime {

using engine::Column;
using engine::GroupId;
using engine::Row;
using engine::Selection;

void ChangedGroups::add(const GroupId* groups, Selection rows, std::size_t known) {
  if (changed_.size() == known) return;
  is_changed_.resize(known);
  for (const Row row : rows) {
    if (std::exchange(is_changed_[groups[row]], 1) == 0) changed_.push_back(groups[row]);
  }
}

std::vector<GroupId> ChangedGroups::take() {
  std::vector<GroupId> changed(changed_.begin(), changed_.end());
  if (changed.size() < is_changed_.size() / 32) {
    std::ranges::sort(changed);
  } else {
    changed.clear();
    for (GroupId group = 0; group < is_changed_.size(); ++group) {
      if (is_changed_[group] != 0) changed.push_back(group);
    }
  }
  for (const GroupId group : changed) is_changed_[group] = 0;
  changed_.clear();
  return changed;
}

KeyedTable::KeyedTable(const plan::TableLayout& layout, const Context& context,
                       std::pmr::memory_resource* memory)
    : layout_(layout),
      storage_(context.storage),
      keys_(layout.key_types.span(), memory),
      places_(memory),
      deadlines_(memory),
      floors_(layout.deadline_columns.size(), PG_INT64_MIN) {
  pg::call([&] {
    table_ = find_table(storage_, layout_);
    Relation relation = table_open(table_, NoLock);
    complete_ = RelationGetNumberOfBlocks(relation) == 0;
    table_close(relation, NoLock);
  });
}

KeyedTable::Located KeyedTable::locate(std::span<const Column> keys, Selection rows,
                                       GroupId* groups, engine::Arena& arena) {
  Located located;
  if (!complete_) {
    keys_.find(keys, rows, groups, arena);
    rows = engine::keep_rows(rows, arena, [&](Row row) { return groups[row] == engine::kNoGroup; });
    if (rows.empty()) return located;
    pg::KeyTable once(layout_.key_types.span(), std::pmr::new_delete_resource());
    located.loaded = load(keys, once.insert(keys, rows, groups, arena), groups, arena);
  }
  located.created = keys_.insert(keys, rows, groups, arena);
  places_.resize(keys_.size());
  deadlines_.resize(keys_.size() * layout_.deadline_columns.size(), engine::kNever);
  return located;
}

// A key enters the cache as it is stored, so that 1.0 does not turn into a later event's 1.00.
std::span<const KeyedTable::Loaded> KeyedTable::load(std::span<const Column> keys, Selection rows,
                                                     GroupId* groups, engine::Arena& arena) {
  const Row length = rows.back() + 1;
  auto* stored = arena.allocate<Column>(keys.size());
  auto* stored_values = arena.filled<engine::Word>(keys.size() * length, 0);
  for (std::size_t i = 0; i < keys.size(); ++i)
    stored[i] = {stored_values + i * length, keys[i].nulls};
  auto* found = arena.allocate<Row>(rows.size());
  auto* loaded = arena.allocate<Loaded>(rows.size());
  std::size_t count = 0;

  const pg::OwnedContext scratch("pg_weir key probe");
  pg::call_in(scratch.get(), [&] {
    KeyProbe probe(table_, storage_, layout_);
    for (const Row row : rows) {
      const TupleTableSlot* slot = probe.find(keys, row);
      if (slot == nullptr) continue;
      const auto value_of = [&](int column) -> engine::Word {
        if (column < 0 || slot->tts_isnull[column]) return 0;
        return pg::import_value(layout_.columns[column].type, slot->tts_values[column], arena);
      };
      for (int i = 0; i < layout_.key_columns.size(); ++i) {
        stored_values[std::size_t{length} * i + row] = value_of(layout_.key_columns[i]);
      }
      const engine::Word state = value_of(layout_.state_column);
      loaded[count] = {static_cast<GroupId>(places_.size()),
                       static_cast<plan::Hidden>(value_of(layout_.hidden_column)),
                       layout_.state_column < 0
                           ? std::string_view()
                           : engine::unsealed(state == 0 ? "" : engine::payload(state))};
      found[count++] = row;
      places_.push_back(slot->tts_tid);
      for (const int column : layout_.deadline_columns) {
        deadlines_.push_back(slot->tts_isnull[column] ? engine::kNever
                                                      : DatumGetInt64(slot->tts_values[column]));
      }
    }
    probe.end();
  });
  if (keys_.insert({stored, keys.size()}, {found, count}, groups, arena).size() != count) {
    throw engine::CorruptData("a key is stored twice");
  }
  return {loaded, count};
}

std::span<Column> KeyedTable::keys_of(std::span<const GroupId> groups, engine::Arena& arena) const {
  const auto count = static_cast<std::size_t>(layout_.key_columns.size());
  const std::span keys(arena.allocate<Column>(count), count);
  for (std::size_t i = 0; i < count; ++i) keys[i] = keys_.keys(i, groups, arena);
  return keys;
}

void KeyedTable::sort_for_writing(std::span<GroupId> groups, engine::Arena& arena) const {
  constexpr std::size_t kFewestSorted = 256;
  if (groups.size() < kFewestSorted) return;
  const auto has_row = [&](GroupId group) { return ItemPointerIsValid(&places_[group]); };
  const std::span fresh(std::stable_partition(groups.begin(), groups.end(), has_row), groups.end());
  const std::span stored = groups.first(groups.size() - fresh.size());
  std::vector<std::uint32_t> blocks(stored.size());
  std::ranges::transform(stored, blocks.begin(),
                         [&](GroupId group) { return ItemPointerGetBlockNumber(&places_[group]); });
  engine::sort_by_ranks(stored, blocks);

  if (!layout_.has_btree || fresh.size() < kFewestSorted) return;
  std::vector<engine::Layout> layouts;
  for (const pg::KeyType& type : layout_.key_types) layouts.push_back(type.value.layout());
  const auto keys_of = [&](std::size_t column, std::span<const GroupId> some) {
    pg::check_for_interrupts();
    return keys_.keys(column, some, arena);
  };
  engine::sort_by_keys(fresh, layouts, keys_of, arena);
}

void KeyedTable::write(std::span<const GroupId> groups, std::span<const Column> keys,
                       std::span<Column> columns, Selection rows, engine::Arena& arena) {
  for (int i = 0; i < layout_.key_columns.size(); ++i) columns[layout_.key_columns[i]] = keys[i];
  if (layout_.hash_column >= 0) {
    auto* hashes = arena.allocate<engine::Word>(groups.size());
    const pg::OwnedContext scratch("pg_weir key hashes");
    pg::call_in(scratch.get(), [&] {
      const KeyHasher hasher(layout_);
      for (const Row row : rows) hashes[row] = int64{hasher.stored_hash(keys, row)};
    });
    columns[layout_.hash_column] = {hashes};
  }
  for (int which = 0; which < layout_.deadline_columns.size(); ++which) {
    auto* times = arena.allocate<engine::Word>(groups.size());
    auto* nulls = arena.allocate<std::uint8_t>(groups.size());
    for (const Row row : rows) {
      times[row] = deadline(groups[row], which);
      floors_[which] = std::min(floors_[which], deadline(groups[row], which));
      nulls[row] = deadline(groups[row], which) == engine::kNever ? 1 : 0;
    }
    columns[layout_.deadline_columns[which]] = {times, nulls};
  }
  auto* places = arena.allocate<ItemPointerData>(groups.size());
  for (const Row row : rows) places[row] = places_[groups[row]];
  write_rows(table_, columns, rows, places);
  for (const Row row : rows) places_[groups[row]] = places[row];
}

void KeyedTable::write_states(std::span<const GroupId> groups, engine::Arena& arena,
                              const Save& save) {
  auto* states = arena.allocate<engine::Word>(groups.size());
  std::string state;
  for (std::size_t row = 0; row < groups.size(); ++row) {
    state.clear();
    engine::ByteWriter out(state);
    save(groups[row], out);
    if (state.size() > engine::kMaxPayloadBytes)
      throw std::length_error("a partition's state exceeds 1 GB");
    states[row] = engine::sealed_value(state, arena);
  }
  const auto count = static_cast<std::size_t>(layout_.columns.size());
  const std::span columns(arena.filled(count, engine::Column{}), count);
  columns[layout_.state_column] = {states};
  write(groups, keys_of(groups, arena), columns, engine::all_rows(groups.size()), arena);
}

void KeyedTable::erase(std::span<const GroupId> groups) {
  std::vector<ItemPointerData> places;
  for (const GroupId group : groups) {
    if (ItemPointerIsValid(&places_[group])) places.push_back(std::exchange(places_[group], {}));
    for (int i = 0; i < layout_.deadline_columns.size(); ++i) deadline(group, i) = engine::kNever;
  }
  if (!places.empty()) erase_rows(table_, places);
}

std::span<Column> KeyedTable::read(std::span<const GroupId> groups, Selection rows,
                                   std::size_t count, engine::Arena& arena) const {
  pg::ColumnFiller filler(count, groups.size(), arena);
  const pg::OwnedContext scratch("pg_weir stored rows");
  pg::call_in(scratch.get(), [&] {
    Relation table = table_open(table_, AccessShareLock);
    TupleTableSlot* slot = table_slot_create(table, nullptr);
    for (const Row row : rows) {
      ItemPointerData place = places_[groups[row]];
      if (!table_tuple_fetch_row_version(table, &place, SnapshotSelf, slot))
        throw engine::CorruptData("a group's row is missing");
      slot_getallattrs(slot);
      for (std::size_t i = 0; i < count; ++i) {
        filler.set(i, row, layout_.columns.span()[i].type,
                   {slot->tts_values[i], slot->tts_isnull[i]});
      }
    }
    ExecDropSingleTupleTableSlot(slot);
    table_close(table, NoLock);
  });
  return filler.columns();
}

}  // namespace weir::runtime
