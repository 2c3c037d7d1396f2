// What an event must be like to concern a query: in each of some columns, a value in given ranges.
// A gate may admit more than the query's own filter, which still runs, but never less.
#pragma once

#include <cstdint>
#include <limits>
#include <span>
#include <vector>

#include "engine/batch.h"

namespace weir::engine {

struct GateColumn {
  enum class Kind : std::uint8_t { kInteger, kFloat4, kFloat8, kNumeric, kBytes };
  int number = 0;
  Kind kind = Kind::kInteger;
  Layout layout = {};

  bool operator==(const GateColumn&) const = default;

  // Equal values have the same key. But for kBytes, a greater value never has a lesser key; and if
  // the keys are exact, it has a greater one.
  [[nodiscard]] std::int64_t key_of(Word value) const {
    return kind == Kind::kInteger ? static_cast<std::int64_t>(value) : other_key(value);
  }
  [[nodiscard]] bool has_exact_keys() const { return kind < Kind::kNumeric; }

 private:
  [[nodiscard]] std::int64_t other_key(Word value) const;
};

// Both ends are in it.
struct KeyRange {
  std::int64_t low = std::numeric_limits<std::int64_t>::min();
  std::int64_t high = std::numeric_limits<std::int64_t>::max();

  bool operator==(const KeyRange&) const = default;
};

class Gate {
 public:
  struct Term {
    GateColumn column;
    std::vector<KeyRange> ranges;  // ascending, and apart

    bool operator==(const Term&) const = default;
    [[nodiscard]] bool admits(const Column& values, Row row) const;
  };

  // The column must also be in one of these, and so not null.
  void require(const GateColumn& column, std::span<const KeyRange> ranges);

  [[nodiscard]] bool admits_all() const { return terms_.empty(); }
  [[nodiscard]] std::span<const Term> terms() const { return terms_; }  // one for a column

  bool operator==(const Gate&) const = default;

 private:
  std::vector<Term> terms_;
};

}  // namespace weir::engine
