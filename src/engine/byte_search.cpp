#include "engine/byte_search.h"

#include <algorithm>
#include <cstring>

#ifdef __x86_64__
#include <immintrin.h>
#endif

namespace weir::engine {
namespace {

constexpr std::size_t kBlock = ByteSearch::kBlock;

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

void mark_portably(const char* blocks, std::size_t count, ByteSearch::Wanted wanted,
                   std::uint64_t* marks) {
  for (std::size_t i = 0; i < count; ++i) {
    marks[i] = 0;
    for (std::size_t offset = 0; offset < kBlock; offset += sizeof(std::uint64_t)) {
      std::uint64_t word = 0;
      std::memcpy(&word, blocks + i * kBlock + offset, sizeof word);
      marks[i] |= mark_word(word, wanted) << offset;
    }
  }
}

#ifdef __x86_64__
[[gnu::target("avx2")]] void mark_with_avx2(const char* blocks, std::size_t count,
                                            ByteSearch::Wanted wanted, std::uint64_t* marks) {
  for (std::size_t i = 0; i < count; ++i) {
    marks[i] = 0;
    for (std::size_t offset = 0; offset < kBlock; offset += sizeof(__m256i)) {
      const __m256i bytes =
          _mm256_loadu_si256(reinterpret_cast<const __m256i*>(blocks + i * kBlock + offset));
      __m256i found = _mm256_setzero_si256();
      for (const char byte : wanted)
        found = _mm256_or_si256(found, _mm256_cmpeq_epi8(bytes, _mm256_set1_epi8(byte)));
      marks[i] |= std::uint64_t{static_cast<std::uint32_t>(_mm256_movemask_epi8(found))} << offset;
    }
  }
}
#endif

}  // namespace

ByteSearch::ByteSearch(std::string_view text, Wanted wanted, [[maybe_unused]] Method method)
    : text_(text), wanted_(wanted), mark_(mark_portably) {
#ifdef __x86_64__
  if (method == Method::kFastest && __builtin_cpu_supports("avx2")) mark_ = mark_with_avx2;
#endif
}

bool ByteSearch::mark_more() {
  if (marked_ == text_.size()) return false;
  const std::string_view part = text_.substr(marked_, marks_.size() * kBlock);
  const std::size_t whole = part.size() / kBlock;
  mark_(part.data(), whole, wanted_, marks_.data());
  if (const std::string_view rest = part.substr(whole * kBlock); !rest.empty()) {
    std::array<char, kBlock> padded{};
    std::ranges::copy(rest, padded.begin());
    mark_(padded.data(), 1, wanted_, &marks_[whole]);
    marks_[whole] &= (std::uint64_t{1} << rest.size()) - 1;
  }
  marked_ += part.size();
  return true;
}

}  // namespace weir::engine
