// The aliases in the stock form of MATCH_RECOGNIZE (match_recognize.cpp) by which
// ddl/pattern_syntax.h finds what is left for it to do.
#pragma once

#include <string_view>

namespace weir::syntax {

constexpr std::string_view kPatternInput = "weir$input";
constexpr std::string_view kPatternMatch = "weir$match";
constexpr std::string_view kPatternRow = "weir$row";

}  // namespace weir::syntax
