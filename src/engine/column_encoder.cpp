// Scratch arrays are on the stack and left uninitialized, so that a small batch pays only for the
// elements that it uses.
#include "engine/column_encoder.h"

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include "engine/batch_format.h"
#include "engine/bytes.h"
#include "engine/hashing.h"
#include "engine/integer_codec.h"

namespace weir::engine {
namespace {

// Up to kBatchRows elements.
template <typename T>
class Scratch {
 public:
  void push_back(T value) { elements_[size_++] = value; }
  [[nodiscard]] Row size() const { return size_; }
  [[nodiscard]] std::span<const T> span() const { return {elements_.data(), size_}; }
  T operator[](std::size_t index) const { return elements_[index]; }

 private:
  std::array<T, kBatchRows> elements_;
  Row size_ = 0;
};

// The values of a column of words, each of which is its own item.
struct Words {
  static std::uint64_t hash(Word item) { return hash_word(item); }
  static bool equal(Word left, Word right) { return left == right; }
  static std::size_t bytes(std::span<const Word> items) { return IntegerEncoder(items).bytes(); }
  static void write(std::span<const Word> items, std::string& out) {
    IntegerEncoder(items).write(out);
  }
};

// The values of a by-reference column, for which an item is the number of a row.
class References {
 public:
  explicit References(const ColumnBuffer& column) : column_(column) {}

  [[nodiscard]] std::uint64_t hash(Word item) const { return hash_bytes(column_.bytes(item)); }
  [[nodiscard]] bool equal(Word left, Word right) const {
    return same_bytes(column_.bytes(left), column_.bytes(right));
  }

  [[nodiscard]] std::size_t bytes(std::span<const Word> items) const {
    if (!has_lengths()) return items.size() * column_.layout().width;
    Scratch<Word> lengths;
    const std::size_t payloads = measure(items, lengths);
    return IntegerEncoder(lengths.span()).bytes() + payloads;
  }

  void write(std::span<const Word> items, std::string& out) const {
    Scratch<Word> lengths;
    const std::size_t payloads = measure(items, lengths);
    if (has_lengths()) IntegerEncoder(lengths.span()).write(out);
    // Some room to spare, lest the few bytes that end a batch move a huge value once more.
    const std::size_t size = out.size() + payloads;
    if (size > out.capacity()) out.reserve(size + size / 16);
    for (const Word item : items) out.append(column_.bytes(item));
  }

 private:
  [[nodiscard]] bool has_lengths() const { return column_.layout().kind == Layout::Kind::kVarlena; }

  std::size_t measure(std::span<const Word> items, Scratch<Word>& lengths) const {
    std::size_t total = 0;
    for (const Word item : items) {
      const std::size_t length = column_.bytes(item).size();
      lengths.push_back(length);
      total += length;
    }
    return total;
  }

  const ColumnBuffer& column_;
};

struct Dictionary {
  Scratch<Word> entries;  // items, in order of appearance
  Scratch<Word> codes;
};

// Gives up, and returns false, on meeting more than `limit` distinct values.
template <typename Values>
bool build_dictionary(const Values& values, std::span<const Word> items, std::size_t limit,
                      Dictionary& dictionary) {
  // A slot is 0, or 16 bits of a hash over a code plus one. The table stays at most half full.
  std::array<std::uint32_t, std::size_t{2} * kBatchRows> slots;
  const std::size_t size = std::min(slots.size(), std::bit_ceil(4 * limit));
  std::fill_n(slots.begin(), size, 0);
  constexpr std::uint32_t kCodeMask = 0xFFFF;

  // Hashing ahead of the probes lets a mispredicted one be put right sooner.
  std::array<std::uint64_t, 64> hashes{};
  for (std::size_t i = 0; i < items.size(); ++i) {
    if (i % hashes.size() == 0) {
      const std::size_t count = std::min(hashes.size(), items.size() - i);
      for (std::size_t j = 0; j < count; ++j) hashes[j] = values.hash(items[i + j]);
    }
    const Word item = items[i];
    const std::uint64_t hash = hashes[i % hashes.size()];
    const auto tag = static_cast<std::uint32_t>(hash >> 16U) & ~kCodeMask;
    for (std::size_t place = hash >> 48U;; ++place) {
      std::uint32_t& slot = slots[place & (size - 1)];
      if (slot == 0) {
        if (dictionary.entries.size() == limit) return false;
        dictionary.entries.push_back(item);
        slot = tag | dictionary.entries.size();
      } else if ((slot & ~kCodeMask) != tag ||
                 !values.equal(dictionary.entries[(slot & kCodeMask) - 1], item)) {
        continue;
      }
      dictionary.codes.push_back((slot & kCodeMask) - 1);
      break;
    }
  }
  return true;
}

// Writes the items with a dictionary of at most `limit` entries, if that beats `plain_bytes`.
template <typename Values>
bool write_dictionary(const Values& values, std::span<const Word> items, std::size_t limit,
                      std::size_t plain_bytes, std::string& out) {
  Dictionary dictionary;
  if (limit == 0 || !build_dictionary(values, items, limit, dictionary)) return false;
  const IntegerEncoder codes(dictionary.codes.span());
  const std::size_t count_bytes = dictionary.entries.size() < 0x80 ? 1 : 2;
  if (count_bytes + values.bytes(dictionary.entries.span()) + codes.bytes() >= plain_bytes) {
    return false;
  }
  ByteWriter(out).varint(dictionary.entries.size());
  values.write(dictionary.entries.span(), out);
  codes.write(out);
  return true;
}

// The most entries with which a dictionary can beat `count` words of `width` bits, if its entries
// are as wide. Stopping there makes the attempt cheap where it is going to fail.
std::size_t word_dictionary_limit(std::size_t count, unsigned width) {
  std::size_t limit = 0;
  for (unsigned code_bits = 1; code_bits < width && limit < count; ++code_bits) {
    const std::size_t affordable = count * (width - code_bits) / width;
    const std::size_t addressable = std::size_t{1} << code_bits;
    limit = std::max(limit, std::min(affordable, addressable));
    if (affordable <= addressable) break;
  }
  return limit;
}

// Counts hashes, which takes no branch and so is much quicker than a dictionary that is given up.
bool surely_has_more_values_than(std::size_t limit, std::span<const Word> items) {
  constexpr std::size_t kFewestWorthCounting = 256;
  constexpr unsigned kHashBits = 14;
  if (limit < kFewestWorthCounting) return false;
  std::array<std::uint8_t, std::size_t{1} << kHashBits> seen{};
  std::size_t repeats = 0;
  for (std::size_t i = 0; i < std::min(items.size(), 2 * limit); ++i) {
    repeats += std::exchange(seen[hash_word(items[i]) >> (64 - kHashBits)], 1);
    if (i + 1 - repeats > limit) return true;
  }
  return false;
}

// These two return whether they used a dictionary.

bool write_words(std::span<const Word> items, std::string& out) {
  const IntegerEncoder plain(items);
  const std::size_t limit = word_dictionary_limit(items.size(), plain.width());
  if (!surely_has_more_values_than(limit, items) &&
      write_dictionary(Words{}, items, limit, plain.bytes(), out)) {
    return true;
  }
  plain.write(out);
  return false;
}

bool write_references(const References& values, std::span<const Word> items, std::string& out) {
  if (write_dictionary(values, items, items.size() - 1, values.bytes(items), out)) return true;
  values.write(items, out);
  return false;
}

void write_null_bitmap(const ColumnBuffer& column, std::size_t begin, std::size_t end,
                       std::string& out) {
  for (std::size_t first = begin; first < end; first += 8) {
    unsigned bits = 0;
    for (std::size_t row = first; row < std::min(first + 8, end); ++row) {
      bits |= static_cast<unsigned>(column.is_null(row)) << (row - first);
    }
    out.push_back(static_cast<char>(bits));
  }
}

}  // namespace

void encode_column(const ColumnBuffer& column, std::size_t begin, std::size_t end,
                   std::string& out) {
  const std::size_t nulls = column.count_nulls(begin, end);
  if (nulls == end - begin) return;

  const Layout layout = column.layout();
  const std::size_t tag_offset = out.size();
  out.push_back(0);
  if (layout.kind == Layout::Kind::kFixed) ByteWriter(out).varint(layout.width);
  if (nulls != 0) write_null_bitmap(column, begin, end, out);

  const bool by_value = layout.kind == Layout::Kind::kWord;
  std::span<const Word> items = column.words().subspan(begin, end - begin);
  Scratch<Word> present;
  if (nulls != 0 || !by_value) {
    for (std::size_t row = begin; row < end; ++row) {
      if (!column.is_null(row)) present.push_back(by_value ? column.words()[row] : row);
    }
    items = present.span();
  }
  const bool has_dictionary =
      by_value ? write_words(items, out) : write_references(References(column), items, out);

  out[tag_offset] = static_cast<char>(static_cast<unsigned>(layout.kind) |
                                      (nulls != 0 ? batch_format::kHasNulls : 0) |
                                      (has_dictionary ? batch_format::kHasDictionary : 0));
}

}  // namespace weir::engine
