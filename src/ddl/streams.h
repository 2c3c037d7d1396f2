// What follows, for a stream, from a change to one of its columns.
#pragma once

#include "pg/server.h"

namespace weir::ddl {

// Just before the server drops the column.
void drop_stream_column(Oid stream, AttrNumber number);

}  // namespace weir::ddl
