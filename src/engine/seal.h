// A checksum after stored bytes. A reader can check their lengths, but not the values within, such
// as a jsonb, whose bytes the server's functions trust. A batch has a checksum of its own.
#pragma once

#include <string>
#include <string_view>

#include "engine/arena.h"
#include "engine/batch.h"

namespace weir::engine {

// Appends the low half of the bytes' 64-bit XXH3.
void seal(std::string& bytes);

// The same as a variable-length value. Throws std::length_error if it would not fit in one.
Word sealed_value(std::string_view bytes, Arena& arena);

// The bytes without their checksum. Throws CorruptData if that is wrong.
std::string_view unsealed(std::string_view stored);

}  // namespace weir::engine
