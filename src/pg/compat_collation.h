// The database's default collation, whose columns differ between versions. Raises.
#pragma once

#include "pg/server.h"

extern "C" {
#include "access/htup_details.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_database.h"
#include "utils/builtins.h"
#include "utils/syscache.h"
}

namespace weir::pg {

// Its locale, spelled so that the usual names for one order of text are equal: "C" or "en_US" for
// the C library's, and "ICU en-US".
inline const char* database_collation() {
#if PG_VERSION_NUM >= 170000
  constexpr AttrNumber kLocale = Anum_pg_database_datlocale;
#else
  constexpr AttrNumber kLocale = Anum_pg_database_daticulocale;
#endif
  HeapTuple row = SearchSysCache1(DATABASEOID, ObjectIdGetDatum(MyDatabaseId));
  const char provider = reinterpret_cast<Form_pg_database>(GETSTRUCT(row))->datlocprovider;
  bool is_null = false;
  char* name = TextDatumGetCString(SysCacheGetAttr(
      DATABASEOID, row, provider == COLLPROVIDER_LIBC ? Anum_pg_database_datcollate : kLocale,
      &is_null));
  ReleaseSysCache(row);
  if (provider == COLLPROVIDER_ICU) return psprintf("ICU %s", name);
  // The server's own provider has only the order of code points.
  if (provider != COLLPROVIDER_LIBC || strcmp(name, "POSIX") == 0) return "C";
  return psprintf("%.*s%s", static_cast<int>(strcspn(name, ".@")), name, name + strcspn(name, "@"));
}

}  // namespace weir::pg
