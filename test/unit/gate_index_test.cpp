#include "engine/gate_index.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <random>
#include <vector>

namespace weir::engine {
namespace {

constexpr int kColumns = 3;
constexpr Row kRows = 300;
constexpr Row kFirst = 7;

// Conditions that are kept as they were given, beside the gate made of them.
struct Example {
  explicit Example(std::mt19937& random) {
    for (std::size_t terms = 1 + random() % 3; terms > 0; --terms) {
      std::vector<KeyRange> ranges(random() % 4);
      for (KeyRange& range : ranges) {
        range.high = range.low = static_cast<std::int64_t>(random() % 60) - 30;
        if (random() % 2 == 0) range.high += static_cast<std::int64_t>(random() % 20) - 2;
        if (random() % 8 == 0) range.low = KeyRange{}.low;
        if (random() % 8 == 0) range.high = KeyRange{}.high;
      }
      const auto column = static_cast<int>(random() % kColumns);
      gate.require({column}, ranges);
      conditions.emplace_back(column, ranges);
    }
  }

  [[nodiscard]] bool holds(std::span<const Column> columns, Row row) const {
    return std::ranges::all_of(conditions, [&](const auto& condition) {
      const Column& column = columns[condition.first];
      const auto value = static_cast<std::int64_t>(column.values[row]);
      return !column.is_null(row) && std::ranges::any_of(condition.second, [&](KeyRange range) {
        return range.low <= value && value <= range.high;
      });
    });
  }

  Gate gate;
  std::vector<std::pair<int, std::vector<KeyRange>>> conditions;
};

TEST(GateIndex, FindsWhatTestingEachGateFinds) {
  for (unsigned seed = 0; seed < 30; ++seed) {
    std::mt19937 random(seed);
    std::array<std::array<Word, kRows>, kColumns> values{};
    std::array<std::array<std::uint8_t, kRows>, kColumns> nulls{};
    std::array<Column, kColumns> columns;
    for (int i = 0; i < kColumns; ++i) {
      for (Word& value : values[i]) value = Word{random() % 80} - 40;
      for (std::uint8_t& is_null : nulls[i]) is_null = random() % 10 == 0 ? 1 : 0;
      columns[i] = {values[i].data(), nulls[i].data()};
    }
    std::deque<Example> examples;
    std::vector<const Gate*> gates;
    for (unsigned i = 0; i <= seed * 10; ++i) gates.push_back(&examples.emplace_back(random).gate);

    std::map<std::uint32_t, std::vector<Row>> expected;
    for (std::uint32_t gate = 0; gate < gates.size(); ++gate) {
      for (Row row = kFirst; row < kRows; ++row) {
        if (examples[gate].holds(columns, row)) expected[gate].push_back(row - kFirst);
      }
    }
    GateIndex index(gates);
    const auto matches = [&] {
      std::map<std::uint32_t, std::vector<Row>> found;
      const auto column = [&](int number) -> const Column& { return columns[number]; };
      for (const GateIndex::Match& match : index.match(column, kFirst, kRows - kFirst))
        found[match.gate].assign(match.rows.begin(), match.rows.end());
      return found;
    };
    ASSERT_EQ(matches(), expected) << "seed " << seed;

    index.set_muted(0, true);
    index.mute_on_match();
    expected.erase(0);
    for (auto& [gate, rows] : expected) rows.resize(1);
    ASSERT_EQ(matches(), expected) << "seed " << seed;
    EXPECT_TRUE(matches().empty());
  }
}

TEST(GateIndex, KeysOfFloatsAreInTheOrderOfSql) {
  const auto key = [](double value) {
    return GateColumn{0, GateColumn::Kind::kFloat8}.key_of(std::bit_cast<Word>(value));
  };
  const std::array rising{-HUGE_VAL, -1.5, -5e-324, 0.0, 5e-324, 1.5, HUGE_VAL, std::nan("")};
  for (std::size_t i = 1; i < rising.size(); ++i) EXPECT_LT(key(rising[i - 1]), key(rising[i]));
  EXPECT_EQ(key(-0.0), key(0.0));
  EXPECT_EQ(key(-std::nan("")), key(std::nan("")));
  const GateColumn single{0, GateColumn::Kind::kFloat4};
  EXPECT_EQ(single.key_of(std::bit_cast<std::int32_t>(-1.5F)), key(-1.5));
}

}  // namespace
}  // namespace weir::engine
