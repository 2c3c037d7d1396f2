// Windows in FROM. The server would take the stream's name in
//
//   FROM tumble(s, ts, '1 min') t
//
// for a column's. So before the query is analyzed, the call becomes
//
//   FROM (SELECT s.a, s.b, w.window_start, w.window_end
//         FROM s, LATERAL weir.tumble(s.ts, '1 min') w) t
//
// which is stock SQL, and is what is stored and dumped. plan/window_call.h reads it back.
#pragma once

#include "pg/server.h"

namespace weir::ddl {

// Changes a raw SELECT in place, changes() included. `text` is what its locations refer to.
void rewrite_windows(Node* select, const char* text);

}  // namespace weir::ddl
