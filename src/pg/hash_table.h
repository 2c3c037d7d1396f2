// The server's hash tables, for code that raises.
#pragma once

#include "pg/server.h"

extern "C" {
#include "utils/hsearch.h"
}

namespace weir::pg {

// An entry begins with its key, which is compared by its bytes. The table goes with its context.
inline HTAB* make_hash_table(Size key_size, Size entry_size, MemoryContext memory) {
  HASHCTL shape{};
  shape.keysize = key_size;
  shape.entrysize = entry_size;
  shape.hcxt = memory;
  return hash_create("pg_weir", 64, &shape, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
}

}  // namespace weir::pg
