#include "engine/iso_time.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <cstring>

#include "engine/short_text.h"

namespace weir::engine {
namespace {

constexpr std::size_t kDateLength = sizeof "2024-01-31" - 1;
constexpr std::size_t kSecondLength = sizeof "2024-01-31 23:59:59" - 1;
constexpr int kMostOffsetHours = 15;

bool is_digit(char character) { return character >= '0' && character <= '9'; }

// Above 99 unless both are digits.
int two_digits(std::string_view text, std::size_t place) {
  if (!is_digit(text[place]) || !is_digit(text[place + 1])) return 100;
  return (text[place] - '0') * 10 + (text[place + 1] - '0');
}

std::optional<int> numeric_offset(std::string_view text) {
  const bool has_minutes = text.size() == 5 || (text.size() == 6 && text[3] == ':');
  if ((text.size() != 3 && !has_minutes) || (text[0] != '+' && text[0] != '-')) return std::nullopt;
  const int hours = two_digits(text, 1);
  const int minutes = has_minutes ? two_digits(text, text.size() - 2) : 0;
  if (hours > kMostOffsetHours || minutes > 59) return std::nullopt;
  return (text[0] == '-' ? -60 : 60) * (hours * 60 + minutes);
}

}  // namespace

std::optional<std::int32_t> read_iso_date(std::string_view text) {
  using std::chrono::sys_days;
  using std::chrono::year;
  if (text.size() != kDateLength || text[4] != '-' || text[7] != '-') return std::nullopt;
  const int century = two_digits(text, 0);
  const int rest = two_digits(text, 2);
  const auto date = year(century * 100 + rest) / two_digits(text, 5) / two_digits(text, 8);
  if (century > 99 || rest > 99 || century + rest == 0 || !date.ok()) return std::nullopt;
  return (sys_days(date) - sys_days(year(2000) / 1 / 1)).count();
}

bool IsoTimeReader::read_day(std::string_view text) {
  const std::optional<std::int32_t> day = read_iso_date(text);
  second_text_ = nullptr;
  day_ = day.value_or(0);
  return day.has_value();
}

bool IsoTimeReader::read_second(std::string_view text) {
  const int hour = two_digits(text, 11);
  const int minute = two_digits(text, 14);
  const int second = two_digits(text, 17);
  if ((text[10] != ' ' && text[10] != 'T') || text[13] != ':' || text[16] != ':' || hour > 23 ||
      minute > 59 || second > 59) {
    return false;
  }
  const bool is_same_day =
      second_text_ != nullptr && std::memcmp(text.data(), second_text_, kDateLength) == 0;
  if (!is_same_day && !read_day(text.substr(0, kDateLength))) return false;
  second_ = (hour * 60 + minute) * 60 + second;
  second_text_ = text.data();
  return true;
}

// Finds the offset, if there is one, at the end of what follows the seconds.
bool IsoTimeReader::read_offset(std::string_view rest) {
  if (has_offset() && rest.size() >= offset_text_.size()) {
    const char* const ours = rest.data() + rest.size() - offset_text_.size();
    bool is_same = true;
    for (std::size_t i = 0; i < offset_text_.size(); ++i) is_same &= ours[i] == offset_text_[i];
    if (is_same) return true;
  }
  const std::string_view text(
      std::find_if(rest.begin(), rest.end(), [](char c) { return c != '.' && !is_digit(c); }),
      rest.end());
  const std::optional<int> offset =
      text.empty() || (text == "Z" && z_is_utc_) ? 0 : numeric_offset(text);
  if (!offset) return false;
  offset_text_ = text;
  offset_ = *offset;
  return true;
}

bool IsoTimeReader::read_fraction(std::string_view text) {
  // Of the last digit, by the length with the point.
  static constexpr std::array<std::uint32_t, 11> kNanoseconds{
      0, 0, 100'000'000, 10'000'000, 1'000'000, 100'000, 10'000, 1000, 100, 10, 1};
  fraction_ = 0;
  if (text.empty()) return true;
  if (text.front() != '.' || text.size() >= kNanoseconds.size()) return false;
  const std::uint64_t number = read_digits({text.data() + 1, text.size() - 1});
  if (number == kNotDigits) return false;
  const auto raised = static_cast<std::uint32_t>(number * kNanoseconds[text.size()] + 500);
  fraction_ = static_cast<int>(raised / 1000);
  return raised % 1000 != 0 && fraction_ < 1'000'000;
}

bool IsoTimeReader::read(std::string_view text) {
  if (text.size() < kSecondLength) {
    second_ = fraction_ = 0;
    offset_text_ = {};
    return read_day(text);
  }
  const bool is_same_second =
      second_text_ != nullptr && std::memcmp(text.data(), second_text_, kSecondLength) == 0;
  if (!is_same_second && !read_second(text)) return false;
  text.remove_prefix(kSecondLength);
  if (!read_offset(text)) return false;
  text.remove_suffix(offset_text_.size());
  return read_fraction(text);
}

}  // namespace weir::engine
