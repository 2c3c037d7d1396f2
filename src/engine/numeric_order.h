// The order of the server's `numeric` values, read straight from their stored form.
#pragma once

#include <compare>
#include <string_view>

#include "engine/no_postgres.h"

namespace weir::engine {

// Takes two payloads. -Infinity < numbers < Infinity < NaN, and 1.0 equals 1.00.
std::weak_ordering compare_numeric(std::string_view left, std::string_view right);

}  // namespace weir::engine
