// A value of any layout as a bare string of bytes, and back.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string_view>

#include "engine/arena.h"
#include "engine/batch.h"

namespace weir::engine {

// A four-byte header has 30 bits for a length that counts the header too.
inline constexpr std::size_t kVarlenaHeaderBytes = 4;
inline constexpr std::size_t kMaxPayloadBytes = (std::size_t{1} << 30U) - 1 - kVarlenaHeaderBytes;

// For Layout::Kind::kWord the result points at `value` itself.
inline std::string_view value_bytes(Layout layout, const Word& value) {
  if (layout.kind == Layout::Kind::kVarlena) return payload(value);
  if (layout.kind == Layout::Kind::kFixed) return {to_pointer(value), layout.width};
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

// As ==, but without a call for the short strings that most keys are.
inline bool same_bytes(std::string_view left, std::string_view right) {
  const std::size_t size = left.size();
  if (size != right.size()) return false;
  if (size < 4 || size > 16) return left == right;
  const auto difference = [&](std::size_t offset) {
    std::uint32_t ours = 0;
    std::uint32_t theirs = 0;
    std::memcpy(&ours, left.data() + offset, sizeof ours);
    std::memcpy(&theirs, right.data() + offset, sizeof theirs);
    return ours ^ theirs;
  };
  // Four loads, which overlap as needed, cover any size from 4 to 16.
  const std::size_t step = size / 8 * 4;
  return (difference(0) | difference(step) | difference(size - 4 - step) | difference(size - 4)) ==
         0;
}

// Lays out a variable-length value at `place`, which has room for the header and the bytes.
inline Word write_varlena(char* place, std::string_view bytes) {
  const auto header = static_cast<std::uint32_t>((bytes.size() + kVarlenaHeaderBytes) << 2U);
  std::memcpy(place, &header, sizeof header);
  bytes.copy(place + sizeof header, bytes.size());
  return to_word(place);
}

// The value whose value_bytes() these are. One that is passed by reference is put in the arena.
inline Word value_from_bytes(Layout layout, std::string_view bytes, Arena& arena) {
  if (layout.kind == Layout::Kind::kVarlena) {
    return write_varlena(arena.allocate<char>(kVarlenaHeaderBytes + bytes.size()), bytes);
  }
  if (layout.kind == Layout::Kind::kFixed) {
    char* place = arena.allocate<char>(bytes.size());
    bytes.copy(place, bytes.size());
    return to_word(place);
  }
  Word value = 0;
  std::memcpy(&value, bytes.data(), sizeof value);
  return value;
}

}  // namespace weir::engine
