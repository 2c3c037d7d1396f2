#include "engine/models/jsonb_writer.h"

#include <array>
#include <charconv>
#include <cmath>
#include <stdexcept>

#include "engine/bytes.h"
#include "engine/numeric_parts.h"
#include "engine/value_bytes.h"

namespace weir::engine::models {
namespace {

constexpr std::uint32_t kLongestJsonb = 0x0FFF'FFFF;
constexpr std::uint32_t kObjectFlag = 0x2000'0000;
constexpr std::uint32_t kEndFlag = 0x8000'0000;
constexpr std::size_t kEntriesToAnEnd = 32;
enum EntryType : std::uint8_t { kText, kNumeric, kNo, kYes, kNothing, kNested };

// The value is 0.d × 10^point, where d is the digits.
struct Shortest {
  std::array<char, 32> digits{};
  int count = 0;
  int point = 0;

  explicit Shortest(double magnitude) {
    if (magnitude == 0) return;
    std::array<char, 32> text{};
    const char* const end =
        std::to_chars(text.begin(), text.end(), magnitude, std::chars_format::scientific).ptr;
    const char* next = text.begin();
    for (; *next != 'e'; ++next) {
      if (*next != '.') digits[count++] = *next;
    }
    std::from_chars(next + (next[1] == '+' ? 2 : 1), end, point);
    ++point;
  }
};

}  // namespace

void JsonbWriter::align() { bytes_.append(-bytes_.size() % 4, '\0'); }

// A child's padding counts as a part of it.
void JsonbWriter::end_child(std::uint32_t type) {
  if (bytes_.size() > kLongestJsonb) throw std::length_error("a result is too large for jsonb");
  Object& object = open_.back();
  const bool has_end = (object.next_entry - object.first_entry) / 4 % kEntriesToAnEnd == 0;
  const auto size =
      static_cast<std::uint32_t>(bytes_.size() - (has_end ? object.data : object.last_child));
  const std::uint32_t entry = size | type << 28U | (has_end ? kEndFlag : 0);
  std::memcpy(&bytes_[object.next_entry], &entry, sizeof entry);
  object.next_entry += sizeof entry;
  object.last_child = bytes_.size();
}

void JsonbWriter::begin_object(std::span<const std::string_view> keys) {
  align();
  ByteWriter(bytes_).fixed(kObjectFlag | static_cast<std::uint32_t>(keys.size()));
  const std::size_t entries = bytes_.size();
  bytes_.append(8 * keys.size(), '\0');
  open_.push_back({entries, entries, bytes_.size(), bytes_.size()});
  for (const std::string_view key : keys) text(key);
}

void JsonbWriter::end_object() {
  open_.pop_back();
  if (!open_.empty()) end_child(kNested);
}

void JsonbWriter::null() { end_child(kNothing); }
void JsonbWriter::boolean(bool value) { end_child(value ? kYes : kNo); }

void JsonbWriter::text(std::string_view value) {
  bytes_.append(value);
  end_child(kText);
}

void JsonbWriter::number(double value) {
  const Shortest shortest(std::abs(value));
  const auto scale = static_cast<unsigned>(std::max(shortest.count - shortest.point, 0));
  // Zeros in front make the decimal point fall between two digits of base 10,000.
  const int zeros = ((-shortest.point % 4) + 4) % 4;
  const int weight = shortest.count == 0 ? 0 : (shortest.point + zeros) / 4 - 1;

  std::array<std::uint16_t, 12> words{};
  std::size_t size = 2;  // after the length
  if (scale <= numeric::kShortScaleMask && std::abs(weight) < 64) {
    words[size++] = numeric::kShort | (value < 0 ? numeric::kShortNegative : 0) |
                    scale << numeric::kShortScaleShift |
                    (static_cast<unsigned>(weight) & numeric::kShortWeightMask);
  } else {
    words[size++] = (value < 0 ? numeric::kLongNegative : 0) | scale;
    words[size++] = static_cast<std::uint16_t>(weight);
  }
  for (int first = -zeros; first < shortest.count; first += 4) {
    int digit = 0;
    for (int i = first; i < first + 4; ++i)
      digit = digit * 10 + (i >= 0 && i < shortest.count ? shortest.digits[i] - '0' : 0);
    words[size++] = static_cast<std::uint16_t>(digit);
  }
  words[0] = static_cast<std::uint16_t>(2 * size << 2U);
  align();
  bytes_.append(reinterpret_cast<const char*>(words.data()), 2 * size);
  end_child(kNumeric);
}

Word JsonbWriter::take(Arena& arena) {
  const Word value = value_from_bytes({Layout::Kind::kVarlena}, bytes_, arena);
  bytes_.clear();
  return value;
}

}  // namespace weir::engine::models
