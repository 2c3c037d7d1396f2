// The number of distinct values, from their hashes: HyperLogLog with Ertl's improved estimator,
// which needs no table of corrections. The state depends on the set of values alone.
//
// It begins with 2^26 registers, of which it keeps only those in use, and so counts a small set
// almost exactly. Past an eighth of 2^precision they are folded into that many.
#pragma once

#include "engine/synopsis/cells.h"
#include "engine/synopsis/sketch.h"

namespace weir::engine {

extern const SketchKind kHyperLogLog;  // precision

class HyperLogLog final : public Sketch {
 public:
  HyperLogLog(const SketchShape& shape, std::pmr::memory_resource* memory);

  void add(const SketchInput& input, Row row, Weight weight);
  void merge(const Sketch& later) override;
  void save(ByteWriter& out) override;
  void load(ByteReader& in) override;

  [[nodiscard]] std::int64_t count() const;

 private:
  [[nodiscard]] std::size_t width() const { return std::size_t{1} << precision_; }
  void raise(std::uint64_t hash);
  void raise_fine(std::uint32_t index, std::uint8_t rank);
  void fold();

  unsigned precision_;
  std::pmr::vector<std::uint8_t> registers_;  // empty until fold()
  Cells<std::uint8_t> fine_;
};

}  // namespace weir::engine
