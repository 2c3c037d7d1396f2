// The last operator of a query.
#pragma once

#include "runtime/operator.h"

namespace weir::runtime {

// Without a grouping: each row is added to the result.
std::unique_ptr<Sink> make_append_sink(Context& context);

// With one: each row changes its group in each grouping set.
std::unique_ptr<Sink> make_group_sink(Context& context);

}  // namespace weir::runtime
