// Sums over ranges of positions: the Haar transform of the amounts (words[1], doubles) that were
// added at each position (words[0]). The transform is linear, so a state has all its coefficients
// and loses nothing in a merge. A published value has only the largest, and knows how far that can
// put any range's sum from the truth.
//
// Coefficient 0 is the total. The others form a heap of ever shorter ranges, from 1, and each is
// the sum of its range's lower half less that of the upper. Leaving one out moves no sum from the
// start by more than half of it, whatever its level, so they are compared unscaled.
#pragma once

#include "engine/synopsis/cells.h"
#include "engine/synopsis/sketch.h"

namespace weir::engine {

extern const SketchKind kWavelet;  // positions, coefficients

class Wavelet final : public Sketch {
 public:
  Wavelet(const SketchShape& shape, std::pmr::memory_resource* memory);

  void add(const SketchInput& input, Row row, Weight weight);
  void merge(const Sketch& later) override;
  void save(ByteWriter& out) override;
  void publish(ByteWriter& out) override;
  void load(ByteReader& in) override;

  // Both ends are included, and may lie outside the positions.
  [[nodiscard]] double sum(std::int64_t first, std::int64_t last) const;
  [[nodiscard]] double error() const { return error_; }

 private:
  [[nodiscard]] double sum_before(std::int64_t end) const;

  std::int64_t positions_;
  Cells<double> coefficients_;  // a power of two
  double error_ = 0;
};

}  // namespace weir::engine
