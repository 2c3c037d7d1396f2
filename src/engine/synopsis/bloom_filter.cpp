#include "engine/synopsis/bloom_filter.h"

#include <numbers>

#include "engine/synopsis/sketch_kind.h"

namespace weir::engine {

constinit const SketchKind kBloomFilter =
    kind_of<BloomFilter>(SketchKind::Tag::kBloom, "Bloom filter", {"capacity", 1, 1e8, 100'000},
                         {"false positive rate", 0.000001, 0.5, 0.01, false});

// At its capacity half of the bits are set, so each probe halves the rate. The sizes are not
// stored, and therefore come from operations that give the same on every machine, as log() need
// not.
BloomFilter::BloomFilter(const SketchShape& shape, std::pmr::memory_resource* memory)
    : Sketch(shape, memory),
      probes_(-std::ilogb(shape.parameters[1])),
      words_(
          static_cast<std::uint32_t>(shape.parameters[0] * probes_ * std::numbers::log2e / 64) + 2,
          memory) {}

inline std::uint64_t BloomFilter::bit_of(std::uint64_t hash, int probe) const {
  return draw(hash, probe, std::uint64_t{words_.size()} * 64);
}

inline void BloomFilter::add(const SketchInput& input, Row row, Weight /*weight*/) {
  for (int probe = 0; probe < probes_; ++probe) {
    const std::uint64_t bit = bit_of(input.hashes[row], probe);
    words_[bit / 64] |= std::uint64_t{1} << bit % 64;
  }
}

void BloomFilter::merge(const Sketch& later) {
  static_cast<const BloomFilter&>(later).words_.for_each(
      [&](std::uint32_t place, std::uint64_t word) { words_[place] |= word; });
}

void BloomFilter::load(ByteReader& in) {
  words_.load(in, [](std::uint64_t) { return true; });
}

bool BloomFilter::may_contain(std::uint64_t hash) const {
  for (int probe = 0; probe < probes_; ++probe) {
    const std::uint64_t bit = bit_of(hash, probe);
    if ((words_.get(bit / 64) >> bit % 64 & 1U) == 0) return false;
  }
  return true;
}

}  // namespace weir::engine
