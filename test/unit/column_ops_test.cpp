// Gathering, concatenating and sampling columns.
#include "engine/column_ops.h"

#include <gtest/gtest.h>

#include <array>

#include "engine/code_sample.h"
#include "sample_columns.h"

namespace weir::engine::samples {
namespace {

constexpr std::array<Word, 3> kDictionary{10, 20, 30};
constexpr std::array<Word, 6> kValues{30, 0, 30, 10, 0, 10};
constexpr std::array<std::uint8_t, 6> kNulls{0, 1, 0, 0, 1, 0};
constexpr std::array<std::uint16_t, 6> kCodes{2, 999, 2, 0, 2, 0};  // a null's code means nothing
constexpr Column kCoded{kValues.data(), kNulls.data(), kCodes.data(), kDictionary};

TEST(ColumnOps, GatherReordersRepeatsAndKeepsCodes) {
  Arena arena;
  const Column column = gather(kCoded, std::vector<Row>{3, 1, 0, 3}, arena);
  EXPECT_EQ(cells_of(column, kWord, 4),
            (std::vector<Cell>{word_bytes(10), {}, word_bytes(30), word_bytes(10)}));
  for (const Row row : {0, 2, 3})
    EXPECT_EQ(column.dictionary[column.codes[row]], column.values[row]);
}

TEST(ColumnOps, ConcatenatesPartsWithAndWithoutNulls) {
  Arena arena;
  const std::vector parts{constant_column(7, false, 2, arena), kCoded, Column{},
                          constant_column(7, true, 1, arena), constant_column(8, false, 1, arena)};
  const Column column = concatenate(parts, std::vector<Row>{2, 2, 0, 1, 1}, arena);
  EXPECT_EQ(
      cells_of(column, kWord, 6),
      (std::vector<Cell>{word_bytes(7), word_bytes(7), word_bytes(30), {}, {}, word_bytes(8)}));
  EXPECT_EQ(column.codes, nullptr);
}

TEST(CodeSample, TakesTheFirstSelectedRowOfEachCode) {
  Arena arena;
  const std::vector<Row> rows{1, 2, 3, 4, 5};
  const CodeSample sample(kCoded, rows, arena);
  EXPECT_EQ(std::vector(sample.rows().begin(), sample.rows().end()), (std::vector<Row>{1, 2, 3}));
  std::string results = "-abc--";
  sample.spread(results.data());
  EXPECT_EQ(results, "-abcac");
}

TEST(CodeSample, NeedsNoNullsAndNoOrderOfCodes) {
  Arena arena;
  for (const auto& codes : {std::vector<std::uint16_t>{0, 0, 2, 0, 2}, {2, 2, 0, 2, 0}}) {
    const CodeSample sample({nullptr, nullptr, codes.data(), kDictionary}, all_rows(5), arena);
    EXPECT_EQ(std::vector(sample.rows().begin(), sample.rows().end()), (std::vector<Row>{0, 2}));
    std::string results = "a-b--";
    sample.spread(results.data());
    EXPECT_EQ(results, "aabab");
  }
}

TEST(CodeSample, IsEveryRowWithoutCodes) {
  Arena arena;
  EXPECT_EQ(CodeSample({.values = kValues.data()}, all_rows(6), arena).rows().size(), 6U);
}

}  // namespace
}  // namespace weir::engine::samples
