// The aggregate kernels over floats. They round where the server rounds, so a weight repeats a step
// instead of scaling it, and no row can be taken back.
#include <bit>
#include <cmath>
#include <limits>

#include "engine/aggregates/aggregate_kernels.h"
#include "engine/aggregates/typed_aggregate.h"

namespace weir::engine {
namespace {

template <typename Float>
using Bits = std::conditional_t<sizeof(Float) == 4, std::int32_t, std::int64_t>;

template <typename Float>
Float from_word(Word word) {
  return std::bit_cast<Float>(static_cast<Bits<Float>>(word));
}

template <typename Float>
Word as_word(Float value) {
  return static_cast<Word>(std::int64_t{std::bit_cast<Bits<Float>>(value)});
}

// A state that is one float, or null.
template <typename Float>
struct OneFloat {
  struct [[gnu::packed]] State {
    Float value = -Float{0};  // adding it changes nothing, not even a negative zero
    bool seen = false;
  };
  static constexpr bool kRetracts = false;

  static std::optional<Word> result(const State& state, Arena& /*arena*/) {
    if (!state.seen) return std::nullopt;
    return as_word<Float>(state.value);
  }

  static void save(const State& state, ByteWriter& out) {
    out.fixed<std::uint8_t>(state.seen ? 1 : 0);
    if (state.seen) out.fixed<Float>(state.value);
  }

  static State load(ByteReader& in) {
    return load_flag(in) ? State{in.fixed<Float>(), true} : State{};
  }
};

template <typename Float>
struct Sum : OneFloat<Float> {
  ThrowOverflow overflow;

  void add(typename Sum::State& state, const Word* values, Row row, Weight weight) const {
    const auto value = from_word<Float>(values[row]);
    for (; weight > 0; --weight) {
      const Float before = state.value;
      const Float after = before + value;
      if (std::isinf(after) && !std::isinf(before) && !std::isinf(value)) overflow();
      state = {after, true};
    }
  }

  void merge(typename Sum::State& state, const typename Sum::State& later, Weight weight) const {
    const Word value = as_word<Float>(later.value);
    if (later.seen) add(state, &value, 0, weight);
  }
};

// NaN is above all other values. Of two equal values, such as 0 and -0, the later is kept.
template <typename Float, Extreme kExtreme>
struct Best : OneFloat<Float> {
  static bool below(Float a, Float b) { return a < b || (std::isnan(b) && !std::isnan(a)); }

  static void add(typename Best::State& state, const Word* values, Row row, Weight /*weight*/) {
    const auto value = from_word<Float>(values[row]);
    const Float best = state.value;
    const bool worse = kExtreme == Extreme::kMin ? below(best, value) : below(value, best);
    if (!worse || !state.seen) state = {value, true};
  }

  static void merge(typename Best::State& state, const typename Best::State& later, Weight weight) {
    const Word value = as_word<Float>(later.value);
    if (later.seen) add(state, &value, 0, weight);
  }
};

// The one-pass method of Youngs and Cramer. The mean keeps the squares too, because the server
// raises an error when they overflow.
template <typename Float>
struct Moments {
  struct State {
    std::int64_t count = 0;
    double sum = 0;
    double squares = 0;  // of the deviations from the mean; NaN once an input is not finite
  };
  static constexpr bool kRetracts = false;
  static constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();
  Moment moment;
  ThrowOverflow overflow;

  void add(State& state, const Word* values, Row row, Weight weight) const {
    for (; weight > 0; --weight) state = step(state, from_word<Float>(values[row]));
  }

  [[nodiscard]] State step(const State& before, double value) const {
    State after{before.count + 1, before.sum + value, before.squares};
    if (before.count == 0) {
      if (!std::isfinite(value)) after.squares = kNaN;
      return after;
    }
    const auto count = static_cast<double>(after.count);
    const double deviation = value * count - after.sum;
    after.squares += deviation * deviation / (count * (count - 1));
    if (std::isinf(after.sum) || std::isinf(after.squares)) {
      if (!std::isinf(before.sum) && !std::isinf(value)) overflow();
      after.squares = kNaN;
    }
    return after;
  }

  void merge(State& state, const State& later, Weight weight) const {
    if (later.count == 0) return;
    for (; weight > 0; --weight) state = state.count == 0 ? later : pooled(state, later);
  }

  [[nodiscard]] State pooled(const State& a, const State& b) const {
    const auto a_count = static_cast<double>(a.count);
    const auto b_count = static_cast<double>(b.count);
    const double gap = a.sum / a_count - b.sum / b_count;
    const State both{merged_count(a.count, b.count, 1), a.sum + b.sum,
                     a.squares + b.squares + a_count * b_count * gap * gap / (a_count + b_count)};
    const bool finite = !std::isinf(a.sum) && !std::isinf(b.sum);
    if ((finite && std::isinf(both.sum)) || std::isinf(both.squares)) overflow();
    return both;
  }

  std::optional<Word> result(const State& state, Arena& /*arena*/) const {
    const bool sample = moment == Moment::kSampleVariance || moment == Moment::kSampleDeviation;
    const bool root = moment == Moment::kPopulationDeviation || moment == Moment::kSampleDeviation;
    const std::int64_t divisor = state.count - (sample ? 1 : 0);
    if (divisor <= 0) return std::nullopt;
    const double total = moment == Moment::kMean ? state.sum : state.squares;
    const double quotient = total / static_cast<double>(divisor);
    return as_word(root ? std::sqrt(quotient) : quotient);
  }

  static void save(const State& state, ByteWriter& out) {
    out.varint(state.count);
    if (state.count == 0) return;
    out.fixed(state.sum);
    out.fixed(state.squares);
  }

  static State load(ByteReader& in) {
    const std::int64_t count = load_count(in);
    if (count == 0) return {};
    const State state{count, in.fixed<double>(), in.fixed<double>()};
    if (state.squares < 0) throw CorruptData("a sum of squares is negative");
    return state;
  }
};

template <typename Float>
std::unique_ptr<Aggregate> make_best(Extreme extreme, std::pmr::memory_resource* memory) {
  if (extreme == Extreme::kMin) return make_typed_aggregate(Best<Float, Extreme::kMin>{}, memory);
  return make_typed_aggregate(Best<Float, Extreme::kMax>{}, memory);
}

}  // namespace

std::unique_ptr<Aggregate> make_float_sum(FloatWidth width, ThrowOverflow overflow,
                                          std::pmr::memory_resource* memory) {
  if (width == FloatWidth::kSingle) return make_typed_aggregate(Sum<float>{{}, overflow}, memory);
  return make_typed_aggregate(Sum<double>{{}, overflow}, memory);
}

std::unique_ptr<Aggregate> make_float_moment(FloatWidth width, Moment moment,
                                             ThrowOverflow overflow,
                                             std::pmr::memory_resource* memory) {
  if (width == FloatWidth::kSingle) {
    return make_typed_aggregate(Moments<float>{moment, overflow}, memory);
  }
  return make_typed_aggregate(Moments<double>{moment, overflow}, memory);
}

std::unique_ptr<Aggregate> make_float_extreme(FloatWidth width, Extreme extreme,
                                              std::pmr::memory_resource* memory) {
  return width == FloatWidth::kSingle ? make_best<float>(extreme, memory)
                                      : make_best<double>(extreme, memory);
}

}  // namespace weir::engine
