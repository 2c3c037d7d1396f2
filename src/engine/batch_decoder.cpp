#include "engine/batch_decoder.h"

#include <algorithm>
#include <bit>
#include <string>

#include "engine/batch_format.h"
#include "engine/bytes.h"
#include "engine/column_ops.h"
#include "engine/integer_codec.h"
#include "engine/value_bytes.h"

namespace weir::engine {
namespace {

std::size_t aligned(std::size_t size) { return (size + 7) & ~std::size_t{7}; }

unsigned kind_in(unsigned tag) {
  return tag & ~(batch_format::kHasNulls | batch_format::kHasDictionary);
}

void decode_fixed(ByteReader& in, std::size_t width, std::span<Word> values, Arena& arena) {
  const std::string_view bytes = in.raw(values.size() * width);
  char* place = arena.allocate<char>(values.size() * aligned(width));
  for (std::size_t i = 0; i < values.size(); ++i, place += aligned(width)) {
    bytes.copy(place, width, i * width);
    values[i] = to_word(place);
  }
}

void decode_varlenas(ByteReader& in, std::span<Word> values, Arena& arena) {
  decode_integers(in, values);  // the lengths, each replaced below by its value
  std::size_t stored = 0;
  std::size_t room = 0;
  for (const Word length : values) {
    if (length > kMaxPayloadBytes) throw CorruptData("a value is too long");
    stored += length;
    room += aligned(kVarlenaHeaderBytes + length);
  }
  const char* source = in.raw(stored).data();

  // A copy of a fixed size needs no call. What it writes past its value, the next one overwrites.
  constexpr std::size_t kShort = 32;
  const char* const end = source + stored;
  char* place = arena.allocate<char>(room + kShort);
  for (Word& value : values) {
    const std::size_t length = value;
    if (length <= kShort && end - source >= std::ptrdiff_t{kShort}) {
      const auto header = static_cast<std::uint32_t>((kVarlenaHeaderBytes + length) << 2U);
      std::memcpy(place, &header, sizeof header);
      std::memcpy(place + sizeof header, source, kShort);
      value = to_word(place);
    } else {
      value = write_varlena(place, {source, length});
    }
    source += length;
    place += aligned(kVarlenaHeaderBytes + length);
  }
}

void decode_values(ByteReader& in, Layout layout, std::span<Word> values, Arena& arena) {
  switch (layout.kind) {
    case Layout::Kind::kWord:
      return decode_integers(in, values);
    case Layout::Kind::kFixed:
      return decode_fixed(in, layout.width, values, arena);
    case Layout::Kind::kVarlena:
      return decode_varlenas(in, values, arena);
  }
}

// Fills `values` and as many `codes`, and returns the dictionary.
std::span<const Word> decode_coded(ByteReader& in, Layout layout, std::span<Word> values,
                                   std::uint16_t* codes, Arena& arena) {
  const std::uint64_t size = in.varint();
  if (size == 0 || size > values.size()) throw CorruptData("a dictionary's size is not valid");
  const std::span dictionary(arena.allocate<Word>(size), size);
  decode_values(in, layout, dictionary, arena);
  decode_integers(in, values);

  // In two loops, of which the first vectorizes. A code that is too large sets the top bit.
  Word damage = 0;
  for (std::size_t i = 0; i < values.size(); ++i) {
    damage |= values[i] | (size - 1 - values[i]);
    codes[i] = static_cast<std::uint16_t>(values[i]);
  }
  if (damage >> 63U != 0) throw CorruptData("a code is not in its dictionary");
#pragma GCC unroll 8
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = dictionary[codes[i]];
  return dictionary;
}

// Fills `nulls`, and returns the number of rows that are not null.
Row decode_nulls(ByteReader& in, std::span<std::uint8_t> nulls) {
  const std::string_view bitmap = in.raw((nulls.size() + 7) / 8);
  Row present = 0;
  for (std::size_t row = 0; row < nulls.size(); ++row) {
    const unsigned bits = static_cast<std::uint8_t>(bitmap[row / 8]);
    const unsigned is_null = (bits >> (row % 8)) & 1U;
    nulls[row] = static_cast<std::uint8_t>(is_null);
    present += 1 - is_null;
  }
  return present;
}

Row count_nulls(ByteReader& in, Row rows) {
  int count = 0;
  for (const char bits : in.raw(rows / 8)) count += std::popcount(static_cast<std::uint8_t>(bits));
  if (rows % 8 != 0) count += std::popcount(in.fixed<std::uint8_t>() & ((1U << (rows % 8)) - 1));
  return count;
}

// Moves the first `present` elements out to the rows that are not null, and zeroes the others.
template <typename T>
void spread(T* array, Row present, std::span<const std::uint8_t> nulls) {
  for (std::size_t row = nulls.size(); row > present;) {
    --row;
    array[row] = nulls[row] != 0 ? T{0} : array[--present];
  }
}

}  // namespace

BatchDecoder::BatchDecoder(std::string_view bytes) {
  ByteReader in(bytes);
  if (const auto version = in.fixed<std::uint8_t>(); version != batch_format::kVersion) {
    throw CorruptData("a batch has the unknown format version " + std::to_string(version));
  }
  const auto checksum = in.fixed<batch_format::Checksum>();
  if (checksum != batch_format::checksum(bytes)) throw CorruptData("a batch's checksum is wrong");

  const std::uint64_t rows = in.varint();
  if (rows > kBatchRows) throw CorruptData("a batch has too many rows");
  rows_ = static_cast<Row>(rows);
  columns_ = in.varint();

  entry_bytes_ = static_cast<std::uint8_t>(bytes.back());
  if (in.remaining() == 0 || entry_bytes_ == 0 || entry_bytes_ > sizeof(std::size_t) ||
      columns_ > (in.remaining() - 1) / entry_bytes_) {
    throw CorruptData("a batch's directory does not fit in it");
  }
  body_ = in.raw(in.remaining() - 1 - columns_ * entry_bytes_);
  directory_ = in.raw(columns_ * entry_bytes_);

  std::size_t start = 0;
  for (std::size_t column = 0; column < columns_; ++column) {
    const std::size_t end = column_end(column);
    if (end < start) throw CorruptData("a batch's columns overlap");
    start = end;
  }
  if (start != body_.size()) throw CorruptData("a batch's columns do not add up to its size");
}

std::size_t BatchDecoder::column_end(std::size_t column) const {
  std::size_t end = 0;
  for (std::size_t i = 0; i < entry_bytes_; ++i) {
    end |= std::size_t{static_cast<std::uint8_t>(directory_[column * entry_bytes_ + i])} << (8 * i);
  }
  return end;
}

std::string_view BatchDecoder::column_bytes(std::size_t column) const {
  if (column >= columns_) return {};
  const std::size_t start = column == 0 ? 0 : column_end(column - 1);
  return body_.substr(start, column_end(column) - start);
}

Bounds BatchDecoder::bounds(std::size_t column) const {
  ByteReader in(column_bytes(column));
  if (in.remaining() == 0) return Bounds::none();
  const unsigned tag = in.fixed<std::uint8_t>();
  if (kind_in(tag) != static_cast<unsigned>(Layout::Kind::kWord)) return {};

  std::size_t count = rows_;
  if ((tag & batch_format::kHasNulls) != 0) count -= count_nulls(in, rows_);
  if ((tag & batch_format::kHasDictionary) != 0) count = in.varint();
  if (count == 0 || count > rows_) throw CorruptData("a column's number of values is not valid");
  return bounds_of_integers(in, count);
}

Column BatchDecoder::decode(std::size_t column, Layout layout, Arena& arena) const {
  ByteReader in(column_bytes(column));
  if (in.remaining() == 0) return constant_column(0, true, rows_, arena);

  const unsigned tag = in.fixed<std::uint8_t>();
  if (kind_in(tag) != static_cast<unsigned>(layout.kind) ||
      (layout.kind == Layout::Kind::kFixed && in.varint() != layout.width)) {
    throw CorruptData("a column was stored with another type");
  }

  std::span<std::uint8_t> nulls;
  Row present = rows_;
  if ((tag & batch_format::kHasNulls) != 0) {
    nulls = {arena.allocate<std::uint8_t>(rows_), rows_};
    present = decode_nulls(in, nulls);
  }
  if (present == 0) throw CorruptData("a column has values but no rows for them");

  auto* values = arena.allocate<Word>(rows_);
  Column result{.values = values, .nulls = nulls.data()};
  if ((tag & batch_format::kHasDictionary) != 0) {
    auto* codes = arena.allocate<std::uint16_t>(rows_);
    result.dictionary = decode_coded(in, layout, {values, present}, codes, arena);
    result.codes = codes;
    spread(codes, present, nulls);
  } else {
    decode_values(in, layout, {values, present}, arena);
  }
  spread(values, present, nulls);
  if (in.remaining() != 0) throw CorruptData("a column has bytes left over");
  return result;
}

}  // namespace weir::engine
