// Casts of a numeric. Each gives nothing for a value that is out of range or out of the ordinary.
#pragma once

#include "engine/kernels/kernel.h"
#include "engine/scaled_integer.h"

namespace weir::engine {

// To an integer type or a double.
std::optional<Word> cast_numeric(Word numeric, Scalar type);
std::optional<Word> cast_scaled(ScaledInteger number, Scalar type);

std::optional<Word> numeric_text(Word numeric, Arena& arena);

}  // namespace weir::engine
