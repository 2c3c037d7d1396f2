// Lets any client type our statements as they stand.
#pragma once

namespace weir::ddl {

// Defines the setting weir.native_syntax and, if it is on, takes over the parsing of what clients
// send. For _PG_init(); it does nothing unless the library is being preloaded. Raises.
void install_native_syntax();

}  // namespace weir::ddl
