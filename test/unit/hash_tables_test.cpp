// GroupTable and ByteInterner, against std::map.
#include <gtest/gtest.h>

#include <map>
#include <unordered_map>

#include "engine/byte_interner.h"
#include "engine/group_table.h"
#include "engine/hashing.h"
#include "engine/memory.h"
#include "sample_columns.h"

namespace weir::engine::samples {
namespace {

using Key = std::vector<std::optional<Word>>;

std::vector<Row> random_selection(std::mt19937_64& random, Row rows) {
  std::vector<Row> selection;
  const bool dense = random() % 2 == 0;
  for (Row row = 0; row < rows; ++row) {
    if (dense || random() % 3 != 0) selection.push_back(row);
  }
  return selection;
}

// The words under nulls vary too, since they must not count.
Column random_keys(std::mt19937_64& random, Row rows, Word distinct, Word stride, Arena& arena) {
  auto* values = arena.allocate<Word>(rows);
  auto* nulls = arena.allocate<std::uint8_t>(rows);
  for (Row row = 0; row < rows; ++row) {
    values[row] = random() % distinct * stride;
    nulls[row] = random() % 8 == 0 ? 1 : 0;
  }
  return {.values = values, .nulls = random() % 3 == 0 ? nulls : nullptr};
}

Key key_at(const std::vector<Column>& columns, Row row) {
  Key key(columns.size());
  for (std::size_t i = 0; i < columns.size(); ++i) {
    if (!columns[i].is_null(row)) key[i] = columns[i].values[row];
  }
  return key;
}

void check_batch(GroupTable& table, std::map<Key, GroupId>& expected,
                 const std::vector<Column>& keys, Selection rows, Arena& arena) {
  std::vector<GroupId> groups(kBatchRows);
  table.find(keys, rows, groups.data(), arena);
  for (const Row row : rows) {
    const auto known = expected.find(key_at(keys, row));
    ASSERT_EQ(groups[row], known == expected.end() ? kNoGroup : known->second);
  }

  const Selection firsts = table.insert(keys, rows, groups.data(), arena);
  std::vector<Column> stored;
  for (std::size_t i = 0; i < keys.size() && !rows.empty(); ++i) {
    stored.push_back(table.keys(i, std::span(groups).first(rows.back() + 1), arena));
  }
  std::vector<Row> expected_firsts;
  for (const Row row : rows) {
    const auto [entry, added] = expected.emplace(key_at(keys, row), expected.size());
    if (added) expected_firsts.push_back(row);
    ASSERT_EQ(groups[row], entry->second);
    ASSERT_EQ(key_at(stored, row), entry->first);
  }
  ASSERT_EQ(std::vector(firsts.begin(), firsts.end()), expected_firsts);
  ASSERT_EQ(table.size(), expected.size());
}

TEST(GroupTable, NumbersKeysAsAMapDoes) {
  for (unsigned seed = 0; seed < 30; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937_64 random(seed);
    const std::size_t columns = std::vector{0U, 1U, 1U, 2U, 3U, 70U}[seed % 6];
    const Word distinct = Word{1} << (random() % 17);
    const Word stride = std::vector{60'000'000U, 1U, 1U, 3U, 1U}[seed % 5];
    GroupTable table(columns, std::pmr::get_default_resource());
    std::map<Key, GroupId> expected;
    for (int batch = 0; batch < 12; ++batch) {
      Arena arena;
      const Row rows = random() % (columns > 3 ? 100 : kBatchRows);
      std::vector<Column> keys(columns);
      for (Column& key : keys) key = random_keys(random, rows, distinct, stride, arena);
      check_batch(table, expected, keys, random_selection(random, rows), arena);
    }
  }
}

// Two words for which the half of the hash that an index keeps is the same.
template <typename Hash>
std::vector<Word> colliding_words(Hash hash) {
  std::mt19937_64 random(1);
  std::unordered_map<std::uint32_t, Word> seen;
  for (;;) {
    const Word word = random();
    const auto [entry, added] = seen.emplace(hash(word) >> 32U, word);
    if (!added) return {entry->second, word};
  }
}

TEST(GroupTable, TellsApartKeysWithOneHash) {
  const auto words = colliding_words([](Word word) { return hash_word(word); });
  GroupTable table(1, std::pmr::get_default_resource());
  std::map<Key, GroupId> expected;
  Arena arena;
  for (const Row rows : {1, 2, 2}) {
    check_batch(table, expected, {{.values = words.data()}}, all_rows(rows), arena);
  }
}

TEST(GroupTable, IsCompactAtEverySize) {
  CountedMemory memory;
  GroupTable table(1, &memory);
  EXPECT_EQ(memory.bytes(), 0U);
  Arena arena;
  std::vector<Word> values(kBatchRows);
  std::vector<GroupId> groups(kBatchRows);
  const Column key{.values = values.data()};
  table.insert({&key, 1}, all_rows(1), groups.data(), arena);
  EXPECT_LE(memory.bytes(), 64U);
  for (Word next = 0; next < 500'000; arena.reset()) {
    for (Word& value : values) value = next++;
    table.insert({&key, 1}, all_rows(kBatchRows), groups.data(), arena);
    ASSERT_EQ(table.size(), next);
    ASSERT_LE(memory.bytes(), 34 * table.size() + (128U << 10U));
  }
}

void check_values(ByteInterner& interner, std::map<std::string, Word>& expected,
                  const SampleColumn& column, bool short_headers) {
  Arena arena;
  std::vector<Row> rows;
  std::vector<Word> values(column.cells.size());
  std::vector<std::string> bytes(values.size());
  for (Row row = 0; row < values.size(); ++row) {
    if (const Cell& cell = column.cells[row]) {
      rows.push_back(row);
      bytes[row] = *cell;
      values[row] = make_value(column.layout, *cell, short_headers, arena);
    }
  }
  std::vector<Word> ids(values.size());
  interner.find(values.data(), rows, ids.data(), arena);
  for (const Row row : rows) {
    ASSERT_EQ(ids[row], expected.contains(bytes[row]) ? expected[bytes[row]] : kNoGroup);
  }
  interner.insert(values.data(), rows, ids.data(), arena);
  for (const Row row : rows) {
    ASSERT_EQ(ids[row], expected.emplace(bytes[row], expected.size()).first->second);
    const Word copy = interner.value(ids[row], arena);
    ASSERT_EQ(value_bytes(column.layout, copy), bytes[row]);
  }
  ASSERT_EQ(interner.size(), expected.size());
}

TEST(ByteInterner, NumbersValuesAsAMapDoes) {
  for (unsigned seed = 0; seed < 30; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937_64 random(seed);
    const SampleColumn column = random_column(random, 12'000);
    ByteInterner interner(column.layout, std::pmr::get_default_resource());
    std::map<std::string, Word> expected;
    for (const std::ptrdiff_t start : {0, 2000, 4000, 8000, 6000}) {
      const auto first = column.cells.begin() + start;
      check_values(interner, expected, {column.layout, {first, first + 4000}}, random() % 2 == 0);
    }
  }
}

TEST(SameBytes, SeesADifferenceAtAnyPlace) {
  for (std::size_t size = 0; size < 20; ++size) {
    const std::string bytes(size, 'a');
    EXPECT_TRUE(same_bytes(bytes, std::string(size, 'a')));
    EXPECT_FALSE(same_bytes(bytes, bytes + 'a'));
    for (std::size_t i = 0; i < size; ++i) {
      EXPECT_FALSE(same_bytes(bytes, std::string(bytes).replace(i, 1, "b"))) << size << ' ' << i;
    }
  }
}

TEST(ByteInterner, TellsApartValuesWithOneHash) {
  const auto words = colliding_words([](Word word) { return hash_bytes(word_bytes(word)); });
  ByteInterner interner(kVarlena, std::pmr::get_default_resource());
  std::map<std::string, Word> expected;
  for (const Word word : {words[0], words[1], words[0], words[1]}) {
    check_values(interner, expected, {kVarlena, {word_bytes(word)}}, false);
  }
}

}  // namespace
}  // namespace weir::engine::samples
