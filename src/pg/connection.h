// The session's connection to its client, if it has one. All of it raises.
#pragma once

namespace weir::pg {

// Sends what the server has buffered, which it would otherwise do when the statement ends.
void flush_to_client();

// Ends the session if the client has gone, which the server notices only when it next sends.
void check_client_is_there();

}  // namespace weir::pg
