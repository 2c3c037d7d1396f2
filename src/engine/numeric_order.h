// The order of the server's `numeric` values, read straight from their stored form.
#pragma once

#include <compare>
#include <cstdint>
#include <string_view>

#include "engine/no_postgres.h"

namespace weir::engine {

// Takes two payloads. -Infinity < numbers < Infinity < NaN, and 1.0 equals 1.00.
std::weak_ordering compare_numeric(std::string_view left, std::string_view right);

// Of two numbers, the lesser never has the greater. Those that differ in their first nine digits or
// so have different ones.
std::uint64_t rough_rank_of_numeric(std::string_view payload);

}  // namespace weir::engine
