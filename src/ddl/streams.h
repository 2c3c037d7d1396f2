// What follows, for a stream, from a change to one of its columns.
#pragma once

#include "pg/server.h"

namespace weir::ddl {

// Just before the server drops the column.
void drop_stream_column(Oid stream, AttrNumber number);

// Called when the server has changed a relation, before that is visible. They refuse what would
// give stored events another meaning, by whatever statement or name the change has come to a
// stream.
void check_altered_options(Oid relation);
void check_altered_column(Oid relation, AttrNumber column);

}  // namespace weir::ddl
