// The order for writing against the standard sort.
#include "engine/key_order.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>

#include "sample_columns.h"

namespace weir::engine::samples {
namespace {

std::vector<GroupId> sorted_groups(const std::vector<SampleColumn>& keys) {
  std::vector<GroupId> groups(keys.front().cells.size());
  std::iota(groups.begin(), groups.end(), 0);
  std::vector<Layout> layouts(keys.size());
  std::ranges::transform(keys, layouts.begin(), &SampleColumn::layout);
  Arena arena;
  const auto keys_of = [&](std::size_t column, std::span<const GroupId> some) {
    EXPECT_LE(some.size(), kBatchRows);
    auto* values = arena.filled<Word>(some.size(), 0);
    auto* nulls = arena.filled<std::uint8_t>(some.size(), 1);
    for (std::size_t i = 0; i < some.size(); ++i) {
      const Cell& cell = keys[column].cells[some[i]];
      if (!cell) continue;
      values[i] = make_value(layouts[column], *cell, i % 2 == 0, arena);
      nulls[i] = 0;
    }
    return Column{values, nulls};
  };
  sort_by_keys(groups, layouts, keys_of, arena);
  return groups;
}

// `in_order` has the keys sorted. They are shuffled, and must come back close to their places.
void expect_nearly_restored(const std::vector<SampleColumn>& in_order) {
  std::vector<std::int64_t> places(in_order.front().cells.size());
  std::iota(places.begin(), places.end(), 0);
  std::shuffle(places.begin(), places.end(), std::mt19937_64(places.size()));
  std::vector<SampleColumn> keys = in_order;
  for (std::size_t column = 0; column < keys.size(); ++column) {
    for (std::size_t i = 0; i < places.size(); ++i)
      keys[column].cells[i] = in_order[column].cells[places[i]];
  }
  for (std::int64_t place = 0; const GroupId group : sorted_groups(keys))
    ASSERT_LT(std::abs(places[group] - place++), kFewestSortedTies);
}

TEST(KeyOrder, IntegersAreSignedAndNullsComeLast) {
  for (const std::int64_t stride : {std::int64_t{1}, std::int64_t{86'400'000'000}}) {
    SampleColumn numbers{kWord, {}};
    for (std::int64_t i = -5000; i < 5000; ++i) numbers.cells.emplace_back(word_bytes(i * stride));
    numbers.cells.emplace_back();
    expect_nearly_restored({numbers});
  }
}

TEST(KeyOrder, LongSharedPrefixesAreSkipped) {
  SampleColumn texts{kVarlena, {}};
  for (int i = 0; i < 9000; ++i)
    texts.cells.emplace_back(std::string(100, i % 2 == 0 ? 'a' : '\xE9') + std::to_string(i));
  std::ranges::sort(texts.cells);
  expect_nearly_restored({texts});
}

TEST(KeyOrder, LaterColumnsBreakTies) {
  std::vector<SampleColumn> keys{{kVarlena, {}}, {kWord, {}}, {kWord, {}}};
  for (const Cell& first : {Cell(""), Cell("north"), Cell("northern"), Cell()}) {
    for (Word last = 0; last < 2000; ++last) {
      keys[0].cells.push_back(first);
      keys[1].cells.emplace_back(word_bytes(7));
      keys[2].cells.emplace_back(word_bytes(last));
    }
  }
  expect_nearly_restored(keys);
}

TEST(KeyOrder, NoGroupIsLostOrRepeated) {
  for (std::uint64_t seed = 0; seed < 50; ++seed) {
    std::mt19937_64 random(seed);
    const std::size_t count = random() % 6000;
    std::vector<SampleColumn> keys(1 + random() % 3);
    for (SampleColumn& key : keys) key = random_column(random, count);
    std::vector<GroupId> groups = sorted_groups(keys);
    std::ranges::sort(groups);
    for (GroupId i = 0; i < count; ++i) ASSERT_EQ(groups[i], i) << "seed " << seed;
  }
}

}  // namespace
}  // namespace weir::engine::samples
