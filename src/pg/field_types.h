// SQL types and the session's settings, as the parser of COPY's fields takes them.
#pragma once

#include "engine/copy/field_parser.h"
#include "pg/server.h"

namespace weir::pg {

// A domain is kOther, so that the server checks it.
engine::FieldType field_type(Oid type, int32 typmod);

// The two parts of an engine::FieldZone. The second raises.
std::optional<int> session_offset_on(int32 day);
bool z_is_utc();

}  // namespace weir::pg
