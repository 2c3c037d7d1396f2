// An aggregate whose state is a small struct: one array of them, and loops that the compiler
// specializes for each rule and each shape of input.
#pragma once

#include <array>
#include <cstdint>
#include <limits>
#include <memory_resource>
#include <optional>
#include <stdexcept>
#include <vector>

#include "engine/aggregates/aggregate.h"

namespace weir::engine {

// Calls visit(row, weight) for each row whose weight is not zero, except those marked in `nulls`.
template <bool kRetracts, typename Visit>
void for_each_input(const AggregateInput& input, const std::uint8_t* nulls, Visit visit) {
  if (input.weights != nullptr) {
    for (const Row row : input.rows) {
      const Weight weight = input.weights[row];
      if (!kRetracts && weight < 0) throw std::logic_error("this aggregate cannot take rows back");
      if (weight != 0 && (nulls == nullptr || nulls[row] == 0)) visit(row, weight);
    }
  } else if (nulls != nullptr) {
    for (const Row row : input.rows) {
      if (nulls[row] == 0) visit(row, Weight{1});
    }
  } else if (is_dense(input.rows)) {
    const std::size_t count = input.rows.size();
    for (std::size_t row = 0; row < count; ++row) visit(static_cast<Row>(row), Weight{1});
  } else {
    for (const Row row : input.rows) visit(row, Weight{1});
  }
}

// For merge(): calls visit(group, in, weight), which reads one state from the ByteReader.
template <bool kRetracts, typename Visit>
void for_each_state(const AggregateInput& input, Visit visit) {
  const Column& states = input.arguments.front();
  for_each_input<kRetracts>(input, states.nulls, [&](Row row, Weight weight) {
    ByteReader in(payload(states.values[row]));
    visit(input.groups[row], in, weight);
    if (in.remaining() != 0) throw CorruptData("an aggregate's state is too long");
  });
}

// The column whose row i is value(groups[i]), which is a std::optional<Word>.
template <typename Value>
Column make_results(std::span<const GroupId> groups, Arena& arena, Value value) {
  Word* values = arena.allocate<Word>(groups.size());
  auto* nulls = arena.allocate<std::uint8_t>(groups.size());
  bool any_null = false;
  for (std::size_t i = 0; i < groups.size(); ++i) {
    const std::optional<Word> result = value(groups[i]);
    values[i] = result.value_or(0);
    nulls[i] = result.has_value() ? 0 : 1;
    any_null = any_null || !result.has_value();
  }
  return {.values = values, .nulls = any_null ? nulls : nullptr};
}

// A stored number of rows. The limit leaves room for all the rows that can still arrive.
inline std::int64_t load_count(ByteReader& in) {
  const std::uint64_t count = in.varint();
  if (count > std::numeric_limits<std::int64_t>::max() / 2) {
    throw CorruptData("an aggregate's count is out of range");
  }
  return static_cast<std::int64_t>(count);
}

// The rows of a state once it has taken another's. Those of many nodes, which may say anything,
// could overflow although each has passed load_count().
inline std::int64_t merged_count(std::int64_t count, std::int64_t later, Weight weight) {
  const __int128 sum = count + __int128{later} * weight;
  if (sum != static_cast<std::int64_t>(sum))
    throw CorruptData("an aggregate's count is out of range");
  return static_cast<std::int64_t>(sum);
}

inline bool load_flag(ByteReader& in) {
  const auto flag = in.fixed<std::uint8_t>();
  if (flag > 1) throw CorruptData("an aggregate's flag is neither set nor clear");
  return flag != 0;
}

// For an aggregate of at most one argument, which ignores nulls. A Rule has:
//   State                             as constructed, that of a group with no rows
//   kRetracts
//   add(State&, values, row, weight)  `values` is the argument's array, which it need not read
//   merge(State&, later, weight)      `later` is a State
//   result(const State&, Arena&)      a std::optional<Word>
//   save(const State&, ByteWriter&), load(ByteReader&)
template <typename Rule>
class TypedAggregate final : public Aggregate {
 public:
  TypedAggregate(Rule rule, std::pmr::memory_resource* memory) : rule_(rule), states_(memory) {}

  void grow(std::size_t groups) override {
    if (groups > states_.size()) states_.resize(groups);
  }

  void update(const AggregateInput& input, Arena& /*arena*/) override {
    const Column argument = input.arguments.empty() ? Column{} : input.arguments.front();
    // Captured by value, so that a store to a state cannot be thought to change them.
    const auto add = [rule = rule_, states = states_.data(), groups = input.groups,
                      values = argument.values](Row row, Weight weight) {
      rule.add(states[groups[row]], values, row, weight);
    };
    AggregateInput rest = input;
    if (input.weights == nullptr && argument.nulls == nullptr && is_dense(input.rows))
      rest.rows = input.rows.subspan(add_blocks(input, argument.values));
    for_each_input<Rule::kRetracts>(rest, argument.nulls, add);
  }

  void merge(const AggregateInput& input, Arena& /*arena*/) override {
    for_each_state<Rule::kRetracts>(input, [&](GroupId group, ByteReader& in, Weight weight) {
      rule_.merge(states_[group], Rule::load(in), weight);
    });
  }

  void reset(GroupId group) override { states_[group] = {}; }

  [[nodiscard]] bool retracts() const override { return Rule::kRetracts; }

  Column finish(std::span<const GroupId> groups, Arena& arena) override {
    return make_results(groups, arena,
                        [&](GroupId group) { return rule_.result(states_[group], arena); });
  }

  void save(GroupId group, ByteWriter& out) override { Rule::save(states_[group], out); }
  void load(GroupId group, ByteReader& in) override { states_[group] = Rule::load(in); }

 private:
  // Reads a few rows' groups before it writes any of their states, as a processor may hold a load
  // back until it knows where the stores before it go. Returns the number of rows that it added.
  std::size_t add_blocks(const AggregateInput& input, const Word* values) {
    constexpr Row kBlock = 4;
    const Rule rule = rule_;
    typename Rule::State* states = states_.data();
    const GroupId* groups = input.groups;
    const std::size_t end = input.rows.size() / kBlock * kBlock;
    for (std::size_t first = 0; first < end; first += kBlock) {
      std::array<GroupId, kBlock> block{};
      for (Row i = 0; i < kBlock; ++i) block[i] = groups[first + i];
      for (Row i = 0; i < kBlock; ++i)
        rule.add(states[block[i]], values, static_cast<Row>(first + i), Weight{1});
    }
    return end;
  }

  Rule rule_;
  std::pmr::vector<typename Rule::State> states_;
};

template <typename Rule>
std::unique_ptr<Aggregate> make_typed_aggregate(Rule rule, std::pmr::memory_resource* memory) {
  return std::make_unique<TypedAggregate<Rule>>(rule, memory);
}

}  // namespace weir::engine
