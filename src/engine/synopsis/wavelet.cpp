#include "engine/synopsis/wavelet.h"

#include "engine/synopsis/sketch_kind.h"

namespace weir::engine {
namespace {

// Leaves room for the sums that are made of coefficients.
constexpr double kLargestSum = 1e300;

bool is_in_range(double sum) { return std::abs(sum) <= kLargestSum; }

void accumulate(double& sum, double amount) {
  sum += amount;
  if (!is_in_range(sum))
    throw SketchError(SketchError::Cause::kValue, "a wavelet's sum is out of range");
}

// The largest sum, in either sign, over any range of the signal that has these coefficients and a
// total of zero.
double widest_sum(const Cells<double>& coefficients) {
  const std::uint32_t size = coefficients.size();
  std::vector<double> before(size + 1);
  for (std::uint32_t width = size, node = 1; width > 1; width /= 2) {
    for (std::uint32_t low = 0; low < size; low += width)
      before[low + width / 2] = (before[low] + before[low + width] + coefficients.get(node++)) / 2;
  }
  const auto [least, greatest] = std::minmax_element(before.begin(), before.end());
  return *greatest - *least;
}

}  // namespace

constinit const SketchKind kWavelet =
    kind_of<Wavelet>(SketchKind::Tag::kWavelet, "wavelet", {"positions", 1, 65'536, 1},
                     {"coefficients", 1, 65'536, 128});

Wavelet::Wavelet(const SketchShape& shape, std::pmr::memory_resource* memory)
    : Sketch(shape, memory),
      positions_(static_cast<std::int64_t>(shape.parameters[0])),
      coefficients_(std::bit_ceil(static_cast<std::uint32_t>(positions_)), memory) {}

inline void Wavelet::add(const SketchInput& input, Row row, Weight weight) {
  const auto position = static_cast<std::int64_t>(input.words[0][row]);
  if (position < 0 || position >= positions_) {
    throw SketchError(SketchError::Cause::kValue, "position " + std::to_string(position) +
                                                      " is not between 0 and " +
                                                      std::to_string(positions_ - 1));
  }
  const double amount = finite_input(input.words[1][row]) * static_cast<double>(weight);
  accumulate(coefficients_[0], amount);
  for (std::uint32_t node = coefficients_.size() + position; node > 1; node /= 2)
    accumulate(coefficients_[node / 2], node % 2 == 0 ? amount : -amount);
}

void Wavelet::merge(const Sketch& later) {
  const auto& other = static_cast<const Wavelet&>(later);
  other.coefficients_.for_each(
      [&](std::uint32_t node, double value) { accumulate(coefficients_[node], value); });
  accumulate(error_, other.error_);
}

void Wavelet::save(ByteWriter& out) {
  out.fixed(error_);
  coefficients_.save(out);
}

void Wavelet::publish(ByteWriter& out) {
  std::vector<std::pair<double, std::uint32_t>> details;  // the largest sort first
  coefficients_.for_each([&](std::uint32_t node, double value) {
    if (node != 0) details.emplace_back(-std::abs(value), node);
  });
  const auto room = static_cast<std::ptrdiff_t>(parameters()[1]) - 1;
  if (std::ssize(details) <= room) return save(out);
  std::nth_element(details.begin(), details.begin() + room, details.end());

  Wavelet kept(shape(), std::pmr::new_delete_resource());
  Cells<double> dropped(coefficients_.size(), kept.memory());
  kept.coefficients_[0] = coefficients_.get(0);
  for (std::ptrdiff_t rank = 0; const auto& [size, node] : details)
    (rank++ < room ? kept.coefficients_ : dropped)[node] = coefficients_.get(node);
  accumulate(kept.error_, error_ + widest_sum(dropped));
  kept.save(out);
}

void Wavelet::load(ByteReader& in) {
  error_ = in.fixed<double>();
  require_intact(error_ >= 0 && is_in_range(error_), "the error is out of range");
  coefficients_.load(in, is_in_range);
}

double Wavelet::sum_before(std::int64_t end) const {
  if (end >= positions_) return coefficients_.get(0);
  double before = 0;
  double within = coefficients_.get(0);
  std::uint32_t node = 1;
  for (std::uint32_t half = coefficients_.size() / 2; half > 0; half /= 2) {
    const double lower = (within + coefficients_.get(node)) / 2;
    const bool is_upper = (end & half) != 0;
    before += is_upper ? lower : 0;
    within = is_upper ? within - lower : lower;
    node = 2 * node + (is_upper ? 1 : 0);
  }
  return before;
}

double Wavelet::sum(std::int64_t first, std::int64_t last) const {
  first = std::max<std::int64_t>(first, 0);
  last = std::min(last, positions_ - 1);
  return first > last ? 0 : sum_before(last + 1) - sum_before(first);
}

}  // namespace weir::engine
