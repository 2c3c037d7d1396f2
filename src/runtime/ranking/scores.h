// The values of a preference's expressions as the engine's scores, and the rules that go with them.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>

#include "engine/numeric_order.h"
#include "engine/ranking/best_rows.h"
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
    const engine::Score score = ascending_score(i, value);
    return {std::min(score.rank ^ flips_[i], engine::kNullScore.rank - 1), score.value};
  }

  // width() for each row, side by side, in the arena. There is a column for each.
  const engine::Score* of(std::span<const engine::Column> columns, engine::Selection rows,
                          engine::Arena& arena) const;

  engine::PreferenceRules rules;

 private:
  static constexpr std::uint64_t kSignBit = std::uint64_t{1} << 63U;

  // NaN is the greatest, and the two zeros are equal. No rank is shared by unequal values.
  static engine::Score float_score(double number) {
    if (std::isnan(number)) return {engine::kNullScore.rank - 1, 0};
    const auto bits = std::bit_cast<std::uint64_t>(number + 0.0);
    return {(bits & kSignBit) != 0 ? ~bits : bits | kSignBit, 0};
  }

  [[nodiscard]] engine::Score ascending_score(std::size_t i, engine::Word value) const {
    using Method = pg::ValueOrder::Method;
    const Method method = orders_[i].method();
    if (method == Method::kInteger) return {value ^ kSignBit, value};
    if (method == Method::kFloat8) return float_score(DatumGetFloat8(value));
    if (method == Method::kFloat4) return float_score(DatumGetFloat4(value));
    return {method == Method::kNumeric ? engine::rough_rank_of_numeric(engine::payload(value)) : 0,
            value};
  }

  pg::OwnedContext garbage_{"pg_weir scores"};
  std::vector<pg::ValueOrder> orders_;
  std::vector<std::uint64_t> flips_;  // all ones where more is better
  std::vector<std::string> fallbacks_;
};

}  // namespace weir::runtime
