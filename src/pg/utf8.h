// Between the database's encoding and UTF-8. All of it raises. A result is the argument, or is in
// the current memory context.
#pragma once

#include <string_view>

#include "pg/server.h"

extern "C" {
#include "mb/pg_wchar.h"
}

namespace weir::pg {

inline std::string_view to_utf8(std::string_view text) {
  const char* converted = pg_server_to_any(text.data(), static_cast<int>(text.size()), PG_UTF8);
  return converted == text.data() ? text : converted;
}

inline const char* to_utf8(const char* text) { return to_utf8(std::string_view(text)).data(); }

// Checks the bytes, which need not end with a NUL.
inline char* from_utf8(std::string_view text) {
  auto* copy = static_cast<char*>(palloc(text.size() + 1));
  copy[text.copy(copy, text.size())] = '\0';
  return pg_any_to_server(copy, static_cast<int>(text.size()), PG_UTF8);
}

}  // namespace weir::pg
