#include "pg/server_totals.h"

#include <cstring>

#include "engine/aggregates/typed_aggregate.h"
#include "pg/compat.h"
#include "pg/transition_aggregate.h"
#include "pg/value_type.h"

extern "C" {
#include "catalog/pg_type.h"
#include "datatype/timestamp.h"
#include "utils/fmgroids.h"
#include "utils/fmgrprotos.h"
}

namespace weir::pg {
namespace {

using engine::Word;

// Calls built-in functions of two arguments that all give one type.
class Operators {
 public:
  Operators(Oid result_type, Workspace& workspace)
      : type_(call([&] { return value_type(result_type); })), scratch_(workspace.scratch()) {}

  Word apply(PGFunction function, Datum left, Datum right, engine::Arena& arena) const {
    return call_in(scratch_, [&] {
      const Word result = import_value(type_, DirectFunctionCall2(function, left, right), arena);
      MemoryContextReset(scratch_);
      return result;
    });
  }

 private:
  ValueType type_;
  MemoryContext scratch_;
};

class ServerArithmetic final : public engine::NumericArithmetic {
 public:
  explicit ServerArithmetic(Workspace& workspace) : operators_(NUMERICOID, workspace) {}

  Word add(Word a, Word b, engine::Arena& arena) override {
    return operators_.apply(numeric_add, a, b, arena);
  }
  Word divide(Word dividend, Word divisor, engine::Arena& arena) override {
    return operators_.apply(numeric_div, dividend, divisor, arena);
  }

 private:
  Operators operators_;
};

void throw_interval_overflow() {
  call([] {
    ereport(ERROR, errcode(ERRCODE_DATETIME_VALUE_OUT_OF_RANGE), errmsg("interval out of range"));
  });
}

struct IntervalTotal {
  // Infinite inputs are kept out of the sum.
  static constexpr std::uint8_t kAbove = 1;
  static constexpr std::uint8_t kBelow = 2;

  struct State {
    Interval sum{};
    std::int64_t count = 0;
    std::uint8_t infinities = 0;
  };
  // A sum may overflow without a row although it did not with it.
  static constexpr bool kRetracts = false;
  engine::Total total;
  Operators operators;

  static void add(State& state, const Word* values, engine::Row row, engine::Weight weight) {
    Interval value;
    std::memcpy(&value, engine::to_pointer(values[row]), sizeof value);
    state.count += weight;
    if (is_infinite_interval(value)) {
      state.infinities |= value.month > 0 ? kAbove : kBelow;
      return;
    }
    add_finite(state.sum, value, weight);
  }

  static void merge(State& state, const State& later, engine::Weight weight) {
    state.count = engine::merged_count(state.count, later.count, weight);
    state.infinities |= later.infinities;
    add_finite(state.sum, later.sum, weight);
  }

  static void add_finite(Interval& sum, const Interval& value, engine::Weight weight) {
    for (; weight > 0; --weight) {
      if (__builtin_add_overflow(sum.month, value.month, &sum.month) ||
          __builtin_add_overflow(sum.day, value.day, &sum.day) ||
          __builtin_add_overflow(sum.time, value.time, &sum.time) || is_infinite_interval(sum)) {
        throw_interval_overflow();
      }
    }
  }

  std::optional<Word> result(const State& state, engine::Arena& arena) const {
    if (state.count == 0) return std::nullopt;
    if (state.infinities == (kAbove | kBelow)) throw_interval_overflow();
    Interval sum = state.sum;
    if (state.infinities == kAbove) sum = {PG_INT64_MAX, PG_INT32_MAX, PG_INT32_MAX};
    if (state.infinities == kBelow) sum = {PG_INT64_MIN, PG_INT32_MIN, PG_INT32_MIN};
    if (total == engine::Total::kSum) return engine::to_word(arena.filled(1, sum));
    return operators.apply(interval_div, PointerGetDatum(&sum),
                           Float8GetDatum(static_cast<double>(state.count)), arena);
  }

  static void save(const State& state, engine::ByteWriter& out) {
    out.varint(state.count);
    out.fixed(state.infinities);
    out.signed_varint(state.sum.month);
    out.signed_varint(state.sum.day);
    out.signed_varint(state.sum.time);
  }

  static State load(engine::ByteReader& in) {
    const std::int64_t count = engine::load_count(in);
    const auto infinities = in.fixed<std::uint8_t>();
    const std::int64_t month = in.signed_varint();
    const std::int64_t day = in.signed_varint();
    const Interval sum{in.signed_varint(), static_cast<int32>(day), static_cast<int32>(month)};
    if (infinities > (kAbove | kBelow) || sum.month != month || sum.day != day) {
      throw engine::CorruptData("a sum of intervals is out of range");
    }
    return {sum, count, infinities};
  }
};

}  // namespace

std::unique_ptr<engine::Aggregate> make_numeric_total(engine::Total total, const Aggref* aggref,
                                                      Workspace& workspace,
                                                      std::pmr::memory_resource* memory) {
  // The server's sum, unlike its addition, lets a total overflow on the way and come back.
  Aggref sum = *aggref;
  sum.aggfnoid = F_SUM_NUMERIC;
  return engine::make_numeric_total(total, make_transition_aggregate(&sum, workspace, memory),
                                    std::make_unique<ServerArithmetic>(workspace), memory);
}

std::unique_ptr<engine::Aggregate> make_interval_total(engine::Total total, Workspace& workspace,
                                                       std::pmr::memory_resource* memory) {
  return engine::make_typed_aggregate(IntervalTotal{total, {INTERVALOID, workspace}}, memory);
}

}  // namespace weir::pg
