// The mean of doubles (words[0]) whose weights halve with each half-life by which their times
// (words[1], microseconds) precede the latest. Time that passes scales all weights alike, so the
// mean needs no clock, and rows may come in any order.
#pragma once

#include "engine/synopsis/sketch.h"

namespace weir::engine {

extern const SketchKind kDecayedMean;  // the half-life in seconds

class DecayedMean final : public Sketch {
 public:
  using Sketch::Sketch;

  void add(const SketchInput& input, Row row, Weight weight);
  void merge(const Sketch& later) override;
  void save(ByteWriter& out) override;
  void load(ByteReader& in) override;

  [[nodiscard]] double mean() const { return mean_; }

 private:
  void absorb(double mean, double weight, std::int64_t time);

  double mean_ = 0;
  double weight_ = 0;  // as of `latest_`
  std::int64_t latest_ = 0;
};

}  // namespace weir::engine
