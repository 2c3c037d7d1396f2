// Removes a stream's old events, in two steps. Moving the tail takes them from view at once. A
// segment that lies wholly before the tail is then truncated, so vacuum has nothing to do.
#pragma once

#include <optional>

#include "pg/timer.h"
#include "stream/clients.h"
#include "stream/sequencer.h"

namespace weir::stream {

// The worker's memory of one stream's retention. Raises.
class Retention {
 public:
  // Does what is due, in the caller's transaction and without waiting for a lock. Returns when to
  // come back if no events arrive and no query reads on.
  std::optional<TimestampTz> maintain(const StreamLog& log);

 private:
  // A tail that is committed. A dump that began earlier may not have locked the segments yet, and
  // would find them empty, so they are kept until older snapshots are gone, or for a minute.
  struct Settling {
    int64 tail = 0;
    TransactionId horizon = InvalidTransactionId;
    TimestampTz since = 0;
  };

  void expire(const StreamLog& log, const catalog::StreamOptions& options, catalog::Tail& tail);
  void reclaim(const StreamLog& log, catalog::Tail& tail);
  void keep_for(Oid stream, const Client& client, bool quietly);
  void warn(Oid stream, const char* reader, const char* hint);

  std::optional<Settling> settling_;
  int64 settled_tail_ = 0;
  int64 kept_from_ = -1;  // the event at which a client holds the tail, and since when
  TimestampTz kept_since_ = 0;
  TimestampTz warned_at_ = 0;
  TimestampTz now_ = 0;
  pg::Timer timer_;
};

// Whether a stream has any, counting those of this transaction. Raises.
bool has_retained_events(Oid stream);

// TRUNCATE: removes the committed events that every query and client has read. Raises.
void truncate_stream(Oid stream);

}  // namespace weir::stream
