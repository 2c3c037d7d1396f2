#include "engine/models/values.h"

#include <array>
#include <charconv>

namespace weir::engine::models {
namespace {

// A quiet NaN with a bit that no arithmetic sets. The low half is the number of a string.
constexpr std::uint64_t kStrayTag = 0x7FFC'0000;

}  // namespace

double Strings::code(std::string_view text) {
  if (base_ != nullptr) {
    if (const auto known = base_->codes_.find(text); known != base_->codes_.end())
      return known->second;
  }
  if (const auto known = codes_.find(text); known != codes_.end()) return known->second;
  const auto code = static_cast<double>(first() + texts_.size());
  codes_.emplace(texts_.emplace_back(text), code);
  return code;
}

std::string_view Strings::text(double code) const {
  const auto index = static_cast<std::size_t>(code);
  return index < first() ? base_->texts_[index] : texts_.at(index - first());
}

void Strings::restart(const Strings* base) {
  base_ = base;
  if (texts_.empty()) return;
  codes_.clear();
  texts_.clear();
}

std::string_view without_spaces(std::string_view text) {
  constexpr std::string_view kSpaces = " \t\r\n";
  const std::size_t first = text.find_first_not_of(kSpaces);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(kSpaces) + 1 - first);
}

std::optional<double> parse_number(std::string_view text) {
  text = without_spaces(text);
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  if (text.empty()) return std::nullopt;
  double number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return number;
}

std::string number_text(double value) {
  std::array<char, 32> text{};
  char* const last = text.data() + text.size();
  const bool is_whole = std::abs(value) < 1e18 && value == std::floor(value);
  return {text.data(), is_whole ? std::to_chars(text.data(), last, std::llround(value)).ptr
                                : std::to_chars(text.data(), last, value).ptr};
}

double value_of_text(std::string_view text, DataType type, Strings& strings) {
  if (type == DataType::kString) return strings.code(text);
  if (const std::optional<double> number = parse_number(text)) return as_type(*number, type);
  if (type == DataType::kBoolean) {
    if (text == "true" || text == "True" || text == "TRUE") return 1;
    if (text == "false" || text == "False" || text == "FALSE") return 0;
  }
  return std::bit_cast<double>(kStrayTag << 32U | static_cast<std::uint32_t>(strings.code(text)));
}

bool is_stray(double value) { return std::bit_cast<std::uint64_t>(value) >> 32U == kStrayTag; }

std::string text_of_value(double value, DataType type, const Strings& strings) {
  if (is_stray(value)) return std::string(strings.text(static_cast<std::uint32_t>(key_of(value))));
  if (type == DataType::kString) return std::string(strings.text(value));
  if (type == DataType::kBoolean && (value == 0 || value == 1))
    return value == 0 ? "false" : "true";
  return number_text(value);
}

void Sheet::start(Row rows, Slot slots, const Strings& of_model) {
  arena_.reset();
  strings_.restart(&of_model);
  rows_ = rows;
  cells_ = spare(kMissing, slots);
}

}  // namespace weir::engine::models
