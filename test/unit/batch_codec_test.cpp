// Stored batches: round trips, sizes, and what the decoder does with damage.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "engine/batch_builder.h"
#include "engine/batch_decoder.h"
#include "engine/batch_format.h"
#include "engine/bytes.h"
#include "engine/value_bytes.h"
#include "sample_columns.h"

namespace weir::engine::samples {
namespace {

void expect_well_formed(const Column& column, Layout layout, Row rows) {
  for (Row row = 0; row < rows; ++row) {
    if (column.is_null(row)) continue;
    const Word value = column.values[row];
    ASSERT_TRUE(layout == kWord || value % 8 == 0);
    ASSERT_TRUE(layout != kVarlena || payload(value).data() == to_pointer(value) + 4);
    ASSERT_TRUE(column.codes == nullptr || column.dictionary[column.codes[row]] == value);
  }
}

void expect_within(const Column& column, Row rows, Bounds bounds) {
  for (Row row = 0; row < rows; ++row) {
    const auto value = static_cast<std::int64_t>(column.values[row]);
    ASSERT_TRUE(column.is_null(row) || bounds.overlap(value, value));
  }
}

void expect_holds(std::string_view bytes, const std::vector<SampleColumn>& columns,
                  std::size_t begin, std::size_t end) {
  const BatchDecoder decoder(bytes);
  ASSERT_EQ(decoder.rows(), end - begin);
  ASSERT_EQ(decoder.columns(), columns.size());
  Arena arena;
  for (std::size_t i = 0; i < columns.size(); ++i) {
    const auto& [layout, cells] = columns[i];
    const Column column = decoder.decode(i, layout, arena);
    expect_well_formed(column, layout, decoder.rows());
    expect_within(column, decoder.rows(), decoder.bounds(i));
    ASSERT_EQ(cells_of(column, layout, decoder.rows()),
              std::vector(cells.data() + begin, cells.data() + end));
  }
}

template <typename Generate>
SampleColumn generated(Layout layout, std::size_t rows, Generate generate) {
  SampleColumn column{layout, {}};
  for (std::size_t row = 0; row < rows; ++row) column.cells.emplace_back(generate(row));
  return column;
}

template <typename Generate>
SampleColumn words(std::size_t rows, Generate generate) {
  return generated(kWord, rows, [&](std::size_t row) { return word_bytes(generate(row)); });
}

std::vector<SampleColumn> events(std::size_t rows) {
  std::mt19937_64 random(1);
  return {
      words(rows, [](Word row) { return 800'000'000'000'000 + 1000 * row; }),
      words(rows, [&](Word) { return random() % 1'000'000; }),
      generated(kVarlena, rows, [&](Word) { return "page-" + std::to_string(random() % 1000); }),
      words(rows, [&](Word) { return random() % 100; }),
      words(rows, [&](Word) { return random() % 1000; })};
}

void reseal(std::string& bytes) {
  const auto checksum = batch_format::checksum(bytes);
  std::memcpy(bytes.data() + batch_format::kChecksumOffset, &checksum, sizeof checksum);
}

TEST(BatchCodec, RandomSlicesRoundTripAtAnyAlignment) {
  for (unsigned seed = 0; seed < 400; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937_64 random(seed);
    const std::size_t rows = 1 + random() % (2U << (random() % 13));
    const std::vector columns{random_column(random, rows), random_column(random, rows),
                              random_column(random, rows)};
    const BatchBuilder builder = build(columns);
    for (const std::size_t begin : {std::size_t{0}, random() % rows, rows}) {
      const std::size_t end = std::min(rows, begin + kBatchRows);
      const std::size_t offset = random() % 8;
      std::string bytes(offset, 'x');
      builder.encode(begin, end, bytes);
      expect_holds(std::string_view(bytes).substr(offset), columns, begin, end);
    }
  }
}

TEST(BatchCodec, EveryWidthRoundTripsAtTheEndsOfTheRange) {
  std::mt19937_64 random(1);
  for (unsigned width = 1; width <= 64; ++width) {
    const Word mask = ~Word{0} >> (64 - width);
    for (std::size_t rows = 1; rows < 70; ++rows) {
      Word sum = 0;
      const std::vector columns{
          words(rows, [&](Word) { return (Word{1} << 63U) + (random() & mask); }),
          words(rows, [&](Word) { return (~Word{0} >> 1U) - (random() & mask); }),
          words(rows, [&](Word) { return sum -= random() & mask; })};
      expect_holds(encode(build(columns)), columns, 0, rows);
    }
  }
}

TEST(BatchCodec, BoundsAreClose) {
  const std::string bytes = encode(build(
      {words(100, [](Word row) { return 5000 + 10 * row; }),
       words(100, [](Word row) { return 5000 - 10 * row; }),
       words(100, [](Word row) { return 7 + row * row % 4; }),
       words(100, [](Word row) { return row % 2 * 1023; }),
       generated(kWord, 100, [](Word row) { return row < 3 ? Cell(word_bytes(row)) : Cell(); }),
       generated(kWord, 100, [](Word) { return Cell(); }),
       generated(kVarlena, 100, [](Word) { return "text"; })}));
  const BatchDecoder decoder(bytes);
  const std::vector<Bounds> expected{{5000, 5990}, {4010, 5000},   {7, 8}, {0, 1023},
                                     {0, 3},       Bounds::none(), {},     Bounds::none()};
  for (std::size_t i = 0; i < expected.size(); ++i) EXPECT_EQ(decoder.bounds(i), expected[i]) << i;
}

TEST(BatchCodec, TakesTheSmallestForm) {
  std::mt19937_64 random(1);
  const auto size = [](const SampleColumn& column) { return encode(build({column})).size(); };
  EXPECT_LT(size(generated(kVarlena, kBatchRows, [](Word) { return Cell(); })), 12U);
  EXPECT_LT(size(generated(kVarlena, kBatchRows, [](Word) { return "same"; })), 24U);
  EXPECT_LT(size(words(kBatchRows, [](Word row) { return 7 - row * 1'000'003; })), 24U);
  EXPECT_LT(size(words(kBatchRows, [&](Word) { return (random() % 2) << 40U; })), 512U + 40);
  EXPECT_LT(size(words(kBatchRows, [&](Word) { return random() % 256 - 128; })), kBatchRows + 24);
  EXPECT_LT(size(words(kBatchRows, [&](Word) { return random(); })), 8 * kBatchRows + 32);
  EXPECT_LT(encode(build(events(kBatchRows))).size(), 9 * kBatchRows);
  EXPECT_LT(encode(build(events(1))).size(), 48U);
}

// If this fails, batches that users have stored can no longer be read.
TEST(BatchCodec, ReadsVersionOne) {
  const std::vector<SampleColumn> columns{
      words(6, [](Word row) { return 1000 + 1000 * row * row; }),
      words(6, [](Word row) { return row % 3 - 1; }),
      {kVarlena, {"left", "right", {}, "left", "left", "right"}},
      {{Layout::Kind::kFixed, 2}, {"ab", "cd", "ef", "gh", "ij", {}}},
      {kWord, std::vector<Cell>(6)}};
  using std::string_view_literals::operator""sv;
  const auto stored =
      "\x01\x45\xda\x39\x82\x06\x05\x00\x8d\xd0\x0f\xd0\x0f\x00\x00\xfa\x80\x3e\xb8\x0b\xf4\x01"
      "\x00\x02\x01\x24\x09\x0e\x04\x02\x01\x08\x02\x6c\x65\x66\x74\x72\x69\x67\x68\x74\x01\x00"
      "\x12\x05\x02\x20\x61\x62\x63\x64\x65\x66\x67\x68\x69\x6a\x0f\x14\x26\x33\x33\x01"sv;
  expect_holds(stored, columns, 0, 6);
}

TEST(BatchCodec, HoldsManyColumnsAndLargeValues) {
  std::mt19937_64 random(1);
  std::vector<SampleColumn> columns;
  while (columns.size() < 1700) columns.push_back(random_column(random, 3));
  const std::string large = random_bytes(random, 1U << 20U) + std::string(16U << 20U, 'x');
  columns.front() = {kVarlena, {large, "", {}}};
  expect_holds(encode(build(columns)), columns, 0, 3);
}

TEST(BatchCodec, OffersCodesForRepeatedText) {
  const std::string bytes = encode(build({{kVarlena, {"first", "second", {}, "first", "first"}}}));
  Arena arena;
  const Column column = BatchDecoder(bytes).decode(0, kVarlena, arena);
  EXPECT_NE(column.codes, nullptr);
  EXPECT_EQ(column.dictionary.size(), 2U);
}

TEST(BatchBuilder, ColumnsAddedLaterAreNullInEarlierRows) {
  BatchBuilder builder = build({{kVarlena, {"a"}}});
  const std::string before = encode(builder);
  EXPECT_EQ(builder.add_column(kVarlena), 1U);
  const std::vector<SampleColumn> columns{{kVarlena, {"a", "b"}}, {kVarlena, {{}, "c"}}};
  append_rows(builder, columns, 1, 2);
  expect_holds(encode(builder), columns, 0, 2);
  Arena arena;
  EXPECT_TRUE(BatchDecoder(before).decode(1, kVarlena, arena).is_null(0));
}

TEST(BatchBuilder, TruncateLeavesNoTrace) {
  for (unsigned seed = 0; seed < 200; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937_64 random(seed);
    const std::vector columns{random_column(random, 40), random_column(random, 40)};
    const std::size_t kept = random() % 40;
    BatchBuilder builder = build(columns);
    const std::size_t bytes = builder.bytes();
    builder.append_null(0);
    builder.truncate(kept);
    append_rows(builder, columns, kept, 40);
    builder.append_null(1);
    builder.truncate(builder.rows());
    EXPECT_EQ(builder.bytes(), bytes);
    expect_holds(encode(builder), columns, 0, 40);
  }
}

TEST(BatchBuilder, SlicesAreTheLongestThatFit) {
  const auto text = generated(kVarlena, 5000, [](Word) { return "12345"; });
  const BatchBuilder builder = build({text, words(5000, [](Word row) { return row; }), text});
  EXPECT_EQ(builder.slice_end(7, 5000, 0), 8U);
  EXPECT_EQ(builder.slice_end(7, 5000, 99), 16U);
  EXPECT_EQ(builder.slice_end(7, 5000, 100), 17U);
  EXPECT_EQ(builder.slice_end(7, 12, 100), 12U);
  EXPECT_EQ(builder.slice_end(7, 5000, SIZE_MAX), 7 + kBatchRows);
  EXPECT_THROW(encode(builder), std::out_of_range);
}

TEST(BatchDecoder, RefusesAnotherLayoutUnlessAllNull) {
  const Layout two{Layout::Kind::kFixed, 2};
  const std::string bytes = encode(build({{two, {"ab"}}, {two, {Cell()}}}));
  const BatchDecoder decoder(bytes);
  Arena arena;
  for (const Layout other : {kWord, kVarlena, Layout{Layout::Kind::kFixed, 1}}) {
    EXPECT_THROW(decoder.decode(0, other, arena), CorruptData);
    EXPECT_TRUE(decoder.decode(1, other, arena).is_null(0));
  }
}

TEST(BatchDecoder, NoticesEveryFlippedBitAndCut) {
  const std::string bytes = encode(build(events(30)));
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    EXPECT_THROW(BatchDecoder(bytes.substr(0, i)), CorruptData);
    for (unsigned bit = 0; bit < 8; ++bit) {
      std::string damaged = bytes;
      damaged[i] = static_cast<char>(static_cast<std::uint8_t>(damaged[i]) ^ (1U << bit));
      EXPECT_THROW(BatchDecoder{damaged}, CorruptData);
    }
  }
}

// Decodes a few bytes that claim to be so many rows of text, all of one length, and hold no text.
void decode_claim(std::size_t rows, std::size_t length) {
  std::string column;
  ByteWriter values(column);
  values.fixed(static_cast<std::uint8_t>(Layout::Kind::kVarlena));
  values.fixed(std::uint8_t{0});
  values.signed_varint(static_cast<std::int64_t>(length));

  std::string bytes(batch_format::kChecksumEnd, batch_format::kVersion);
  ByteWriter out(bytes);
  out.varint(rows);
  out.varint(1);
  out.raw(column);
  out.fixed(static_cast<std::uint8_t>(column.size()));
  out.fixed(std::uint8_t{1});
  reseal(bytes);
  Arena arena;
  BatchDecoder(bytes).decode(0, kVarlena, arena);
}

TEST(BatchDecoder, RefusesSizesBeyondItsLimitsBeforeItAllocates) {
  const auto refused = [](const char* message) {
    return testing::ThrowsMessage<CorruptData>(testing::StrEq(message));
  };
  EXPECT_NO_THROW(decode_claim(kBatchRows, 0));
  EXPECT_THAT([] { decode_claim(kBatchRows + 1, 0); }, refused("a batch has too many rows"));
  EXPECT_THAT([] { decode_claim(2, kMaxPayloadBytes + 1); }, refused("a value is too long"));
  EXPECT_THAT([] { decode_claim(kBatchRows, kMaxPayloadBytes); }, refused("the data ends early"));
}

TEST(BatchDecoder, DamageUnderAValidChecksumIsRefusedOrWellFormed) {
  std::size_t refused = 0;
  std::size_t decoded = 0;
  Arena arena;
  for (unsigned seed = 0; seed < 300; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937_64 random(seed);
    const SampleColumn sample = random_column(random, 1 + random() % 40);
    const std::string bytes = encode(build({sample}));
    for (int attempt = 0; attempt < 50; ++attempt) {
      std::string damaged = bytes;
      // Most of the structure is at the front.
      damaged[random() % (1 + random() % bytes.size())] = static_cast<char>(random());
      reseal(damaged);
      try {
        arena.reset();
        const BatchDecoder decoder(damaged);
        const Bounds bounds = decoder.bounds(0);
        const Column column = decoder.decode(0, sample.layout, arena);
        expect_well_formed(column, sample.layout, decoder.rows());
        expect_within(column, decoder.rows(), bounds);
        ++decoded;
      } catch (const CorruptData&) {
        ++refused;
      }
    }
  }
  EXPECT_GT(refused, 1000U);
  EXPECT_GT(decoded, 1000U);
}

}  // namespace
}  // namespace weir::engine::samples
