// What follows, for a stream, from a change to one of its columns.
#pragma once

#include "pg/server.h"

namespace weir::ddl {

// After the column has been renamed in `relation`, and in its partitions and children.
void rename_stream_column(Oid relation, const char* from, const char* to);

// Just before the server drops it.
void drop_stream_column(Oid stream, AttrNumber number);

}  // namespace weir::ddl
