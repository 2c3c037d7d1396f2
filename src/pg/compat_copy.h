// As compat.h, for the server's state of a COPY FROM.
#pragma once

#include "pg/server.h"

extern "C" {
#include "commands/copyfrom_internal.h"
#include "utils/datetime.h"
}

namespace weir::pg {

// Whether it has an option under which a field is not simply a value, or a line not simply a row.
inline bool has_unusual_options(const CopyFromStateData& copy) {
  bool is_unusual = copy.whereClause != nullptr || copy.opts.convert_selectively;
#if PG_VERSION_NUM >= 160000
  is_unusual = is_unusual || copy.opts.default_print != nullptr;
#endif
#if PG_VERSION_NUM >= 170000
  is_unusual = is_unusual || copy.opts.on_error != COPY_ON_ERROR_STOP;
#endif
  return is_unusual;
}

// The default of the column that copy.defmap[index] names.
inline ExprState* copy_default(const CopyFromStateData& copy, int index) {
#if PG_VERSION_NUM >= 160000
  return copy.defexprs[copy.defmap[index]];
#else
  return copy.defexprs[index];
#endif
}

// `name` is in lower case.
inline bool abbreviates_utc(const char* name) {
  int offset = 0;
  pg_tz* zone = nullptr;
#if PG_VERSION_NUM >= 160000
  int kind = 0;
  DateTimeErrorExtra extra;
  if (DecodeTimezoneAbbrev(0, name, &kind, &offset, &zone, &extra) != 0) return false;
#else
  const int kind = DecodeTimezoneAbbrev(0, pstrdup(name), &offset, &zone);
#endif
  return kind == TZ && offset == 0;
}

}  // namespace weir::pg
