#include "engine/iso_time.h"

#include <chrono>
#include <cstring>

namespace weir::engine {
namespace {

constexpr std::size_t kDateLength = sizeof "2024-01-31" - 1;
constexpr int kMostOffsetHours = 15;

bool is_digit(char character) { return character >= '0' && character <= '9'; }

// Above 99 unless both are digits.
int two_digits(std::string_view text, std::size_t place) {
  if (!is_digit(text[place]) || !is_digit(text[place + 1])) return 100;
  return (text[place] - '0') * 10 + (text[place + 1] - '0');
}

// In microseconds, and 0 if the text has none.
std::optional<int> take_fraction(std::string_view& text) {
  static constexpr std::array<int, 10> kNanosecondsOfLastDigit{
      0, 100'000'000, 10'000'000, 1'000'000, 100'000, 10'000, 1000, 100, 10, 1};
  if (!text.starts_with('.')) return 0;
  text.remove_prefix(1);
  int number = 0;
  std::size_t digits = 0;
  for (; digits < text.size() && is_digit(text[digits]); ++digits) {
    if (digits + 1 == kNanosecondsOfLastDigit.size()) return std::nullopt;
    number = number * 10 + (text[digits] - '0');
  }
  text.remove_prefix(digits);
  const int nanoseconds = number * kNanosecondsOfLastDigit[digits];
  const int rounded = (nanoseconds + 500) / 1000;
  if (digits == 0 || nanoseconds % 1000 == 500 || rounded == 1'000'000) return std::nullopt;
  return rounded;
}

std::optional<int> read_offset(std::string_view text) {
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

bool IsoTimeReader::read_second(std::string_view text) {
  if (day_ && std::memcmp(text.data(), known_.data(), known_.size()) == 0) return true;
  const int hour = two_digits(text, 11);
  const int minute = two_digits(text, 14);
  const int second = two_digits(text, 17);
  if ((text[10] != ' ' && text[10] != 'T') || text[13] != ':' || text[16] != ':' || hour > 23 ||
      minute > 59 || second > 59) {
    return false;
  }
  day_ = read_iso_date(text.substr(0, kDateLength));
  second_ = (hour * 60 + minute) * 60 + second;
  text.copy(known_.data(), known_.size());
  return day_.has_value();
}

std::optional<IsoTime> IsoTimeReader::read(std::string_view text) {
  if (text.size() < known_.size()) {
    const std::optional<std::int32_t> day = read_iso_date(text);
    return day ? std::optional(IsoTime{*day, 0, {}}) : std::nullopt;
  }
  if (!read_second(text)) return std::nullopt;
  text.remove_prefix(known_.size());
  const std::optional<int> fraction = take_fraction(text);
  const std::optional<int> offset = text == "Z" && z_is_utc_ ? 0 : read_offset(text);
  if (!fraction || (!offset && !text.empty())) return std::nullopt;
  return IsoTime{*day_, second_ * std::int64_t{1'000'000} + *fraction, offset};
}

}  // namespace weir::engine
