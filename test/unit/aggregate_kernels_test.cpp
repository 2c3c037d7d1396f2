#include "engine/aggregates/aggregate_kernels.h"

#include <gtest/gtest.h>

#include <cmath>
#include <functional>
#include <limits>
#include <numeric>
#include <random>

#include "engine/aggregates/numeric_total.h"
#include "engine/memory.h"
#include "engine/scaled_integer.h"
#include "numeric_test_support.h"

namespace weir::engine {
namespace {

using AggregatePtr = std::unique_ptr<Aggregate>;
using Values = std::vector<std::int64_t>;
using Limits = std::numeric_limits<std::int64_t>;

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();

void overflow() { throw std::overflow_error("overflow"); }

class AggregateKernels : public testing::Test {
 protected:
  void TearDown() override { EXPECT_EQ(memory_.bytes(), 0U); }

  // These three use group 0 only.
  void add(Aggregate& aggregate, const Column& column, Row rows, const Weight* weights = nullptr) {
    aggregate.grow(1);
    aggregate.update({{&column, 1}, all_rows(rows), arena_.filled<GroupId>(rows, 0), weights},
                     arena_);
  }

  std::optional<Word> result(Aggregate& aggregate) {
    const GroupId group = 0;
    const Column column = aggregate.finish({&group, 1}, arena_);
    return column.is_null(0) ? std::nullopt : std::optional(column.values[0]);
  }

  std::optional<Word> over(const AggregatePtr& aggregate, const std::vector<Word>& values) {
    add(*aggregate, {.values = values.data()}, values.size());
    return result(*aggregate);
  }

  std::optional<Word> over_doubles(const AggregatePtr& aggregate,
                                   const std::vector<double>& values) {
    std::vector<Word> words(values.size());
    std::ranges::transform(values, words.begin(), bits);
    return over(aggregate, words);
  }

  static Word bits(double value) { return std::bit_cast<Word>(value); }

  static AggregatePtr reloaded(Aggregate& from, AggregatePtr to, GroupId groups) {
    std::string bytes;
    ByteWriter out(bytes);
    for (GroupId group = 0; group < groups; ++group) from.save(group, out);
    ByteReader in(bytes);
    to->grow(groups);
    for (GroupId group = 0; group < groups; ++group) to->load(group, in);
    EXPECT_EQ(in.remaining(), 0U);
    return to;
  }

  static void load(const AggregatePtr& aggregate, std::string_view bytes) {
    ByteReader in(bytes);
    aggregate->grow(1);
    aggregate->load(0, in);
  }

  // Merges the states of the first `count` groups of `from`, in their order, into group 0.
  void merge(Aggregate& into, Aggregate& from, GroupId count, const Weight* weights = nullptr) {
    const Column states = save_states(from, all_rows(count), arena_);
    into.grow(1);
    into.merge({{&states, 1}, all_rows(count), arena_.filled<GroupId>(count, 0), weights}, arena_);
  }

  // Gives each run a group of its own, and merges those.
  std::optional<Word> over_runs(const std::function<AggregatePtr()>& make,
                                const std::vector<std::vector<Word>>& runs) {
    const AggregatePtr parts = make();
    parts->grow(runs.size());
    for (GroupId group = 0; const std::vector<Word>& run : runs) {
      const Column column{.values = run.data()};
      parts->update({{&column, 1}, all_rows(run.size()), arena_.filled(run.size(), group++)},
                    arena_);
    }
    const AggregatePtr whole = make();
    merge(*whole, *parts, runs.size());
    return result(*whole);
  }

  // Calls check(merged, in_one_pass) for random values in random runs, some of them empty.
  void split(const std::function<AggregatePtr()>& make, const std::function<Word(int)>& encode,
             const std::function<void(Word, Word)>& check) {
    std::mt19937 random(2);
    for (int trial = 0; trial < 200; ++trial) {
      std::vector<std::vector<Word>> runs(1 + random() % 5);
      std::vector<Word> all;
      for (std::vector<Word>& run : runs) {
        for (auto left = random() % 4; left > 0; --left)
          all.push_back(run.emplace_back(encode(static_cast<int>(random() % 2001) - 1000)));
      }
      const std::optional<Word> merged = over_runs(make, runs);
      const std::optional<Word> wanted = over(make(), all);
      ASSERT_EQ(merged.has_value(), wanted.has_value());
      if (merged && wanted) check(*merged, *wanted);
    }
  }

  // Feeds batches of every shape, taking rows back if it may, with a reload after each. `naive`
  // computes a group's result from its values, of which there is at least one.
  void compare(const std::function<AggregatePtr()>& make, const std::function<Word(int)>& encode,
               const std::function<Word(const Values&)>& naive,
               std::optional<Word> of_nothing = std::nullopt) {
    constexpr GroupId kGroups = 60;
    constexpr Row kRows = 12;
    std::vector<Values> held(kGroups);
    std::vector<GroupId> all(kGroups);
    std::iota(all.begin(), all.end(), 0);
    std::mt19937 random(1);
    AggregatePtr aggregate = make();
    aggregate->grow(kGroups);

    for (unsigned batch = 0; batch < 64; ++batch) {
      const bool sparse = (batch & 1U) != 0;
      const bool nullable = (batch & 2U) != 0;
      const bool weighted = (batch & 4U) != 0;
      std::array<Word, kRows> values{};
      std::array<std::uint8_t, kRows> nulls{};
      std::array<GroupId, kRows> groups{};
      std::array<Weight, kRows> weights{};
      std::vector<Row> rows;
      for (Row row = 0; row < kRows; ++row) {
        Values& group = held[groups[row] = random() % kGroups];
        std::int64_t value = static_cast<int>(random() % 2001) - 1000;
        weights[row] = weighted ? static_cast<Weight>(random() % 4) : 1;
        if (weighted && aggregate->retracts() && !group.empty() && random() % 2 == 0) {
          value = group.back();
          weights[row] = -1;
        }
        values[row] = encode(static_cast<int>(value));
        nulls[row] = nullable && random() % 3 == 0 ? 1 : 0;
        if (sparse && random() % 3 == 0) continue;
        rows.push_back(row);
        if (nulls[row] == 0) group.resize(group.size() + weights[row], value);
      }
      const Column column{values.data(), nullable ? nulls.data() : nullptr};
      aggregate->update({{&column, 1}, rows, groups.data(), weighted ? weights.data() : nullptr},
                        arena_);
      aggregate = reloaded(*aggregate, make(), kGroups);

      const Column results = aggregate->finish(all, arena_);
      for (const GroupId group : all) {
        ASSERT_EQ(results.is_null(group) ? std::nullopt : std::optional(results.values[group]),
                  held[group].empty() ? of_nothing : naive(held[group]));
      }
    }
  }

  CountedMemory memory_;
  Arena arena_;
};

template <typename Operation>
auto fold(Operation operation) {
  return [=](const Values& values) -> Word {
    return std::accumulate(values.begin() + 1, values.end(), values.front(), operation);
  };
}

TEST_F(AggregateKernels, IntegersMatchRecomputing) {
  const auto same = [](int value) -> Word { return std::int64_t{value}; };
  const auto truth = [](std::int64_t value) { return value > -500; };
  compare([&] { return make_count(&memory_); }, same, std::ranges::size, 0);
  compare([&] { return make_bigint_sum(overflow, &memory_); }, same, fold(std::plus{}));
  compare([&] { return make_integer_extreme(Extreme::kMin, &memory_); }, same, std::ranges::min);
  compare([&] { return make_integer_extreme(Extreme::kMax, &memory_); }, same, std::ranges::max);
  compare([&] { return make_bitwise(Bitwise::kAnd, &memory_); }, same, fold(std::bit_and{}));
  compare([&] { return make_bitwise(Bitwise::kOr, &memory_); }, same, fold(std::bit_or{}));
  compare([&] { return make_bitwise(Bitwise::kXor, &memory_); }, same, fold(std::bit_xor{}));
  compare([&] { return make_quantifier(Quantifier::kEvery, &memory_); }, truth,
          [&](const Values& values) { return std::ranges::all_of(values, truth); });
  compare([&] { return make_quantifier(Quantifier::kAny, &memory_); }, truth,
          [&](const Values& values) { return std::ranges::any_of(values, truth); });
}

TEST_F(AggregateKernels, FloatsRoundAtEachRowInTheirOwnWidth) {
  const auto tenth = [](std::int64_t value) { return static_cast<float>(value) / 10; };
  const auto word = [](float value) -> Word { return std::bit_cast<std::int32_t>(value); };
  const auto encode = [&](int value) { return word(tenth(value)); };
  const auto sum = [&](const Values& values, auto total) {
    for (const std::int64_t value : values) total += tenth(value);
    return total;
  };
  compare([&] { return make_float_sum(FloatWidth::kSingle, overflow, &memory_); }, encode,
          [&](const Values& values) { return word(sum(values, 0.0F)); });
  compare([&] { return make_float_moment(FloatWidth::kSingle, Moment::kMean, overflow, &memory_); },
          encode, [&](const Values& values) { return bits(sum(values, 0.0) / values.size()); });
  compare([&] { return make_float_extreme(FloatWidth::kSingle, Extreme::kMin, &memory_); }, encode,
          [&](const Values& values) { return word(tenth(std::ranges::min(values))); });
}

TEST_F(AggregateKernels, CountNeedsNoValues) {
  const AggregatePtr count = make_count(&memory_);
  const std::array<std::uint8_t, 3> nulls{0, 1, 0};
  add(*count, {.nulls = nulls.data()}, 3);
  count->update({{}, all_rows(5), arena_.filled<GroupId>(5, 0)}, arena_);
  EXPECT_EQ(result(*count), 7U);
}

TEST_F(AggregateKernels, IntegerSumsDoNotWrap) {
  const std::vector<Word> greatest(3, Limits::max());
  EXPECT_EQ(payload(over(make_wide_integer_sum(&memory_), greatest).value()),
            numeric_payload("27670116110564327421"));
  EXPECT_EQ(payload(over(make_integer_mean(&memory_), greatest).value()),
            numeric_payload("9223372036854775807"));

  const AggregatePtr sum = make_bigint_sum(overflow, &memory_);
  EXPECT_THROW(over(sum, greatest), std::overflow_error);
  EXPECT_EQ(over(sum, std::vector<Word>(3, Limits::min())), static_cast<Word>(-3));
}

TEST_F(AggregateKernels, NaNIsGreatestAndTheLaterTieWins) {
  const auto best = [&](Extreme extreme, const std::vector<double>& values) {
    return over_doubles(make_float_extreme(FloatWidth::kDouble, extreme, &memory_), values);
  };
  EXPECT_EQ(best(Extreme::kMax, {1, kNaN, kInfinity}), bits(kNaN));
  EXPECT_EQ(best(Extreme::kMin, {kNaN, kInfinity, kNaN}), bits(kInfinity));
  for (const Extreme extreme : {Extreme::kMin, Extreme::kMax}) {
    EXPECT_EQ(best(extreme, {0.0, -0.0}), bits(-0.0));
    EXPECT_EQ(best(extreme, {-0.0, 0.0}), bits(0.0));
  }
}

TEST_F(AggregateKernels, OnlyFiniteFloatsOverflow) {
  const auto sum = [&](const std::vector<double>& values) {
    return over_doubles(make_float_sum(FloatWidth::kDouble, overflow, &memory_), values);
  };
  EXPECT_EQ(sum({-0.0}), bits(-0.0));
  EXPECT_EQ(sum({1e308, kInfinity, 1e308}), bits(kInfinity));
  EXPECT_THROW(sum({1e308, 1e308}), std::overflow_error);
}

TEST_F(AggregateKernels, Moments) {
  const auto of = [&](Moment moment, const std::vector<double>& values) {
    return over_doubles(make_float_moment(FloatWidth::kDouble, moment, overflow, &memory_), values);
  };
  EXPECT_EQ(of(Moment::kPopulationVariance, {1, 7}), bits(9));
  EXPECT_EQ(of(Moment::kPopulationDeviation, {1, 7}), bits(3));
  EXPECT_EQ(of(Moment::kSampleVariance, {1e15 + 2, 1e15 + 4, 1e15 + 6}), bits(4));
  EXPECT_EQ(of(Moment::kSampleDeviation, {2, 4, 6}), bits(2));
  EXPECT_EQ(of(Moment::kSampleVariance, {1}), std::nullopt);
  EXPECT_EQ(of(Moment::kMean, {1, kInfinity}), bits(kInfinity));
  EXPECT_TRUE(std::isnan(std::bit_cast<double>(*of(Moment::kPopulationVariance, {kInfinity}))));
  EXPECT_THROW(of(Moment::kMean, {1e200, -1e200}), std::overflow_error);
}

TEST_F(AggregateKernels, RefusesToTakeBackWhatItCannot) {
  const Word value = 1;
  const Weight weight = -1;
  EXPECT_THROW(add(*make_integer_extreme(Extreme::kMax, &memory_), {.values = &value}, 1, &weight),
               std::logic_error);
}

// With a count as the wide sum, a result is the narrow part plus the number of rows that were not
// narrow.
class CountingArithmetic final : public NumericArithmetic {
 public:
  Word add(Word count, Word narrow, Arena& arena) override {
    return to_numeric(add_scaled({count, 0}, from_numeric(narrow).value()).value(), arena);
  }
  Word divide(Word dividend, Word divisor, Arena& arena) override {
    const auto count = static_cast<std::int64_t>(from_numeric(divisor).value().units);
    return to_numeric(divide_as_numeric(from_numeric(dividend).value(), count), arena);
  }
};

AggregatePtr make_counting_total(Total total, CountedMemory& memory) {
  return make_numeric_total(total, make_count(&memory), std::make_unique<CountingArithmetic>(),
                            &memory);
}

TEST_F(AggregateKernels, NumericSumsKeepTheGreatestScale) {
  const auto total = [&](Total kind) {
    return over(make_counting_total(kind, memory_),
                {numeric_from_text("1.5", arena_), numeric_from_text("0.000", arena_),
                 numeric_from_text("-10000", arena_)});
  };
  EXPECT_EQ(payload(total(Total::kSum).value()), numeric_payload("-9998.500"));
  EXPECT_EQ(payload(total(Total::kMean).value()), numeric_payload("-3332.8333333333333333"));
}

TEST_F(AggregateKernels, NumericsThatDoNotFitGoToTheWideSum) {
  // The last entry is not a value, and no row uses it.
  const std::array<Word, 4> dictionary{numeric_from_text("0.25", arena_),
                                       numeric_from_text("NaN", arena_),
                                       numeric_from_text("1" + std::string(37, '0'), arena_), 0};
  const std::array<std::uint16_t, 4> codes{0, 1, 2, 0};
  const std::array<Word, 4> values{dictionary[0], dictionary[1], dictionary[2], dictionary[0]};
  const std::array<Weight, 4> weights{1, 2, 1, 4};
  for (const Column& column : {Column{.values = values.data()},
                               Column{values.data(), nullptr, codes.data(), dictionary}}) {
    const auto total = [&](Total kind) {
      const AggregatePtr aggregate = make_counting_total(kind, memory_);
      add(*aggregate, column, 4, weights.data());
      return payload(result(*reloaded(*aggregate, make_counting_total(kind, memory_), 1)).value());
    };
    EXPECT_EQ(total(Total::kSum), numeric_payload("4.25"));
    EXPECT_EQ(total(Total::kMean), numeric_payload("0.53125000000000000000"));
  }
}

TEST_F(AggregateKernels, MergingRunsIsAsOnePass) {
  const auto same = [](int value) -> Word { return std::int64_t{value}; };
  const auto truth = [](int value) -> Word { return value > -500 ? 1 : 0; };
  const auto equal = [](Word merged, Word wanted) { EXPECT_EQ(merged, wanted); };
  const auto equal_numerics = [](Word merged, Word wanted) {
    EXPECT_EQ(payload(merged), payload(wanted));
  };
  split([&] { return make_count(&memory_); }, same, equal);
  split([&] { return make_bigint_sum(overflow, &memory_); }, same, equal);
  split([&] { return make_integer_mean(&memory_); }, same, equal_numerics);
  for (const Extreme extreme : {Extreme::kMin, Extreme::kMax}) {
    split([&] { return make_integer_extreme(extreme, &memory_); }, same, equal);
    split([&] { return make_float_extreme(FloatWidth::kDouble, extreme, &memory_); },
          [](int value) {
            return bits(std::array{0.0, -0.0, kNaN, -1.0, 1.0}[(value + 1000) % 5]);
          },
          equal);
  }
  for (const Bitwise operation : {Bitwise::kAnd, Bitwise::kOr, Bitwise::kXor})
    split([&] { return make_bitwise(operation, &memory_); }, same, equal);
  for (const Quantifier quantifier : {Quantifier::kEvery, Quantifier::kAny})
    split([&] { return make_quantifier(quantifier, &memory_); }, truth, equal);
  split([&] { return make_float_sum(FloatWidth::kDouble, overflow, &memory_); }, bits, equal);
  split([&] { return make_counting_total(Total::kSum, memory_); },
        [&](int value) {
          const std::string decimals(1 + (value + 1000) % 3, '5');
          return numeric_from_text(value > 800 ? "NaN" : std::to_string(value) + "." + decimals,
                                   arena_);
        },
        equal_numerics);
  split(
      [&] {
        return make_float_moment(FloatWidth::kDouble, Moment::kSampleVariance, overflow, &memory_);
      },
      bits,
      [](Word merged, Word wanted) {
        EXPECT_NEAR(std::bit_cast<double>(merged), std::bit_cast<double>(wanted), 1e-6);
      });
}

TEST_F(AggregateKernels, OnlyFiniteFloatsOverflowInAMerge) {
  const auto sum = [&] { return make_float_sum(FloatWidth::kDouble, overflow, &memory_); };
  const auto mean = [&] {
    return make_float_moment(FloatWidth::kDouble, Moment::kMean, overflow, &memory_);
  };
  EXPECT_EQ(over_runs(sum, {{}, {bits(-0.0)}, {}}), bits(-0.0));
  EXPECT_THROW(over_runs(sum, {{bits(1e308)}, {bits(1e308)}}), std::overflow_error);
  EXPECT_EQ(over_runs(mean, {{bits(1)}, {bits(kInfinity)}, {bits(1)}}), bits(kInfinity));
  EXPECT_THROW(over_runs(mean, {{bits(1e308)}, {bits(1e308)}}), std::overflow_error);
  EXPECT_THROW(over_runs(mean, {{bits(1e200)}, {bits(-1e200)}}), std::overflow_error);
}

TEST_F(AggregateKernels, StatesHaveWeightsAndGroupsCanBeReset) {
  const AggregatePtr part = make_bigint_sum(overflow, &memory_);
  const AggregatePtr whole = make_bigint_sum(overflow, &memory_);
  over(part, {3, 4});
  const auto after = [&](Weight weight) {
    merge(*whole, *part, 1, &weight);
    return result(*whole);
  };
  EXPECT_EQ(after(3), 21U);
  EXPECT_EQ(after(-2), 7U);
  EXPECT_EQ(after(-1), std::nullopt);
  after(1);
  whole->reset(0);
  EXPECT_EQ(result(*whole), std::nullopt);

  const AggregatePtr total = make_counting_total(Total::kSum, memory_);
  const std::vector<Word> wide{numeric_from_text("NaN", arena_)};
  over(total, wide);
  total->reset(0);
  EXPECT_EQ(payload(over(total, wide).value()), numeric_payload("1"));
}

TEST_F(AggregateKernels, RefusesImpossibleStates) {
  const AggregatePtr longer = make_bigint_sum(overflow, &memory_);
  over(longer, {1});
  EXPECT_THROW(merge(*make_count(&memory_), *longer, 1), CorruptData);
  EXPECT_THROW(load(make_count(&memory_), std::string(9, '\xFF') + '\x01'), CorruptData);
  EXPECT_THROW(load(make_integer_mean(&memory_), "\x01"), CorruptData);
  EXPECT_THROW(load(make_integer_mean(&memory_), "\x01" + std::string(10, '\xFF') + '\x01'),
               CorruptData);
  EXPECT_THROW(load(make_bitwise(Bitwise::kOr, &memory_), "\x02\x01"), CorruptData);
  EXPECT_THROW(load(make_quantifier(Quantifier::kAny, &memory_), "\x01\x02"), CorruptData);
  EXPECT_THROW(load(make_counting_total(Total::kSum, memory_), "\x01\x7F\x01"), CorruptData);
}

}  // namespace
}  // namespace weir::engine
