// The values that a model computes with. Each is a double: a string is its number in a table of
// strings, a boolean is 0 or 1, and a missing value is a NaN.
#pragma once

#include <cmath>
#include <deque>
#include <limits>
#include <optional>
#include <string>
#include <unordered_map>
#include <unordered_set>

#include "engine/arena.h"
#include "engine/batch.h"

namespace weir::engine::models {

enum class DataType : std::uint8_t { kString, kInteger, kFloat, kDouble, kBoolean };

inline constexpr double kMissing = std::numeric_limits<double>::quiet_NaN();
inline bool is_missing(double value) { return std::isnan(value); }

// Equal values have equal keys.
inline std::uint64_t key_of(double value) {
  return value == 0 ? 0 : std::bit_cast<std::uint64_t>(value);
}
using ValueSet = std::unordered_set<std::uint64_t>;

class Strings {
 public:
  // Those of `base`, which must not grow any more, keep their numbers.
  explicit Strings(const Strings* base = nullptr) : base_(base) {}
  Strings(const Strings&) = delete;
  Strings& operator=(const Strings&) = delete;

  double code(std::string_view text);
  [[nodiscard]] std::string_view text(double code) const;
  void restart(const Strings* base);

 private:
  [[nodiscard]] std::size_t first() const { return base_ == nullptr ? 0 : base_->texts_.size(); }

  const Strings* base_;
  std::deque<std::string> texts_;
  std::unordered_map<std::string_view, double> codes_;
};

std::string_view without_spaces(std::string_view text);
std::optional<double> parse_number(std::string_view text);

// The shortest text that reads back as the same number.
std::string number_text(double value);

// A number with the precision of its type.
inline double as_type(double number, DataType type) {
  if (std::isnan(number)) return kMissing;
  return type == DataType::kFloat ? static_cast<float>(number) : number;
}

// Text that is no value of the type gives a "stray": a NaN that has the text's number in it. A data
// dictionary may yet call that text missing, and no stray gets past the mining schema.
double value_of_text(std::string_view text, DataType type, Strings& strings);
bool is_stray(double value);

std::string text_of_value(double value, DataType type, const Strings& strings);

// The place of a field's column in a Sheet.
using Slot = std::uint32_t;

// The fields of the rows that are being scored, a column for each.
class Sheet {
 public:
  // Forgets all, and makes each field missing.
  void start(Row rows, Slot slots, const Strings& of_model);

  [[nodiscard]] Row rows() const { return rows_; }
  double* operator[](Slot slot) const { return cells_ + std::size_t{slot} * rows_; }
  Strings& strings() { return strings_; }
  Arena& arena() { return arena_; }

  // `width` numbers for each row, which last as long as the innermost Scratch.
  double* spare(double initial = kMissing, std::size_t width = 1) {
    return arena_.filled(width * rows_, initial);
  }

  class Scratch {
   public:
    explicit Scratch(Sheet& sheet) : arena_(sheet.arena_), mark_(arena_.mark()) {}
    Scratch(const Scratch&) = delete;
    Scratch& operator=(const Scratch&) = delete;
    ~Scratch() { arena_.rewind(mark_); }

   private:
    Arena& arena_;
    Arena::Mark mark_;
  };

 private:
  Arena arena_;
  Strings strings_;
  double* cells_ = nullptr;
  Row rows_ = 0;
};

}  // namespace weir::engine::models
