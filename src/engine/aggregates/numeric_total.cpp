#include "engine/aggregates/numeric_total.h"

#include <utility>
#include <vector>

#include "engine/aggregates/typed_aggregate.h"
#include "engine/scaled_integer.h"
#include "engine/value_bytes.h"

namespace weir::engine {
namespace {

// No row can be taken back, since a sum is displayed at the greatest scale of the rows that remain.
class NumericTotal final : public Aggregate {
 public:
  NumericTotal(Total total, std::unique_ptr<Aggregate> wide_sum,
               std::unique_ptr<NumericArithmetic> arithmetic, std::pmr::memory_resource* memory)
      : total_(total),
        wide_sum_(std::move(wide_sum)),
        arithmetic_(std::move(arithmetic)),
        states_(memory) {}

  void grow(std::size_t groups) override {
    if (groups > states_.size()) states_.resize(groups);
  }

  void update(const AggregateInput& input, Arena& arena) override {
    const Column& column = input.arguments.front();
    if (column.codes == nullptr || column.dictionary.size() > input.rows.size()) {
      add_rows(input, arena, [&](Row row) { return from_numeric(column.values[row]); });
      return;
    }
    // Entries are read on first use, because one that no selected row uses may hold anything.
    auto* entries = arena.allocate<std::optional<ScaledInteger>>(column.dictionary.size());
    bool* known = arena.filled(column.dictionary.size(), false);
    add_rows(input, arena, [&](Row row) -> const std::optional<ScaledInteger>& {
      const std::uint16_t code = column.codes[row];
      if (!std::exchange(known[code], true)) {
        std::construct_at(entries + code, from_numeric(column.dictionary[code]));
      }
      return entries[code];
    });
  }

  void merge(const AggregateInput& input, Arena& arena) override {
    for_each_state<false>(input, [&](GroupId group, ByteReader& in, Weight weight) {
      const State later = load_narrow(in);
      State& state = states_[group];
      state.count = merged_count(state.count, later.count, weight);
      const ScaledInteger narrow{later.units, later.scale};
      if (!try_add(state, narrow, weight)) {
        widen(&Aggregate::update, group, to_numeric(narrow, arena), weight, arena);
      }
      if (later.has_wide_part) {
        const Word wide = value_from_bytes({Layout::Kind::kVarlena}, in.raw(in.remaining()), arena);
        widen(&Aggregate::merge, group, wide, weight, arena);
      }
    });
  }

  void reset(GroupId group) override {
    if (std::exchange(states_[group], {}).has_wide_part) wide_sum_->reset(group);
  }

  Column finish(std::span<const GroupId> groups, Arena& arena) override {
    return make_results(groups, arena, [&](GroupId group) { return result(group, arena); });
  }

  void save(GroupId group, ByteWriter& out) override {
    const State& state = states_[group];
    out.varint(state.count);
    if (state.count == 0) return;
    out.fixed<std::uint8_t>(state.scale | (state.has_wide_part ? kWideFlag : 0U));
    save_int128(state.units, out);
    if (state.has_wide_part) wide_sum_->save(group, out);
  }

  void load(GroupId group, ByteReader& in) override {
    const State state = load_narrow(in);
    if (state.has_wide_part) {
      wide_sum_->grow(states_.size());
      wide_sum_->load(group, in);
    }
    states_[group] = state;
  }

  [[nodiscard]] std::size_t other_bytes() const override { return wide_sum_->other_bytes(); }

 private:
  static constexpr unsigned kWideFlag = 0x80;

  struct State {
    Int128 units = 0;
    std::int64_t count = 0;  // of the rows in both parts
    std::uint8_t scale = 0;
    bool has_wide_part = false;
  };

  // Reads a state up to its wide part.
  static State load_narrow(ByteReader& in) {
    const std::int64_t count = load_count(in);
    if (count == 0) return {};
    const auto header = in.fixed<std::uint8_t>();
    const auto scale = static_cast<std::uint8_t>(header & ~kWideFlag);
    if (scale > ScaledInteger::kMaxInputScale) throw CorruptData("a sum's scale is out of range");
    return {load_int128(in), count, scale, (header & kWideFlag) != 0};
  }

  // Gives the group's wide part one value or one state.
  void widen(decltype(&Aggregate::update) apply, GroupId group, Word value, Weight weight,
             Arena& arena) {
    states_[group].has_wide_part = true;
    wide_sum_->grow(states_.size());
    const Column column{.values = &value};
    (*wide_sum_.*apply)({{&column, 1}, all_rows(1), &group, &weight}, arena);
  }

  static bool try_add(State& state, ScaledInteger value, Weight weight) {
    if (weight != 1) {
      if (value.units != static_cast<std::int64_t>(value.units)) return false;
      value.units *= weight;
    }
    if (Int128 units = 0;
        value.scale == state.scale && !__builtin_add_overflow(state.units, value.units, &units)) {
      state.units = units;
      return true;
    }
    const std::optional<ScaledInteger> sum = add_scaled({state.units, state.scale}, value);
    if (!sum) return false;
    state.units = sum->units;
    state.scale = static_cast<std::uint8_t>(sum->scale);
    return true;
  }

  template <typename Read>
  void add_rows(const AggregateInput& input, Arena& arena, Read read) {
    Row* wide_rows = arena.allocate<Row>(input.rows.size());
    std::size_t wide_count = 0;
    for_each_input<false>(input, input.arguments.front().nulls, [&](Row row, Weight weight) {
      State& state = states_[input.groups[row]];
      state.count += weight;
      const std::optional<ScaledInteger>& value = read(row);
      if (value && try_add(state, *value, weight)) return;
      state.has_wide_part = true;
      wide_rows[wide_count++] = row;
    });
    if (wide_count == 0) return;
    wide_sum_->grow(states_.size());
    wide_sum_->update({input.arguments, {wide_rows, wide_count}, input.groups, input.weights},
                      arena);
  }

  std::optional<Word> result(GroupId group, Arena& arena) {
    const State& state = states_[group];
    if (state.count == 0) return std::nullopt;
    const ScaledInteger narrow{state.units, state.scale};
    if (!state.has_wide_part) {
      return to_numeric(total_ == Total::kSum ? narrow : divide_as_numeric(narrow, state.count),
                        arena);
    }
    const Column wide = wide_sum_->finish({&group, 1}, arena);
    if (wide.is_null(0)) throw CorruptData("a part of a sum is missing");
    const Word sum = arithmetic_->add(wide.values[0], to_numeric(narrow, arena), arena);
    if (total_ == Total::kSum) return sum;
    return arithmetic_->divide(sum, to_numeric({state.count, 0}, arena), arena);
  }

  Total total_;
  std::unique_ptr<Aggregate> wide_sum_;  // grown only when it is needed
  std::unique_ptr<NumericArithmetic> arithmetic_;
  std::pmr::vector<State> states_;
};

}  // namespace

std::unique_ptr<Aggregate> make_numeric_total(Total total, std::unique_ptr<Aggregate> wide_sum,
                                              std::unique_ptr<NumericArithmetic> arithmetic,
                                              std::pmr::memory_resource* memory) {
  return std::make_unique<NumericTotal>(total, std::move(wide_sum), std::move(arithmetic), memory);
}

}  // namespace weir::engine
