// Makes any kind of sketch from a list of numbers, and tries out stored ones. The fuzz target for
// sketches uses it too.
#pragma once

#include <array>
#include <cmath>
#include <stdexcept>
#include <string>
#include <tuple>

#include "engine/hashing.h"
#include "engine/synopsis/bloom_filter.h"
#include "engine/synopsis/count_min.h"
#include "engine/synopsis/decayed_mean.h"
#include "engine/synopsis/end_value.h"
#include "engine/synopsis/frequent_items.h"
#include "engine/synopsis/hyperloglog.h"
#include "engine/synopsis/reservoir.h"
#include "engine/synopsis/tdigest.h"
#include "engine/synopsis/wavelet.h"
#include "engine/value_bytes.h"

namespace weir::engine {

inline constexpr auto kSmallShapes =
    std::to_array<SketchShape>({{&kHyperLogLog, {8}, "numeric"},
                                {&kTDigest, {10}},
                                {&kPercentile, {0.5, 10}},
                                {&kCountMin, {0.1}, "numeric"},
                                {&kBloomFilter, {200, 0.01}, "text"},
                                {&kReservoir, {5}},
                                {&kWavelet, {50, 8}},
                                {&kFrequentItems, {3, 6}, "text"},
                                {&kDecayedMean, {1}},
                                {&kFirstValue},
                                {&kLastValue}});

inline void add_values(const SketchPtr& sketch, std::span<const double> values) {
  struct Text final : KeptValues {
    std::optional<std::string_view> of(Row /*row*/) override {
      return text = std::to_string(static_cast<std::int64_t>(value));
    }
    double value = 0;
    std::string text;
  } kept;
  const SketchShape shape = sketch->shape();
  for (const double value : values) {
    kept.value = value;
    const auto bits = std::bit_cast<Word>(value);
    const std::string_view key = value_bytes({}, bits);
    const std::uint64_t hash = hash_bytes(key);
    const Word whole = hash % 50;
    const bool is_wavelet = shape.kind == &kWavelet;
    const GroupId group = 0;
    shape.kind->update(
        &sketch, {{}, all_rows(1), &group},
        {&hash, {is_wavelet ? &whole : &bits, is_wavelet ? &bits : &whole}, &key, nullptr, &kept});
  }
}

inline SketchPtr sketch_of(const SketchShape& shape, std::span<const double> values) {
  SketchPtr sketch = make_sketch(shape, std::pmr::new_delete_resource());
  add_values(sketch, values);
  return sketch;
}

inline std::string stored_form(Sketch& sketch) {
  std::string bytes;
  ByteWriter out(bytes);
  save_sketch(&sketch, out);
  return bytes;
}

inline SketchPtr reloaded(Sketch& sketch) {
  const std::string bytes = stored_form(sketch);
  ByteReader in(bytes);
  return load_sketch(in, std::pmr::new_delete_resource());
}

// Puts its questions to a sketch. Throws std::logic_error for an answer that makes no sense.
inline void question_sketch(Sketch& sketch) {
  const auto require = [](bool condition) {
    if (!condition) throw std::logic_error("a sketch gave an impossible answer");
  };
  if (auto* registers = dynamic_cast<HyperLogLog*>(&sketch)) require(registers->count() >= 0);
  if (auto* counters = dynamic_cast<CountMin*>(&sketch)) require(counters->count(1) >= 0);
  if (auto* filter = dynamic_cast<BloomFilter*>(&sketch)) std::ignore = filter->may_contain(1);
  if (auto* items = dynamic_cast<FrequentItems*>(&sketch)) std::ignore = items->top();
  if (auto* mean = dynamic_cast<DecayedMean*>(&sketch)) require(std::isfinite(mean->mean()));
  if (auto* wavelet = dynamic_cast<Wavelet*>(&sketch)) require(std::isfinite(wavelet->sum(3, 40)));
  if (auto* digest = dynamic_cast<TDigest*>(&sketch)) {
    require(digest->percentile(0) <= digest->percentile(0.3));
    require(digest->percentile(0.3) <= digest->percentile(1));
    require(digest->share_up_to(2) >= 0 && digest->share_up_to(2) <= 1);
    if (sketch.shape().kind == &kHistogram) require(!digest->buckets().empty());
  }
}

// Returns whether the bytes are a sketch. If so it is used in every way, and all that it writes
// must be readable.
inline bool exercise_sketch(std::string_view bytes) {
  std::pmr::memory_resource* memory = std::pmr::new_delete_resource();
  SketchPtr sketch;
  try {
    ByteReader in(bytes);
    sketch = load_sketch(in, memory);
  } catch (const CorruptData&) {
    return false;
  }
  if (!sketch) return false;
  try {
    question_sketch(*sketch);
    merge_sketch(sketch, *reloaded(*sketch), memory);
    add_values(sketch, std::array{1.0, 2.0});
    question_sketch(*read_published(publish_sketch(*sketch), *sketch->shape().kind, memory));
  } catch (const SketchError&) {
    // A count or a sum was near its limit.
  }
  return true;
}

}  // namespace weir::engine
