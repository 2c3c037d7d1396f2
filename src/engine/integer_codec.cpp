#include "engine/integer_codec.h"

#include <algorithm>
#include <array>
#include <bit>
#include <limits>
#include <utility>

#include "engine/batch_format.h"
#include "engine/processor.h"

namespace weir::engine {
namespace {

// A value of up to this many bits lies within one eight-byte load, at whichever bit it starts.
// Wider ones are stored whole.
constexpr unsigned kWidestPacked = 56;
constexpr unsigned kWordBits = 64;

class Range {
 public:
  void add(Word word) {
    least_ = std::min(least_, static_cast<std::int64_t>(word));
    greatest_ = std::max(greatest_, static_cast<std::int64_t>(word));
  }
  [[nodiscard]] Word least() const { return static_cast<Word>(least_); }
  [[nodiscard]] unsigned width() const {
    const auto bits = static_cast<unsigned>(std::bit_width(static_cast<Word>(greatest_) - least()));
    return bits > kWidestPacked ? kWordBits : bits;
  }

 private:
  std::int64_t least_ = std::numeric_limits<std::int64_t>::max();
  std::int64_t greatest_ = std::numeric_limits<std::int64_t>::min();
};

struct Ranges {
  Range values;
  Range steps;
};

[[gnu::always_inline]] inline Ranges ranges_of(std::span<const Word> values) {
  Range range;
  Range steps;
  range.add(values.front());
  for (std::size_t i = 1; i < values.size(); ++i) {
    range.add(values[i]);
    steps.add(values[i] - values[i - 1]);
  }
  return {range, steps};
}

// Older vector instructions cannot compare words.
WEIR_FOR_AVX2 Ranges ranges_with_avx2(std::span<const Word> values) { return ranges_of(values); }

std::size_t packed_bytes(std::size_t count, unsigned width) { return (count * width + 7) / 8; }

std::size_t signed_varint_bytes(Word word) {
  const Word magnitude = static_cast<std::int64_t>(word) < 0 ? ~word : word;
  return static_cast<std::size_t>(std::bit_width(magnitude)) / 7 + 1;
}

template <typename Excess>
void pack(std::size_t count, unsigned width, Excess excess, std::string& out) {
  if (width == 0) return;
  const std::size_t start = out.size();
  const std::size_t end = start + packed_bytes(count, width);
  out.resize(end + sizeof(Word));  // so that every store can be of a whole word
  char* place = out.data() + start;
  if (width == kWordBits) {
    for (std::size_t i = 0; i < count; ++i) {
      const Word word = excess(i);
      std::memcpy(place + i * sizeof word, &word, sizeof word);
    }
  } else {
    Word pending = 0;
    unsigned bits = 0;
    for (std::size_t i = 0; i < count; ++i) {
      pending |= excess(i) << bits;
      bits += width;
      std::memcpy(place, &pending, sizeof pending);
      place += bits / 8;
      pending >>= bits & ~7U;
      bits %= 8;
    }
  }
  out.resize(end);
}

// Eight values take kWidth bytes, so each one's place among them is a constant. Reads up to eight
// bytes more.
template <std::size_t kWidth>
void unpack_eights(const char* packed, std::size_t eights, Word least, Word* values) {
  for (; eights > 0; --eights, packed += kWidth, values += 8) {
#pragma GCC unroll 8
    for (std::size_t i = 0; i < 8; ++i) {
      Word word = 0;
      std::memcpy(&word, packed + i * kWidth / 8, sizeof word);
      values[i] = least + ((word >> (i * kWidth % 8)) & (~Word{0} >> (kWordBits - kWidth)));
    }
  }
}

template <std::size_t... kLess>
constexpr auto unpackers(std::index_sequence<kLess...> /*unused*/) {
  return std::array{unpack_eights<kLess + 1>...};
}

// Sets each value to `least` plus its excess.
void unpack(ByteReader& in, unsigned width, Word least, std::span<Word> values) {
  if (width == 0) {
    std::fill(values.begin(), values.end(), least);
    return;
  }
  const std::string_view packed = in.raw(packed_bytes(values.size(), width));
  const Word mask = ~Word{0} >> (kWordBits - width);
  const auto extract = [=](const char* bytes, std::size_t bit) {
    Word word = 0;
    std::memcpy(&word, bytes + bit / 8, sizeof word);
    return least + ((word >> (bit % 8)) & mask);
  };

  // A load for a value that starts in the last bytes would run past them, so these are copied.
  const std::size_t tail_start = packed.size() - std::min(packed.size(), sizeof(Word));
  std::array<char, 2 * sizeof(Word)> tail{};
  packed.copy(tail.data(), sizeof(Word), tail_start);

  std::size_t i = 0;
  if (width <= kWidestPacked) {
    static constexpr auto kUnpackers = unpackers(std::make_index_sequence<kWidestPacked>());
    kUnpackers[width - 1](packed.data(), tail_start / width, least, values.data());
    i = tail_start / width * 8;
  }
  std::size_t bit = i * width;
  for (; bit < tail_start * 8; ++i, bit += width) values[i] = extract(packed.data(), bit);
  for (; i < values.size(); ++i, bit += width) {
    values[i] = extract(tail.data(), bit - tail_start * 8);
  }
}

}  // namespace

IntegerEncoder::IntegerEncoder(std::span<const Word> values) : values_(values) {
  const auto [range, steps] = has_avx2() ? ranges_with_avx2(values) : ranges_of(values);
  least_ = range.least();
  width_ = range.width();
  if (width_ == 0) return;

  IntegerEncoder by_steps = *this;
  by_steps.least_ = steps.least();
  by_steps.width_ = steps.width();
  by_steps.deltas_ = true;
  if (by_steps.bytes() < bytes()) *this = by_steps;
}

std::size_t IntegerEncoder::bytes() const {
  const std::size_t least = signed_varint_bytes(least_);
  if (values_.size() == 1) return least;
  if (!deltas_) return 1 + least + packed_bytes(values_.size(), width_);
  return 1 + signed_varint_bytes(values_.front()) + least +
         packed_bytes(values_.size() - 1, width_);
}

void IntegerEncoder::write(std::string& out) const {
  ByteWriter writer(out);
  if (values_.size() > 1) {
    writer.fixed(static_cast<std::uint8_t>(width_ | (deltas_ ? batch_format::kDeltas : 0)));
  }
  if (deltas_) writer.signed_varint(static_cast<std::int64_t>(values_.front()));
  writer.signed_varint(static_cast<std::int64_t>(least_));

  const Word* values = values_.data();
  const Word least = least_;
  if (deltas_) {
    const auto excess = [=](std::size_t i) { return values[i + 1] - values[i] - least; };
    pack(values_.size() - 1, width_, excess, out);
  } else {
    const auto excess = [=](std::size_t i) { return values[i] - least; };
    pack(values_.size(), width_, excess, out);
  }
}

void decode_integers(ByteReader& in, std::span<Word> values) {
  const unsigned form = values.size() == 1 ? 0 : in.fixed<std::uint8_t>();
  const unsigned width = form & ~batch_format::kDeltas;
  if (width > kWidestPacked && width != kWordBits) throw CorruptData("a bit width is not valid");

  const auto first = static_cast<Word>(in.signed_varint());
  if ((form & batch_format::kDeltas) == 0) {
    unpack(in, width, first, values);
    return;
  }
  values.front() = first;
  unpack(in, width, static_cast<Word>(in.signed_varint()), values.subspan(1));
  Word sum = 0;
  for (Word& value : values) value = sum += value;
}

Bounds bounds_of_integers(ByteReader in, std::size_t count) {
  const unsigned form = count == 1 ? 0 : in.fixed<std::uint8_t>();
  const unsigned width = form & ~batch_format::kDeltas;
  if (width > kWidestPacked) return {};

  using Wide = __int128;
  const Wide excess = (Wide{1} << width) - 1;
  Wide least = in.signed_varint();
  Wide greatest = least + excess;
  if ((form & batch_format::kDeltas) != 0) {
    const Wide step = in.signed_varint();
    const auto steps = static_cast<Wide>(count - 1);
    greatest = least + steps * std::max<Wide>(step + excess, 0);
    least += steps * std::min<Wide>(step, 0);
  }
  if (least < Bounds().least || greatest > Bounds().greatest) return {};  // it may wrap around
  return {static_cast<std::int64_t>(least), static_cast<std::int64_t>(greatest)};
}

}  // namespace weir::engine
