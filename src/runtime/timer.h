// When a worker's next round is due if nothing is committed meanwhile. It may be past.
#pragma once

#include <algorithm>
#include <optional>

#include "pg/server.h"

extern "C" {
#include "datatype/timestamp.h"
}

namespace weir::runtime {

struct Timer {
  std::optional<TimestampTz> due;

  void set_by(TimestampTz time) { due = std::min(due.value_or(time), time); }
};

}  // namespace weir::runtime
