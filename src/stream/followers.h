// The shared memory of sessions that follow a stream as it grows: how they are woken, and how those
// without a stored position keep retention from overtaking them.
#pragma once

#include "pg/memory.h"

extern "C" {
#include "datatype/timestamp.h"
}

namespace weir::stream {

// Called while the library is preloaded.
void request_followers();

// The worker calls the first once it has committed a tick that moved the stream's head. A follower
// notes arrivals() before it looks at the head, and then waits for a change. The wait also ends at
// the deadline, and after a second, so that the caller notices DDL or a worker that died. All
// raise.
void announce_arrivals(Oid stream);
uint64 arrivals(Oid stream);
void await_arrivals(Oid stream, uint64 seen, TimestampTz deadline);

// Keeps the events from a position on, for as long as the object lives.
class Hold {
 public:
  // Until the first move_to(), it keeps all that are retained. Throws.
  explicit Hold(Oid stream);
  Hold(const Hold&) = delete;
  Hold& operator=(const Hold&) = delete;
  ~Hold();

  void move_to(int64 next_event) const;

 private:
  std::size_t slot_ = 0;
};

struct Holder {
  int pid = 0;
  int64 next_event = 0;
};

// `tail` stands in for the position of one that has none yet. Raises.
pg::Array<Holder> holders_of(Oid stream, int64 tail);

}  // namespace weir::stream
