// The SQL constructs that are a comparison with rules of their own for nulls.
#pragma once

#include <string>
#include <vector>

#include "engine/kernels/function.h"

namespace weir::engine {

// These two take two arguments, and call `equal` only where neither is null.
FunctionPtr make_is_distinct(FunctionPtr equal);
FunctionPtr make_null_if(FunctionPtr equal);

// GREATEST if `beats` is >, and LEAST if it is <. Nulls are passed over, and of equal values (0 and
// -0, or 1.0 and 1.00) the first is kept.
FunctionPtr make_extreme(FunctionPtr beats);

// IN, or NOT IN, with a list of constants that is not empty.
template <typename Item>
struct InList {
  std::vector<Item> items;  // those that are not null
  bool has_null = false;
  bool negated = false;
};

// For types whose values are equal when their words are, or their payloads.
FunctionPtr make_in_list(InList<Word> list);
FunctionPtr make_in_list(InList<std::string> list);

}  // namespace weir::engine
