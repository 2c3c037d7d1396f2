// Whether a value came, from their hashes: a Bloom filter. It is not cut into blocks of a cache
// line, as those would take more bits for the same rate, and a view writes all of them in each
// step.
#pragma once

#include "engine/synopsis/cells.h"
#include "engine/synopsis/sketch.h"

namespace weir::engine {

extern const SketchKind kBloomFilter;  // capacity, the rate of false positives at that

class BloomFilter final : public Sketch {
 public:
  BloomFilter(const SketchShape& shape, std::pmr::memory_resource* memory);

  void add(const SketchInput& input, Row row, Weight weight);
  void merge(const Sketch& later) override;
  void save(ByteWriter& out) override { words_.save(out); }
  void load(ByteReader& in) override;

  [[nodiscard]] bool may_contain(std::uint64_t hash) const;

 private:
  [[nodiscard]] std::uint64_t bit_of(std::uint64_t hash, int probe) const;

  int probes_;
  Cells<std::uint64_t> words_;
};

}  // namespace weir::engine
