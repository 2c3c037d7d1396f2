#include "pg/connection.h"

#include "pg/server.h"

// With these, libpq.h needs the headers of Kerberos and OpenSSL, for fields of a struct that this
// file does not touch.
#undef ENABLE_GSS
#undef USE_OPENSSL

extern "C" {
#include "libpq/libpq.h"
#include "tcop/tcopprot.h"
}

namespace weir::pg {

void flush_to_client() {
  if (whereToSendOutput == DestRemote) pq_flush();
}

void check_client_is_there() {
  if (whereToSendOutput != DestRemote || !WaitEventSetCanReportClosed() || pq_check_connection())
    return;
  ClientConnectionLost = 1;
  InterruptPending = 1;
  CHECK_FOR_INTERRUPTS();
}

}  // namespace weir::pg
