#include "pg/key_table.h"

#include <algorithm>
#include <vector>

#include "engine/code_sample.h"
#include "engine/group_table.h"
#include "engine/selection.h"
#include "pg/key_column.h"

namespace weir::pg {

using engine::Arena;
using engine::Column;
using engine::GroupId;
using engine::Selection;

namespace {

// With one key column, its dictionary code decides a row's group, so only the first row with each
// code has to be looked up. With several, each KeyColumn makes what use it can of its own codes.
engine::CodeSample sample_rows(std::span<const Column> keys, Selection rows, Arena& arena) {
  return {keys.size() == 1 ? keys.front() : Column{}, rows, arena};
}

// The column, less any codes that sample_rows() has already used.
Column sampled_column(std::span<const Column> keys, std::size_t column) {
  if (keys.size() > 1) return keys[column];
  return {.values = keys[column].values, .nulls = keys[column].nulls};
}

}  // namespace

struct KeyTable::Impl {
  // Looks up the dictionary of a single key column, and gives each row the group of its code.
  // Returns the rows that are left without one. Entries that no row uses are looked up too, so the
  // server must not be the one to compare them.
  Selection find_by_code(std::span<const Column> keys, Selection rows, GroupId* groups,
                         Arena& arena) {
    if (keys.size() != 1 || keys[0].codes == nullptr || columns[0].is_lossy()) return rows;
    const Column key = keys[0];
    if (key.dictionary.size() > rows.size() / 2) return rows;
    const Selection entries = engine::all_rows(key.dictionary.size());
    const Column canonical{columns[0].find({key.dictionary.data()}, entries, arena)};
    const std::span by_code(arena.allocate<GroupId>(entries.size()), entries.size());
    table.find({&canonical, 1}, entries, by_code.data(), arena);

    if (key.nulls == nullptr && engine::is_dense(rows) &&
        std::find(by_code.begin(), by_code.end(), engine::kNoGroup) == by_code.end()) {
#pragma GCC unroll 8
      for (std::size_t row = 0; row < rows.size(); ++row) groups[row] = by_code[key.codes[row]];
      return {};
    }
    return engine::keep_rows(rows, arena, [=](engine::Row row) {
      groups[row] = key.is_null(row) ? engine::kNoGroup : by_code[key.codes[row]];
      return groups[row] == engine::kNoGroup;
    });
  }

  std::pmr::vector<KeyColumn> columns;
  engine::GroupTable table;
};

KeyTable::KeyTable(std::span<const KeyType> types, std::pmr::memory_resource* memory)
    : impl_(new Impl{std::pmr::vector<KeyColumn>(memory), {types.size(), memory}}) {
  impl_->columns.reserve(types.size());
  for (const KeyType& type : types) impl_->columns.emplace_back(type, memory);
}

KeyTable::~KeyTable() = default;

Selection KeyTable::insert(std::span<const Column> keys, Selection rows, GroupId* groups,
                           Arena& arena) {
  rows = impl_->find_by_code(keys, rows, groups, arena);
  const engine::CodeSample sample = sample_rows(keys, rows, arena);
  const std::span canonical(arena.filled(keys.size(), Column{}), keys.size());
  auto* exact = arena.allocate<const engine::Word*>(keys.size());
  for (std::size_t i = 0; i < keys.size(); ++i) {
    const auto words = impl_->columns[i].insert(sampled_column(keys, i), sample.rows(), arena);
    canonical[i] = {.values = words.canonical, .nulls = keys[i].nulls};
    exact[i] = words.exact;
  }
  const Selection firsts = impl_->table.insert(canonical, sample.rows(), groups, arena);
  for (std::size_t i = 0; i < keys.size(); ++i) impl_->columns[i].begin_groups(exact[i], firsts);
  sample.spread(groups);
  return firsts;
}

void KeyTable::find(std::span<const Column> keys, Selection rows, GroupId* groups, Arena& arena) {
  rows = impl_->find_by_code(keys, rows, groups, arena);
  const engine::CodeSample sample = sample_rows(keys, rows, arena);
  const std::span canonical(arena.filled(keys.size(), Column{}), keys.size());
  for (std::size_t i = 0; i < keys.size(); ++i) {
    canonical[i] = {.values = impl_->columns[i].find(sampled_column(keys, i), sample.rows(), arena),
                    .nulls = keys[i].nulls};
  }
  impl_->table.find(canonical, sample.rows(), groups, arena);
  sample.spread(groups);
}

Column KeyTable::keys(std::size_t column, std::span<const GroupId> groups, Arena& arena) const {
  return impl_->columns[column].values(impl_->table.keys(column, groups, arena), groups, arena);
}

std::size_t KeyTable::size() const { return impl_->table.size(); }

}  // namespace weir::pg
