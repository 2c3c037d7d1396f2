// Columns that are laid out for another address.
#include "engine/parcel.h"

#include <gtest/gtest.h>

#include "engine/batch_decoder.h"
#include "engine/selection.h"
#include "sample_columns.h"

namespace weir::engine::samples {
namespace {

TEST(Parcel, ColumnsAreGoodWhereTheReaderHasThem) {
  std::vector<Word> here(1U << 16U);
  std::vector<Word> there(here.size());
  int dictionaries = 0;
  for (unsigned seed = 0; seed < 200; ++seed) {
    std::mt19937_64 random(seed);
    const auto length = static_cast<Row>(1 + random() % 1000);
    const SampleColumn sample = random_column(random, length);
    Column seen;
    std::vector<Row> rows;
    {
      Arena arena;
      const std::string stored = encode(build({sample}));
      const Column column = BatchDecoder(stored).decode(0, sample.layout, arena);
      const Selection some =
          keep_rows(all_rows(length), arena, [&](Row) { return random() % 4 <= seed % 4; });
      rows.assign(some.begin(), some.end());
      seen = Parcel(std::as_writable_bytes(std::span(here)), to_word(there.data()))
                 .put(column, sample.layout, rows, length);
    }
    std::ranges::copy(here, there.begin());
    std::ranges::fill(here, ~Word{0});

    dictionaries += seen.codes != nullptr ? 1 : 0;
    for (const Row row : rows) {
      ASSERT_EQ(seen.is_null(row), !sample.cells[row]) << seed;
      if (seen.is_null(row)) continue;
      ASSERT_EQ(value_bytes(sample.layout, seen.values[row]), sample.cells[row]) << seed;
      ASSERT_TRUE(seen.codes == nullptr || seen.dictionary[seen.codes[row]] == seen.values[row]);
    }
  }
  EXPECT_GT(dictionaries, 0);
}

TEST(Parcel, RefusesWhatDoesNotFit) {
  std::vector<Word> memory(3);
  Parcel parcel(std::as_writable_bytes(std::span(memory)), to_word(memory.data()));
  const std::span<const char> first = parcel.put<char>(std::string_view("nine char"));
  EXPECT_THROW(parcel.put<char>(std::string_view("nine more")), Parcel::Full);
  EXPECT_EQ(parcel.put<char>(std::string_view("eight by")).data(), first.data() + 16);
  EXPECT_EQ(std::string_view(first.data(), first.size()), "nine char");
}

}  // namespace
}  // namespace weir::engine::samples
