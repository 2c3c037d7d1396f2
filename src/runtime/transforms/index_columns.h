// The columns of a table that its indexes and foreign keys rest on, and their bytes in a row.
// A set of columns is offset as by pull_varattnos(). All of these raise.
#pragma once

#include "pg/server.h"

extern "C" {
#include "nodes/execnodes.h"
}

namespace weir::runtime {

// Those that bear on other rows or can make an index fail.
Bitmapset* key_columns(const ResultRelInfo* target);

// Those that decide which row a new one conflicts with, under ON CONFLICT.
Bitmapset* arbiter_columns(const ResultRelInfo* target);

uint32 hash_columns(const Bitmapset* columns, TupleTableSlot* row);
bool differ(const Bitmapset* columns, TupleTableSlot* one, TupleTableSlot* other);

}  // namespace weir::runtime
