// A uniform sample of the rows (values), without replacement. Its draws are hashes of a seed, which
// has taken in every value that was ever in the sample.
#pragma once

#include <vector>

#include "engine/synopsis/sketch.h"

namespace weir::engine {

extern const SketchKind kReservoir;  // size

class Reservoir final : public Sketch {
 public:
  Reservoir(const SketchShape& shape, std::pmr::memory_resource* memory);

  void add(const SketchInput& input, Row row, Weight weight);
  void merge(const Sketch& later) override;
  void save(ByteWriter& out) override;
  void load(ByteReader& in) override;

  [[nodiscard]] std::span<const std::pmr::string> values() const { return values_; }

 private:
  std::int64_t size_;
  std::int64_t rows_ = 0;
  std::uint64_t seed_ = 0;
  std::pmr::vector<std::pmr::string> values_;
};

}  // namespace weir::engine
