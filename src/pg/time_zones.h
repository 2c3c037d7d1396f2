// The server's time zones in the engine's terms. Both throw, and so may what they return.
#pragma once

#include "engine/kernels/time_kernels.h"
#include "pg/server.h"

namespace weir::pg {

// For a timestamptz, whatever TimeZone is set to when it is asked. For a timestamp, UTC.
engine::ZoneSource zone_of_type(Oid type);

// Empty unless the name is "UTC" or a place. Any other may be an abbreviation, which comes first.
engine::ZoneSource zone_named(const std::string& name);

}  // namespace weir::pg
