#include "engine/group_table.h"

#include <algorithm>

#include "engine/hashing.h"
#include "engine/selection.h"

namespace weir::engine {
namespace {

// What a null is hashed as. Any word would be correct; this one is unlikely to be a key as well.
constexpr Word kNullWord = 0xB7E151628AED2A6BU;

// Marks a row whose candidate had the same hash but another key. The key may yet be further on.
constexpr GroupId kCollided = kNoGroup - 1;
static_assert(kCollided >= HashIndex::kMaxSize);

// The sizes of table for which an array by word is worth its memory.
constexpr std::size_t kFewestDirect = 2;
constexpr std::size_t kMostDirect = std::size_t{1} << 14U;

const std::uint64_t* hash_rows(std::span<const Column> keys, Selection rows, Arena& arena) {
  auto* hashes = arena.filled<std::uint64_t>(rows.size(), 0);
  for (const Column& key : keys) {
    const Word* values = key.values;
    if (key.nulls == nullptr) {
      for (std::size_t i = 0; i < rows.size(); ++i)
        hashes[i] = hash_word(values[rows[i]], hashes[i]);
    } else {
      for (std::size_t i = 0; i < rows.size(); ++i) {
        hashes[i] = hash_word(key.nulls[rows[i]] != 0 ? kNullWord : values[rows[i]], hashes[i]);
      }
    }
  }
  return hashes;
}

}  // namespace

inline bool GroupTable::is_null(GroupId group, std::size_t column) const {
  const std::size_t bit = group * columns_ + column;
  return bit / 8 < null_masks_.size() && (null_masks_[bit / 8] & (1U << (bit % 8))) != 0;
}

inline bool GroupTable::holds(GroupId group, std::size_t column, const Column& key, Row row) const {
  if (key.is_null(row)) return is_null(group, column);
  return words_[group * columns_ + column] == key.values[row] && !is_null(group, column);
}

// Returns the rows that are left to find.
Selection GroupTable::find_directly(std::span<const Column> keys, Selection rows, GroupId* groups,
                                    Arena& arena) const {
  if (by_word_.empty()) return rows;
  const Column key = keys.front();
  const std::span<const GroupId> by_word = by_word_;
  return keep_rows(rows, arena, [=](Row row) {
    const Word word = key.values[row];
    groups[row] = !key.is_null(row) && word < by_word.size() ? by_word[word] : kNoGroup;
    return groups[row] == kNoGroup;
  });
}

void GroupTable::remember(const Column& key, Selection rows, const GroupId* groups) {
  if (size() < kFewestDirect || size() > kMostDirect) {
    by_word_.clear();
    by_word_.shrink_to_fit();
    return;
  }
  for (const Row row : rows) {
    const Word word = key.values[row];
    if (key.is_null(row) || word >= 2 * size()) continue;
    if (word >= by_word_.size()) by_word_.resize(word + 1, kNoGroup);
    by_word_[word] = groups[row];
  }
}

// Sets groups[row] to the row's group, to kNoGroup or to kCollided. Returns the hashes, in the
// order of `rows`.
const std::uint64_t* GroupTable::probe(std::span<const Column> keys, Selection rows,
                                       GroupId* groups, Arena& arena) const {
  const std::uint64_t* hashes = hash_rows(keys, rows, arena);
  const auto any = [](GroupId) { return true; };
  if (index_.is_large()) {
    for (std::size_t i = 0; i < rows.size(); ++i) {
      if (i + kPrefetchRows < rows.size()) index_.prefetch(hashes[i + kPrefetchRows]);
      const GroupId group = index_.find(hashes[i], any);
      if (group != kNoGroup) __builtin_prefetch(&words_[group * columns_]);
      groups[rows[i]] = group;
    }
  } else {
    for (std::size_t i = 0; i < rows.size(); ++i) groups[rows[i]] = index_.find(hashes[i], any);
  }
  for (std::size_t column = 0; column < columns_; ++column) {
    check_candidates(column, keys[column], rows, groups);
  }
  return hashes;
}

void GroupTable::check_candidates(std::size_t column, const Column& key, Selection rows,
                                  GroupId* groups) const {
  const auto check = [&](auto matches) {
    for (const Row row : rows) {
      if (groups[row] < kCollided && !matches(groups[row], row)) groups[row] = kCollided;
    }
  };
  if (key.nulls == nullptr && null_masks_.empty()) {
    check([&](GroupId group, Row row) {
      return words_[group * columns_ + column] == key.values[row];
    });
  } else {
    check([&](GroupId group, Row row) { return holds(group, column, key, row); });
  }
}

GroupId GroupTable::find_row(std::span<const Column> keys, Row row, std::uint64_t hash) const {
  return index_.find(hash, [&](GroupId group) {
    for (std::size_t column = 0; column < columns_; ++column) {
      if (!holds(group, column, keys[column], row)) return false;
    }
    return true;
  });
}

GroupId GroupTable::add_row(std::span<const Column> keys, Row row, std::uint64_t hash) {
  // Growing by half, where a vector would double, keeps the unused part small.
  if (words_.capacity() - words_.size() < columns_) {
    words_.reserve(words_.size() + words_.size() / 2 + 2 * columns_);
  }
  for (const Column& key : keys) {
    if (key.is_null(row)) {
      const std::size_t bit = words_.size();
      null_masks_.resize(bit / 8 + 1);
      null_masks_.back() |= 1U << (bit % 8);
    }
    words_.push_back(key.is_null(row) ? 0 : key.values[row]);
  }
  const auto group = static_cast<GroupId>(size());
  index_.add(hash, group);
  return group;
}

Selection GroupTable::insert(std::span<const Column> keys, Selection rows, GroupId* groups,
                             Arena& arena) {
  if (columns_ == 0 && size() == 1) {
    for (const Row row : rows) groups[row] = 0;
    return {};
  }
  rows = find_directly(keys, rows, groups, arena);
  const std::uint64_t* hashes = probe(keys, rows, groups, arena);
  Row* firsts = arena.allocate<Row>(rows.size());
  std::size_t added = 0;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const Row row = rows[i];
    if (groups[row] < kCollided) continue;
    // An earlier row of this batch may have added the key.
    groups[row] = find_row(keys, row, hashes[i]);
    if (groups[row] != kNoGroup) continue;
    groups[row] = add_row(keys, row, hashes[i]);
    firsts[added++] = row;
  }
  if (columns_ == 1) remember(keys.front(), rows, groups);
  return {firsts, added};
}

void GroupTable::find(std::span<const Column> keys, Selection rows, GroupId* groups,
                      Arena& arena) const {
  rows = find_directly(keys, rows, groups, arena);
  const std::uint64_t* hashes = probe(keys, rows, groups, arena);
  for (std::size_t i = 0; i < rows.size(); ++i) {
    if (groups[rows[i]] == kCollided) groups[rows[i]] = find_row(keys, rows[i], hashes[i]);
  }
}

Column GroupTable::keys(std::size_t column, std::span<const GroupId> groups, Arena& arena) const {
  auto* values = arena.allocate<Word>(groups.size());
  for (std::size_t i = 0; i < groups.size(); ++i) values[i] = words_[groups[i] * columns_ + column];
  if (null_masks_.empty()) return {.values = values};

  auto* nulls = arena.allocate<std::uint8_t>(groups.size());
  for (std::size_t i = 0; i < groups.size(); ++i) nulls[i] = is_null(groups[i], column) ? 1 : 0;
  const bool any_null = std::find(nulls, nulls + groups.size(), 1) != nulls + groups.size();
  return {.values = values, .nulls = any_null ? nulls : nullptr};
}

}  // namespace weir::engine
