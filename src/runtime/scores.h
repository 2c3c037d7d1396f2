// The values of a preference's expressions as the engine's scores, and the rules that go with them.
#pragma once

#include <bit>

#include "engine/best_rows.h"
#include "pg/value_order.h"

namespace weir::runtime {

class Scores {
 public:
  // What the server needs goes in `memory`, which outlives this.
  Scores(const char* shape, std::span<const pg::ValueType> types, MemoryContext memory);

  [[nodiscard]] std::size_t width() const { return orders_.size(); }

  // The types whose values only the server can compare.
  [[nodiscard]] const std::vector<std::string>& fallbacks() const { return fallbacks_; }

  // It may point to the value.
  [[nodiscard]] engine::Score of(std::size_t i, engine::Word value) const {
    const bool is_integer = orders_[i].method() == pg::ValueOrder::Method::kInteger;
    const engine::Score score =
        is_integer ? engine::Score{value ^ kSignBit, value} : other_score(i, value);
    return {std::min(score.rank ^ flips_[i], engine::kNullScore.rank - 1), score.value};
  }

  // width() for each row, side by side, in the arena. There is a column for each.
  const engine::Score* of(std::span<const engine::Column> columns, engine::Selection rows,
                          engine::Arena& arena) const;

  engine::PreferenceRules rules;

 private:
  static constexpr std::uint64_t kSignBit = std::uint64_t{1} << 63U;

  [[nodiscard]] engine::Score other_score(std::size_t i, engine::Word value) const;

  pg::OwnedContext garbage_{"pg_weir scores"};
  std::vector<pg::ValueOrder> orders_;
  std::vector<std::uint64_t> flips_;  // all ones where more is better
  std::vector<std::string> fallbacks_;
};

}  // namespace weir::runtime
