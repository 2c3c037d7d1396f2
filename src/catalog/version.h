// The library works with one version of the extension's SQL objects, its own. A database that has
// another keeps all its data, and waits for ALTER EXTENSION UPDATE.
#pragma once

#include "pg/server.h"

namespace weir::catalog {

inline constexpr const char* kExtension = "pg_weir";
inline constexpr const char* kLibraryVersion = "0.1";  // the default_version of pg_weir.control

// This database's version if it is not the library's. Null also without the extension, and while
// its scripts or pg_upgrade are at work. Only an update has to look `afresh`.
const char* other_version(bool afresh = false);

// Reports that there is one, as an ERROR or a WARNING. Returns whether all is well.
bool check_version(int level = ERROR);

}  // namespace weir::catalog
