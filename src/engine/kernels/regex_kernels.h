// The regular expressions that need no going back, such as '[?&]id=([^&]*)' and '^/shop/\d+$'.
//
// A pattern is a sequence of characters, dots, brackets, \d and \w, with one pair of parentheses at
// most, and perhaps ^ and $ at its ends. Each may have a * or a +, if it cannot match a character
// that could follow it. So there is at most one longest match from any place, and it is found in
// one pass. Patterns and texts must be ASCII, for which neither encoding nor locale matters.
#pragma once

#include <string_view>

#include "engine/kernels/unary_kernel.h"

namespace weir::engine {

// ~ and !~
UnaryKernel regex_test_kernel(std::string_view pattern, bool negated);

// substring(text FROM pattern)
UnaryKernel regex_substring_kernel(std::string_view pattern);

}  // namespace weir::engine
