// Places at which a test can make a process fail. A database has one armed at most, for one time.
//
// The extension declares no way to arm one. A superuser who wants to must first run
//
//   CREATE FUNCTION fail_at(point text, action text, passes int) RETURNS void
//     LANGUAGE c STRICT AS 'pg_weir', 'weir_fail_at';
//
// The point is passed that many times, and then its action is `error` (that of a full disk), `exit`
// (FATAL), `crash` (SIGKILL) or `stall` (until another action is armed). The log says when. The
// point `none` disarms.
#pragma once

namespace weir::stream {

enum class FailPoint {
  kNone,
  kWriterStored,        // a committing writer has its number, and has stored its events
  kTickBegun,           // a tick has its snapshot
  kStreamsListed,       // it has listed the streams, but not asked whether a restore is over
  kTickPlaced,          // it is about to commit
  kStepLocked,          // a query has joined a step
  kStepFed,             // it has processed a batch
  kStepFlushed,         // it has written its state and its result, but not its position
  kStepStored,          // the step is about to commit
  kStepCommitted,       // and has done so
  kRetentionDone,       // a stream's upkeep is about to commit
  kConnectorCarried,    // a connector's turn, which has moved its position, is about to commit
  kConnectorCommitted,  // and has done so, but the peer has not been told
};

// Costs one load unless the point is armed. Throws.
void pass(FailPoint point);

}  // namespace weir::stream
