// What takes too many trials for test_synopsis_errors.py, and the formats' readers.
#include "engine/synopsis/sketch.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <random>
#include <vector>

#include "engine/memory.h"
#include "sketch_fixture.h"

namespace weir::engine {
namespace {

std::vector<double> counting(int first, int count) {
  std::vector<double> values(count);
  std::iota(values.begin(), values.end(), first);
  return values;
}

// Of so many runs of the values, each stored and read back.
SketchPtr merged_from(const SketchShape& shape, std::span<const double> values, std::size_t parts) {
  SketchPtr whole;
  for (std::size_t part = 0; part < parts; ++part) {
    const std::size_t first = values.size() * part / parts;
    const std::size_t end = values.size() * (part + 1) / parts;
    const SketchPtr own = sketch_of(shape, values.subspan(first, end - first));
    merge_sketch(whole, *reloaded(*own), std::pmr::new_delete_resource());
  }
  return whole;
}

TEST(HyperLogLog, HasItsStandardErrorAndNoBiasAtEverySize) {
  constexpr int kTrials = 100;
  const double standard = 1.04 / 32;
  for (const int size : {100, 129, 500, 2500, 5000, 20'000}) {
    double sum = 0;
    double squares = 0;
    for (int trial = 0; trial < kTrials; ++trial) {
      const SketchPtr sketch = sketch_of({&kHyperLogLog, {10}}, counting(trial * size, size));
      const double error =
          static_cast<double>(static_cast<HyperLogLog&>(*sketch).count()) / size - 1;
      sum += error;
      squares += error * error;
    }
    EXPECT_LT(std::abs(sum / kTrials), standard / 3) << size;
    EXPECT_LE(std::sqrt(squares / kTrials), size <= 128 ? 0 : 1.2 * standard) << size;
  }
}

// A view that keeps up with its stream compresses after every few events.
TEST(TDigest, StaysAccurateWhenStoredAfterEveryFewValues) {
  constexpr int kSize = 50'000;
  for (const int order : {0, 1, 2}) {
    std::vector<double> values = counting(0, kSize);
    if (order == 1) std::ranges::reverse(values);
    if (order == 2) std::shuffle(values.begin(), values.end(), std::mt19937(1));
    const SketchPtr sketch =
        make_sketch({&kTDigest, kTDigest.usual()}, std::pmr::new_delete_resource());
    auto& digest = static_cast<TDigest&>(*sketch);
    for (int done = 0; done < kSize; done += 5) {
      add_values(sketch, std::span(values).subspan(done, 5));
      digest.percentile(0);
    }
    for (const double fraction : {0.001, 0.01, 0.1, 0.5, 0.9, 0.99, 0.999})
      EXPECT_NEAR(digest.percentile(fraction) / kSize, fraction, 0.002) << order;
  }
}

// Most of the error is where the values leap: at the edge of a frequent one, or over a gap.
TEST(TDigest, StaysAccurateWhereTheValuesLeap) {
  constexpr int kSize = 100'000;
  std::mt19937 random(1);
  for (const bool has_gap : {false, true}) {
    std::vector<double> values = counting(0, kSize);
    for (double& value : values)
      value = has_gap ? value + (value >= 0.99 * kSize ? 1e9 : 0) : std::floor(value / 7001);
    const std::vector<double> sorted = values;
    std::shuffle(values.begin(), values.end(), random);
    const SketchPtr sketch = merged_from({&kTDigest, kTDigest.usual()}, values, 100);
    for (int step = 0; step <= 2000; ++step) {
      const double fraction = step / 2000.0;
      const double bound = step <= 20 || step >= 1980 ? 0.002 : 0.005;
      const auto [low, high] = std::equal_range(
          sorted.begin(), sorted.end(), static_cast<TDigest&>(*sketch).percentile(fraction));
      ASSERT_LE(low - sorted.begin(), (fraction + bound) * kSize) << has_gap;
      ASSERT_GE(high - sorted.begin(), (fraction - bound) * kSize) << has_gap;
    }
  }
}

TEST(TDigest, TakesTheWholeRangeOfDoubles) {
  std::vector<double> values(999);
  for (int i = 0; double& value : values)
    value = (i++ % 3 - 1) * std::numeric_limits<double>::max();
  const SketchPtr sketch = merged_from({&kTDigest, {20}}, values, 7);
  auto& digest = static_cast<TDigest&>(*sketch);
  EXPECT_EQ(digest.percentile(0.1), values[0]);
  EXPECT_EQ(digest.percentile(0.9), values[2]);
  EXPECT_NEAR(digest.share_up_to(0), 2.0 / 3, 0.1);
  EXPECT_NO_THROW(reloaded(digest));
}

TEST(Reservoir, GivesEveryRowTheSameChance) {
  constexpr int kTrials = 3000;
  constexpr int kRows = 40;
  for (const std::size_t parts : {1, 3, 7, kRows}) {
    std::vector<int> chosen(kRows);
    for (int trial = 0; trial < kTrials; ++trial) {
      const SketchPtr sketch =
          merged_from({&kReservoir, {8}}, counting(trial * kRows, kRows), parts);
      for (const auto& value : static_cast<Reservoir&>(*sketch).values())
        ++chosen[std::stoi(std::string(value)) % kRows];
    }
    for (const int count : chosen) EXPECT_NEAR(count, kTrials / 5.0, 90) << parts;  // 4 deviations
  }
}

// The engine takes a result back by computing it again, perhaps from the stored state.
TEST(Sketch, GoesOnFromItsStoredFormAsFromMemory) {
  for (const SketchShape& shape : kSmallShapes) {
    for (const int size : {1, 20, 3000}) {
      const SketchPtr sketch = sketch_of(shape, counting(0, size));
      const SketchPtr copy = reloaded(*sketch);
      EXPECT_EQ(publish_sketch(*copy), publish_sketch(*sketch)) << shape.kind->name;
      for (const SketchPtr* each : {&sketch, &copy}) add_values(*each, counting(size / 2, 500));
      EXPECT_EQ(stored_form(*copy), stored_form(*sketch)) << shape.kind->name;
    }
  }
}

TEST(Sketch, MemoryIsBoundedAndReturned) {
  for (const SketchShape& shape : kSmallShapes) {
    CountedMemory memory;
    SketchPtr sketch = make_sketch(shape, &memory);
    add_values(sketch, counting(0, 20'000));
    EXPECT_LT(memory.bytes(), 8192U) << shape.kind->name;
    sketch.reset();
    EXPECT_EQ(memory.bytes(), 0U) << shape.kind->name;
  }
}

// Anybody can compute a checksum, so these have none.
TEST(Sketch, DamageIsRefusedOrHarmless) {
  std::mt19937 random(1);
  for (const SketchShape& shape : kSmallShapes) {
    for (const int size : {3, 400}) {
      const std::string whole = stored_form(*sketch_of(shape, counting(0, size)));
      for (std::size_t length = 0; length < whole.size(); ++length)
        EXPECT_FALSE(exercise_sketch(whole.substr(0, length))) << shape.kind->name;
      for (int trial = 0; trial < 300; ++trial) {
        std::string damaged = whole;
        damaged[random() % damaged.size()] = static_cast<char>(random());
        EXPECT_NO_THROW(exercise_sketch(damaged)) << shape.kind->name;
      }
    }
  }
}

}  // namespace
}  // namespace weir::engine
