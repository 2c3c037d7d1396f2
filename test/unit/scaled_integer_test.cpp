#include "engine/scaled_integer.h"

#include <gtest/gtest.h>

#include <random>
#include <tuple>

#include "numeric_test_support.h"

namespace weir::engine {
namespace {

constexpr Int128 kGreatest = ~(Int128{1} << 127U);

std::string text_of(ScaledInteger value) {
  std::string text;
  for (Int128 rest = value.units; rest != 0 || std::ssize(text) <= value.scale; rest /= 10) {
    text.insert(0, 1, static_cast<char>('0' + std::abs(static_cast<int>(rest % 10))));
  }
  if (value.scale > 0) text.insert(text.size() - value.scale, ".");
  return value.units < 0 ? "-" + text : text;
}

Int128 random_units(std::mt19937_64& random, int max_decimals) {
  Int128 units = 0;
  for (auto left = random() % (max_decimals + 1); left > 0; --left) {
    units = units * 10 + (random() % 2 == 0 ? 0 : random() % 10);
  }
  return random() % 2 == 0 ? units : -units;
}

TEST(ScaledInteger, WritesTheServersBytes) {
  Arena arena;
  std::mt19937_64 random(1);
  for (int i = 0; i < 20000; ++i) {
    const Int128 units = i < 200 ? (i % 2 == 0 ? kGreatest : ~kGreatest) : random_units(random, 38);
    const ScaledInteger value{units, static_cast<int>(random() % 90)};
    ASSERT_EQ(payload(to_numeric(value, arena)), numeric_payload(text_of(value))) << text_of(value);
  }
}

TEST(ScaledInteger, ReadsExactlyOrNotAtAll) {
  Arena arena;
  std::mt19937_64 random(2);
  for (int i = 0; i < 20000; ++i) {
    const int decimals = i % 2 == 0 ? 33 : 38;
    const ScaledInteger value{random_units(random, decimals), static_cast<int>(random() % 39)};
    const std::optional<ScaledInteger> read =
        from_numeric(numeric_from_text(text_of(value), arena));
    if (read || decimals == 33) {
      ASSERT_TRUE(read == value) << text_of(value);
    }
  }
  for (const std::string& text : {std::string("NaN"), "1" + std::string(38, '0'),
                                  "1" + std::string(400, '0'), "0." + std::string(39, '0')}) {
    EXPECT_FALSE(from_numeric(numeric_from_text(text, arena))) << text;
  }
}

TEST(ScaledInteger, AddsAtTheGreaterScale) {
  EXPECT_EQ(text_of(add_scaled({15, 1}, {-2000, 3}).value()), "-0.500");
  EXPECT_EQ(text_of(add_scaled({0, 5}, {1, 0}).value()), "1.00000");
  EXPECT_FALSE(add_scaled({kGreatest, 0}, {1, 0}));
  EXPECT_FALSE(add_scaled({2, 0}, {1, 38}));
}

// The quotients are what the server prints.
TEST(ScaledInteger, DividesAsTheServerDoes) {
  const std::vector<std::tuple<ScaledInteger, std::int64_t, std::string>> cases = {
      {{0, 0}, 1, "0.00000000000000000000"},
      {{1, 0}, 1, "1.00000000000000000000"},
      {{3, 0}, 2, "1.5000000000000000"},
      {{-2, 0}, 3, "-0.66666666666666666667"},
      {{10000, 0}, 9999, "1.0001000100010001"},
      {{123456789, 2}, 7, "176366.841428571429"},
      {{-5, 25}, 10000, "-0.000000000000000000000000000050000000000000000000"},
      {{kGreatest, 0}, 2, "85070591730234615865843651857942052864"},
      {{-kGreatest, 0}, 2, "-85070591730234615865843651857942052864"},
      {{kGreatest, 38}, 3, "0.56713727820156410577229101238628035242"},
      {{kGreatest, 0}, 9223372036854775807, "18446744073709551618"},
      {{1, 38},
       9223372036854775807,
       "0.0000000000000000000000000000000000000000000000000000000010842021724855044341"},
  };
  for (const auto& [dividend, divisor, quotient] : cases) {
    EXPECT_EQ(text_of(divide_as_numeric(dividend, divisor)), quotient);
  }
}

TEST(ScaledInteger, StoresAllWidths) {
  for (unsigned bits = 0; bits < 128; ++bits) {
    for (const Int128 value : {kGreatest >> bits, ~kGreatest >> bits}) {
      std::string bytes;
      ByteWriter out(bytes);
      save_int128(value, out);
      ByteReader in(bytes);
      EXPECT_TRUE(load_int128(in) == value) << bits;
      EXPECT_EQ(in.remaining(), 0U);
    }
  }
  const std::string too_wide = std::string(18, '\xFF') + '\x04';
  ByteReader in(too_wide);
  EXPECT_THROW(load_int128(in), CorruptData);
}

}  // namespace
}  // namespace weir::engine
