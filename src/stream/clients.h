// What a stream keeps for its clients: subscriptions, and SELECT STREAM queries. Unlike a
// continuous query, a client may never come back, so it holds events only up to a bound. All of it
// raises.
#pragma once

#include "stream/log.h"

namespace weir::stream {

// weir.max_client_lag, in kilobytes; -1 for no bound.
extern int max_client_lag;

bool is_past_client_bound(int64 unread_bytes);

struct Client {
  int64 next_event = 0;
  const char* description = nullptr;
};

// Those that the tail has not passed, the slowest first.
pg::Array<Client> clients_of(Oid stream, const catalog::Tail& tail);

// The tail as it would be if it lay as near as it can before an event that is retained.
catalog::Tail tail_before(int64 event, const catalog::Segments& segments, catalog::Tail tail);

}  // namespace weir::stream
