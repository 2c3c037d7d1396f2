// How a client's session reads a stream: a little at a time, from any event, and keeping no lock.
#pragma once

#include <functional>

#include "stream/event_batch.h"

namespace weir::stream {

// Refuses a standby and the worker. `what` is the function or the statement. Raises.
void check_may_follow(const char* what);

// A client gets whole rows, so it must be allowed every column of every row. Raises.
void check_may_read_all(Oid relation);

// The number of the stream's next event, once all that is committed by now has its place. Raises.
int64 next_event_of(Oid stream);

// The same wait, unless the events before `end` have their places already. Raises.
void settle_up_to(Oid stream, int64 end);

// Gets rows `first` to before `end` of a batch, and returns whether to go on. It may throw.
using VisitEvents = std::function<bool(EventBatch& batch, engine::Row first, engine::Row end)>;

// Visits up to `limit` of the placed events from `next` on, at a cost that depends on them and
// not on the size of their transactions. Returns false if event `next` is no longer retained.
// The caller has locked the stream. Throws.
bool read_events(Oid stream, int64 next, int64 limit, const VisitEvents& visit);

}  // namespace weir::stream
