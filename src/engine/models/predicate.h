// The conditions of a tree's nodes and of an ensemble's segments, in PMML's logic of three values.
#pragma once

#include "engine/models/scope.h"

namespace weir::engine::models {

enum class Truth : std::uint8_t { kFalse, kTrue, kUnknown };

class Predicate {
 public:
  Predicate(const Element& element, Scope& scope);

  [[nodiscard]] bool is_always_true() const { return test_ == Test::kAlways; }

  [[nodiscard]] Truth test(const Sheet& sheet, Row row) const {
    if (test_ == Test::kAlways) return Truth::kTrue;
    if (test_ != Test::kCompare) return test_other(sheet, row);
    const double value = sheet[slot_][row];
    if (is_missing(value)) return Truth::kUnknown;
    return truth(holds_for(value<value_, value> value_));
  }

 private:
  enum class Test : std::uint8_t {
    kAlways,
    kNever,
    kCompare,
    kIsMissing,
    kIsPresent,
    kIsIn,
    kIsNotIn,
    kAnd,
    kOr,
    kXor,
    kSurrogate,
  };
  // The outcomes of a comparison, as bits.
  static constexpr unsigned kEqual = 1;
  static constexpr unsigned kLess = 2;
  static constexpr unsigned kGreater = 4;

  static Truth truth(bool holds) { return holds ? Truth::kTrue : Truth::kFalse; }
  [[nodiscard]] bool holds_for(bool is_less, bool is_greater) const {
    return (outcomes_ >> ((is_less ? 1U : 0U) + (is_greater ? 2U : 0U)) & 1U) != 0;
  }

  void compile_simple(const Element& element, Scope& scope);
  [[nodiscard]] Truth test_other(const Sheet& sheet, Row row) const;
  [[nodiscard]] Truth test_parts(const Sheet& sheet, Row row) const;

  Test test_ = Test::kAlways;
  std::uint8_t outcomes_ = 0;  // for which a comparison holds
  Slot slot_ = 0;
  double value_ = 0;
  std::shared_ptr<ValueSet> set_;
  std::vector<Predicate> parts_;
};

}  // namespace weir::engine::models
