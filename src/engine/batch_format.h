// The stored form of a batch. Numbers are little-endian, and varints are those of bytes.h.
//
//   batch      version (1 byte), checksum (4), rows (varint), columns (varint), each column,
//              directory, the size of a directory entry (1)
//   checksum   the low half of the 64-bit XXH3 of all that follows it
//   directory  for each column, where it ends, counted from the start of the first
//
//   column     nothing at all if every row is null; otherwise
//              tag (1), the width if the layout is kFixed (varint), a bitmap of the null rows if
//              the tag has kHasNulls, and then for the rows that are not null either
//                their values, or, if the tag has kHasDictionary,
//                the number of distinct values (varint), those values, and each row's code
//                (integers)
//   values     kWord: integers; kFixed: the bytes; kVarlena: the lengths (integers), the payloads
//
//   integers   Their number is known from what came before. A single one is a signed varint.
//              Others start with a byte that has a width in bits and perhaps kDeltas, and go on
//                without kDeltas: the least (signed varint), and each one's excess over it;
//                with kDeltas: the first (signed varint), the least step from one to the next
//                (signed varint), and each step's excess over that.
//              Excesses are packed at the width, low bits first. Arithmetic wraps around.
//
// So a constant, or a constant stride, has width 0 and costs nothing per row, and width 64 is the
// plain form. The writer takes the smallest of the forms for each column.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "engine/hashing.h"

namespace weir::engine::batch_format {

inline constexpr std::uint8_t kVersion = 1;

using Checksum = std::uint32_t;
inline constexpr std::size_t kChecksumOffset = sizeof kVersion;
inline constexpr std::size_t kChecksumEnd = kChecksumOffset + sizeof(Checksum);

// What belongs at kChecksumOffset in a batch of at least kChecksumEnd bytes.
inline Checksum checksum(std::string_view batch) {
  return static_cast<Checksum>(hash_bytes(batch.substr(kChecksumEnd)));
}

// A column's tag is its Layout::Kind and these flags.
inline constexpr unsigned kHasNulls = 0x04;
inline constexpr unsigned kHasDictionary = 0x08;

inline constexpr unsigned kDeltas = 0x80;

}  // namespace weir::engine::batch_format
