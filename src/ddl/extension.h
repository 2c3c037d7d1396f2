// Commands on the extension itself, and on the objects that its script creates.
#pragma once

#include "ddl/command.h"

namespace weir::ddl {

// ALTER EXTENSION UPDATE. Returns false, having done nothing, if it is of another extension.
bool update_extension(const Command& command);

// Refuses to rename what the library finds by its name.
void check_name_is_not_fixed(const RenameStmt* statement);

}  // namespace weir::ddl
