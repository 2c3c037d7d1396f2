// The aggregate kernels over integers and booleans. None depends on the order of its rows.
#include <limits>

#include "engine/aggregates/aggregate_kernels.h"
#include "engine/aggregates/typed_aggregate.h"
#include "engine/scaled_integer.h"

namespace weir::engine {
namespace {

struct Count {
  using State = std::int64_t;
  static constexpr bool kRetracts = true;

  static void add(State& state, const Word* /*values*/, Row /*row*/, Weight weight) {
    state += weight;
  }
  static void merge(State& state, State later, Weight weight) {
    state = merged_count(state, later, weight);
  }
  static std::optional<Word> result(State state, Arena& /*arena*/) { return state; }
  static void save(State state, ByteWriter& out) { out.varint(state); }
  static State load(ByteReader& in) { return load_count(in); }
};

// Fewer than 2^63 values of 64 bits cannot overflow 128.
struct IntegerTotal {
  struct [[gnu::packed, gnu::aligned(8)]] State {
    Int128 sum = 0;
    std::int64_t count = 0;
  };
  static constexpr bool kRetracts = true;

  static void add(State& state, const Word* values, Row row, Weight weight) {
    state.sum += Int128{static_cast<std::int64_t>(values[row])} * weight;
    state.count += weight;
  }

  static void merge(State& state, const State& later, Weight weight) {
    state.count = merged_count(state.count, later.count, weight);
    state.sum += later.sum * weight;
  }

  static void save(const State& state, ByteWriter& out) {
    out.varint(state.count);
    save_int128(state.sum, out);
  }

  static State load(ByteReader& in) {
    const std::int64_t count = load_count(in);
    const Int128 sum = load_int128(in);
    const Int128 limit = Int128{count} << 63U;
    if (sum < -limit || sum > limit) throw CorruptData("a sum is too large for its count");
    return {sum, count};
  }
};

struct BigintSum : IntegerTotal {
  ThrowOverflow overflow;

  std::optional<Word> result(const State& state, Arena& /*arena*/) const {
    if (state.count <= 0) return std::nullopt;
    if (state.sum != static_cast<std::int64_t>(state.sum)) overflow();
    return static_cast<Word>(state.sum);
  }
};

struct WideSum : IntegerTotal {
  static std::optional<Word> result(const State& state, Arena& arena) {
    if (state.count <= 0) return std::nullopt;
    return to_numeric({state.sum, 0}, arena);
  }
};

struct Mean : IntegerTotal {
  static std::optional<Word> result(const State& state, Arena& arena) {
    if (state.count <= 0) return std::nullopt;
    return to_numeric(divide_as_numeric({state.sum, 0}, state.count), arena);
  }
};

// Folds the values with an operation that ignores repeats, and so weights, starting from its
// identity.
template <std::int64_t kIdentity, std::int64_t (*kCombine)(std::int64_t, std::int64_t)>
struct Fold {
  struct [[gnu::packed]] State {
    std::int64_t value = kIdentity;
    bool seen = false;
  };
  static constexpr bool kRetracts = false;

  static void add(State& state, const Word* values, Row row, Weight /*weight*/) {
    state = {kCombine(state.value, static_cast<std::int64_t>(values[row])), true};
  }

  static void merge(State& state, const State& later, Weight /*weight*/) {
    state = {kCombine(state.value, later.value), state.seen || later.seen};
  }

  static std::optional<Word> result(const State& state, Arena& /*arena*/) {
    if (!state.seen) return std::nullopt;
    return static_cast<Word>(state.value);
  }

  static void save(const State& state, ByteWriter& out) {
    out.fixed<std::uint8_t>(state.seen ? 1 : 0);
    if (state.seen) out.signed_varint(state.value);
  }

  static State load(ByteReader& in) {
    return load_flag(in) ? State{in.signed_varint(), true} : State{};
  }
};

std::int64_t lesser(std::int64_t a, std::int64_t b) { return std::min(a, b); }
std::int64_t greater(std::int64_t a, std::int64_t b) { return std::max(a, b); }
std::int64_t both_bits(std::int64_t a, std::int64_t b) { return a & b; }
std::int64_t either_bits(std::int64_t a, std::int64_t b) { return a | b; }

struct Parity {
  struct State {
    Word bits = 0;
    std::int64_t count = 0;
  };
  static constexpr bool kRetracts = true;

  static void add(State& state, const Word* values, Row row, Weight weight) {
    if (weight % 2 != 0) state.bits ^= values[row];
    state.count += weight;
  }

  static void merge(State& state, const State& later, Weight weight) {
    if (weight % 2 != 0) state.bits ^= later.bits;
    state.count = merged_count(state.count, later.count, weight);
  }

  static std::optional<Word> result(const State& state, Arena& /*arena*/) {
    if (state.count <= 0) return std::nullopt;
    return state.bits;
  }

  static void save(const State& state, ByteWriter& out) {
    out.varint(state.count);
    out.signed_varint(static_cast<std::int64_t>(state.bits));
  }

  static State load(ByteReader& in) {
    const std::int64_t count = load_count(in);
    return {static_cast<Word>(in.signed_varint()), count};
  }
};

// Counts instead of folding, so that rows can be taken back.
struct Truths {
  struct State {
    std::int64_t count = 0;
    std::int64_t true_count = 0;
  };
  static constexpr bool kRetracts = true;
  Quantifier quantifier;

  static void add(State& state, const Word* values, Row row, Weight weight) {
    state.count += weight;
    state.true_count += values[row] != 0 ? weight : 0;
  }

  static void merge(State& state, const State& later, Weight weight) {
    state.count = merged_count(state.count, later.count, weight);
    state.true_count += later.true_count * weight;
  }

  std::optional<Word> result(const State& state, Arena& /*arena*/) const {
    if (state.count <= 0) return std::nullopt;
    const std::int64_t needed = quantifier == Quantifier::kEvery ? state.count : 1;
    return state.true_count >= needed ? 1 : 0;
  }

  static void save(const State& state, ByteWriter& out) {
    out.varint(state.count);
    out.varint(state.true_count);
  }

  static State load(ByteReader& in) {
    const State state{load_count(in), load_count(in)};
    if (state.true_count > state.count) throw CorruptData("more rows are true than there are");
    return state;
  }
};

}  // namespace

std::unique_ptr<Aggregate> make_count(std::pmr::memory_resource* memory) {
  return make_typed_aggregate(Count{}, memory);
}

std::unique_ptr<Aggregate> make_bigint_sum(ThrowOverflow overflow,
                                           std::pmr::memory_resource* memory) {
  return make_typed_aggregate(BigintSum{{}, overflow}, memory);
}

std::unique_ptr<Aggregate> make_wide_integer_sum(std::pmr::memory_resource* memory) {
  return make_typed_aggregate(WideSum{}, memory);
}

std::unique_ptr<Aggregate> make_integer_mean(std::pmr::memory_resource* memory) {
  return make_typed_aggregate(Mean{}, memory);
}

std::unique_ptr<Aggregate> make_integer_extreme(Extreme extreme,
                                                std::pmr::memory_resource* memory) {
  using Limits = std::numeric_limits<std::int64_t>;
  if (extreme == Extreme::kMin) return make_typed_aggregate(Fold<Limits::max(), lesser>{}, memory);
  return make_typed_aggregate(Fold<Limits::min(), greater>{}, memory);
}

std::unique_ptr<Aggregate> make_bitwise(Bitwise operation, std::pmr::memory_resource* memory) {
  if (operation == Bitwise::kAnd) return make_typed_aggregate(Fold<-1, both_bits>{}, memory);
  if (operation == Bitwise::kOr) return make_typed_aggregate(Fold<0, either_bits>{}, memory);
  return make_typed_aggregate(Parity{}, memory);
}

std::unique_ptr<Aggregate> make_quantifier(Quantifier quantifier,
                                           std::pmr::memory_resource* memory) {
  return make_typed_aggregate(Truths{quantifier}, memory);
}

}  // namespace weir::engine
