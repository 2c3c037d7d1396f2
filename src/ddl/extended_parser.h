// The server's raw parser, for a text that may hold our statements among stock ones.
#pragma once

#include "pg/server.h"

namespace weir::ddl {

// Returns a list of RawStmts with stock parse trees. Every location in them, and the position of
// any error, refers to `text`, so that is the source text to analyze and run them with. Raises.
List* parse_extended(const char* text);

// False as long as this process has parsed no MATCH_RECOGNIZE or PREFERRING.
bool has_parsed_clauses();

}  // namespace weir::ddl
