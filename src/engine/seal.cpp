#include "engine/seal.h"

#include <cstdint>
#include <cstring>
#include <stdexcept>

#include "engine/bytes.h"
#include "engine/hashing.h"
#include "engine/value_bytes.h"

namespace weir::engine {
namespace {

using Checksum = std::uint32_t;

Checksum checksum_of(std::string_view bytes) { return static_cast<Checksum>(hash_bytes(bytes)); }

}  // namespace

void seal(std::string& bytes) { ByteWriter(bytes).fixed(checksum_of(bytes)); }

Word sealed_value(std::string_view bytes, Arena& arena) {
  const std::size_t size = bytes.size() + sizeof(Checksum);
  if (size > kMaxPayloadBytes) throw std::length_error("a stored value exceeds 1 GB");
  char* place = arena.allocate<char>(kVarlenaHeaderBytes + size);
  const auto header = static_cast<std::uint32_t>((kVarlenaHeaderBytes + size) << 2U);
  const Checksum checksum = checksum_of(bytes);
  std::memcpy(place, &header, sizeof header);
  bytes.copy(place + sizeof header, bytes.size());
  std::memcpy(place + sizeof header + bytes.size(), &checksum, sizeof checksum);
  return to_word(place);
}

std::string_view unsealed(std::string_view stored) {
  if (stored.size() < sizeof(Checksum)) throw CorruptData("the data ends early");
  ByteReader in(stored);
  const std::string_view bytes = in.raw(stored.size() - sizeof(Checksum));
  if (in.fixed<Checksum>() != checksum_of(bytes)) throw CorruptData("a checksum is wrong");
  return bytes;
}

}  // namespace weir::engine
