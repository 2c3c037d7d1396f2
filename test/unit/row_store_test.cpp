// The row store against vectors of cells.
#include "engine/row_store.h"

#include <gtest/gtest.h>

#include <algorithm>

#include "sample_columns.h"

namespace weir::engine::samples {
namespace {

// Appends some of the rows from `begin` on, a batch's worth at most, to the store and to its model.
// The values lie in an arena that is gone afterwards. Returns where it stopped.
std::size_t append_some(std::mt19937_64& random, const std::vector<SampleColumn>& source,
                        std::size_t begin, RowStore& store, std::vector<std::vector<Cell>>& model) {
  const auto length = static_cast<Row>(
      std::min<std::size_t>(1 + random() % kBatchRows, source.front().cells.size() - begin));
  std::vector<Row> rows;
  for (Row row = 0; row < length; ++row) {
    if (random() % 4 != 0) rows.push_back(row);
  }
  Arena arena;
  std::vector<Column> columns;
  for (std::size_t i = 0; i < source.size(); ++i) {
    auto* values = arena.filled<Word>(length, 0);
    auto* nulls = arena.filled<std::uint8_t>(length, 1);
    for (const Row row : rows) {
      const Cell& cell = model[i].emplace_back(source[i].cells[begin + row]);
      if (!cell) continue;
      values[row] = make_value(source[i].layout, *cell, random() % 2 == 0, arena);
      nulls[row] = 0;
    }
    columns.push_back({values, nulls});
  }
  store.append(columns, rows);
  return begin + length;
}

void expect_same_rows(std::mt19937_64& random, const RowStore& store, std::size_t column,
                      Layout layout, const std::vector<Cell>& model) {
  constexpr Row kLength = 500;
  std::vector<RowStore::Index> indexes(kLength, RowStore::kNoRow - 1);  // not to be followed
  std::vector<Row> rows;
  for (Row row = 0; row < kLength; row += 1 + random() % 2) {
    rows.push_back(row);
    indexes[row] = model.empty() || random() % 8 == 0 ? RowStore::kNoRow : random() % model.size();
  }
  Arena arena;
  const Column fetched = store.fetch(column, indexes.data(), rows, kLength, arena);
  for (const Row row : rows) {
    const Cell cell =
        fetched.is_null(row) ? Cell{} : Cell{value_bytes(layout, fetched.values[row])};
    ASSERT_EQ(cell, indexes[row] == RowStore::kNoRow ? Cell{} : model[indexes[row]]);
    if (cell && fetched.codes != nullptr) {
      ASSERT_LT(fetched.codes[row], fetched.dictionary.size());
      ASSERT_EQ(fetched.dictionary[fetched.codes[row]], fetched.values[row]);
    }
  }
}

TEST(RowStore, ReturnsWhatWasAppended) {
  for (unsigned seed = 0; seed < 60; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937_64 random(seed);
    const std::size_t total = 1 + random() % (std::size_t{3} * kBatchRows);
    const std::vector source{random_column(random, total), random_column(random, total)};
    const std::vector layouts{source[0].layout, source[1].layout};
    RowStore store(layouts, std::pmr::new_delete_resource());
    std::vector<std::vector<Cell>> model(source.size());
    for (std::size_t done = 0; done < total;) {
      done = append_some(random, source, done, store, model);
      ASSERT_EQ(store.size(), model[0].size());
      for (std::size_t i = 0; i < source.size(); ++i)
        expect_same_rows(random, store, i, layouts[i], model[i]);
    }
  }
}

TEST(RowStore, KeepsADictionaryWhileValuesAreFew) {
  RowStore store(std::vector{kVarlena}, std::pmr::new_delete_resource());
  Arena arena;
  const std::vector<Row> only{0};
  const auto append = [&](int number) {
    const Word value = make_value(kVarlena, std::to_string(number), false, arena);
    store.append(std::vector{Column{&value}}, only);
  };
  const RowStore::Index first = 0;

  for (int i = 0; i < 100; ++i) append(i % 3);
  EXPECT_EQ(store.fetch(0, &first, only, 1, arena).dictionary.size(), 3U);

  for (int i = 0; i < static_cast<int>(kBatchRows); ++i) append(i);
  const Column column = store.fetch(0, &first, only, 1, arena);
  EXPECT_EQ(column.codes, nullptr);
  EXPECT_EQ(cells_of(column, kVarlena, 1), std::vector<Cell>{"0"});
}

}  // namespace
}  // namespace weir::engine::samples
