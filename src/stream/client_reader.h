// How a client's session reads a stream: a little at a time, from any event, and keeping no lock.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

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

// What is committed after some moment: the events from `next_event` on, but for those of a few
// transactions that were committed by then and had no place yet.
struct Cut {
  int64 next_event = 0;
  std::vector<int64> earlier_commits;  // their numbers, in order
};

// As of now, however far behind the worker is. Throws.
Cut cut_of(Oid stream);

// Gets rows `first` to before `end` of a batch, and returns whether to go on. It may throw.
using VisitEvents = std::function<bool(EventBatch& batch, engine::Row first, engine::Row end)>;

// Visits up to `limit` of the placed events from `next` on, at a cost that depends on them and
// not on the size of their transactions. Those of the commits in `left_out`, which is sorted, count
// but are not visited. Returns where it stopped, which is at the end of a batch or at the limit, or
// nothing if event `next` is no longer retained. The caller has locked the stream. Throws.
std::optional<int64> read_events(Oid stream, int64 next, int64 limit, const VisitEvents& visit,
                                 std::span<const int64> left_out = {});

}  // namespace weir::stream
