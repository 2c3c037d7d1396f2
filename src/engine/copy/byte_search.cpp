#include "engine/copy/byte_search.h"

#include <bit>
#include <cstring>

#include "engine/processor.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

namespace weir::engine {
namespace {

using Place = ByteSearch::Place;

constexpr std::size_t kBlock = 64;

// A bit for each of eight bytes, the first lowest.
std::uint64_t mark_word(std::uint64_t word, ByteSearch::Wanted wanted) {
  constexpr std::uint64_t kOnes = 0x0101010101010101;
  constexpr std::uint64_t kLowBits = 0x7F * kOnes;
  std::uint64_t differs = ~std::uint64_t{0};  // in the high bit of each byte
  for (const char byte : wanted) {
    const std::uint64_t difference = word ^ (static_cast<std::uint8_t>(byte) * kOnes);
    differs &= ((difference & kLowBits) + kLowBits) | difference;
  }
  return ((~differs >> 7U) & kOnes) * 0x0102040810204080 >> 56U;
}

// Appends the places of a block's bits. It writes them eight at a time, and so some junk after
// them, because the end of a loop over single bits cannot be predicted.
[[gnu::always_inline]] inline Place* list_marks(std::uint64_t marks, Place block, Place* places) {
  Place* const end = places + std::popcount(marks);
  for (; places < end; places += 8) {
    for (int i = 0; i < 8; ++i, marks &= marks - 1) places[i] = block + std::countr_zero(marks);
  }
  return end;
}

// These two take whole blocks, of which the first is at `start`, and return the end of the places.

Place* find_portably(std::string_view blocks, Place start, ByteSearch::Wanted wanted,
                     Place* places) {
  for (std::size_t block = 0; block < blocks.size(); block += kBlock) {
    std::uint64_t marks = 0;
    for (std::size_t offset = 0; offset < kBlock; offset += sizeof(std::uint64_t)) {
      std::uint64_t word = 0;
      std::memcpy(&word, blocks.data() + block + offset, sizeof word);
      marks |= mark_word(word, wanted) << offset;
    }
    places = list_marks(marks, start + block, places);
  }
  return places;
}

#ifdef __x86_64__
WEIR_FOR_AVX2 Place* find_with_avx2(std::string_view blocks, Place start, ByteSearch::Wanted wanted,
                                    Place* places) {
  for (std::size_t block = 0; block < blocks.size(); block += kBlock) {
    std::uint64_t marks = 0;
    for (std::size_t offset = 0; offset < kBlock; offset += sizeof(__m256i)) {
      const __m256i bytes =
          _mm256_loadu_si256(reinterpret_cast<const __m256i*>(blocks.data() + block + offset));
      __m256i found = _mm256_setzero_si256();
      for (const char byte : wanted)
        found = _mm256_or_si256(found, _mm256_cmpeq_epi8(bytes, _mm256_set1_epi8(byte)));
      marks |= std::uint64_t{static_cast<std::uint32_t>(_mm256_movemask_epi8(found))} << offset;
    }
    places = list_marks(marks, start + block, places);
  }
  return places;
}
#else
constexpr auto find_with_avx2 = find_portably;
#endif

}  // namespace

ByteSearch::ByteSearch(std::string_view text, Wanted wanted, Method method)
    : text_(text), wanted_(wanted), uses_avx2_(method == Method::kFastest && has_avx2()) {}

bool ByteSearch::find_more() {
  const auto find = uses_avx2_ ? find_with_avx2 : find_portably;
  Place* end = places_.data();
  while (end == places_.data() && searched_ < text_.size()) {
    const std::string_view part = text_.substr(searched_, kStretch);
    const std::size_t whole = part.size() / kBlock * kBlock;
    end = find(part.substr(0, whole), searched_, wanted_, end);
    if (whole < part.size()) {
      std::array<char, kBlock> padded{};
      part.copy(padded.data(), kBlock, whole);
      end = find({padded.data(), kBlock}, searched_ + whole, wanted_, end);
      while (end > places_.data() && end[-1] >= text_.size()) --end;
    }
    searched_ += part.size();
  }
  taken_ = 0;
  found_ = end - places_.data();
  return found_ > 0;
}

}  // namespace weir::engine
