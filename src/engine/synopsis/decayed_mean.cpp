#include "engine/synopsis/decayed_mean.h"

#include <algorithm>

#include "engine/synopsis/sketch_kind.h"

namespace weir::engine {

constinit const SketchKind kDecayedMean =
    kind_of<DecayedMean>(SketchKind::Tag::kDecayedMean, "decayed average",
                         {"half-life in seconds", 0.000001, 1e12, 1, false});

void DecayedMean::absorb(double mean, double weight, std::int64_t time) {
  if (weight_ == 0) latest_ = time;
  if (time != latest_) {
    // The difference of two times may not fit their own type.
    const std::uint64_t gap =
        static_cast<Word>(std::max(time, latest_)) - static_cast<Word>(std::min(time, latest_));
    (time > latest_ ? weight_ : weight) *=
        std::exp2(-static_cast<double>(gap) / (parameters()[0] * 1e6));
    latest_ = std::max(time, latest_);
  }
  const double total = weight_ + weight;
  if (!std::isfinite(total))
    throw SketchError(SketchError::Cause::kValue, "a sketch's count is out of range");
  // The step is taken from the heavier side, so that a share near 1 is never rounded.
  mean_ = weight <= weight_ ? std::lerp(mean_, mean, weight / total)
                            : std::lerp(mean, mean_, weight_ / total);
  weight_ = total;
}

inline void DecayedMean::add(const SketchInput& input, Row row, Weight weight) {
  using Limits = std::numeric_limits<std::int64_t>;
  const auto time = static_cast<std::int64_t>(input.words[1][row]);
  if (time == Limits::min() || time == Limits::max())
    throw SketchError(SketchError::Cause::kValue, "cannot weigh a value by an infinite time");
  absorb(finite_input(input.words[0][row]), static_cast<double>(weight), time);
}

void DecayedMean::merge(const Sketch& later) {
  const auto& other = static_cast<const DecayedMean&>(later);
  absorb(other.mean_, other.weight_, other.latest_);
}

void DecayedMean::save(ByteWriter& out) {
  out.fixed(mean_);
  out.fixed(weight_);
  out.signed_varint(latest_);
}

void DecayedMean::load(ByteReader& in) {
  mean_ = load_finite(in);
  weight_ = load_finite(in);
  latest_ = in.signed_varint();
  require_intact(weight_ >= 1, "a weight is out of range");
}

}  // namespace weir::engine
