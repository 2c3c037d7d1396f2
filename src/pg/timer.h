// The earliest of the times by which something is to be done again. It may be past.
#pragma once

#include <algorithm>
#include <optional>

#include "pg/server.h"

extern "C" {
#include "datatype/timestamp.h"
}

namespace weir::pg {

struct Timer {
  std::optional<TimestampTz> due;

  void set_by(TimestampTz time) { due = std::min(due.value_or(time), time); }
};

}  // namespace weir::pg
