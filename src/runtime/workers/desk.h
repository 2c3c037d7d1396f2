// The shared memory of a worker and one assistant (split.h): a few trays, in each of which the
// worker puts a job, and the assistant then its reply. Neither ever waits for the other here.
#pragma once

#include <atomic>
#include <optional>
#include <vector>

#include "engine/parcel.h"
#include "runtime/workers/errands.h"

extern "C" {
#include "storage/dsm.h"
#include "storage/proc.h"
}

namespace weir::runtime {

// One batch of events, with all that is needed to see it as its step does.
struct Job {
  struct Query {
    Oid view = InvalidOid;
    Oid stream = InvalidOid;
    uint64 fingerprint = 0;  // of its errands

    bool operator==(const Query&) const = default;
  };

  uint64 step = 0;
  TimestampTz began_at = 0;
  std::string snapshot;
  std::vector<Query> queries;  // all that are split in the step

  Oid stream = InvalidOid;
  std::vector<std::string_view> stored;
};

class Desk {
 public:
  static constexpr int kTrays = 4;

  // Each is there for as long as the object, whatever becomes of the transaction. The second gives
  // null if the worker has let go of it.
  static std::unique_ptr<Desk> create();
  static std::unique_ptr<Desk> attach(dsm_handle handle);

  explicit Desk(dsm_segment* segment);
  Desk(const Desk&) = delete;
  Desk& operator=(const Desk&) = delete;
  ~Desk();

  [[nodiscard]] dsm_handle handle() const { return dsm_segment_handle(segment_); }
  [[nodiscard]] PGPROC* worker() const;

  // The worker's step, or 0 between two. A signal handler may read it.
  [[nodiscard]] std::atomic<uint64>& step() const;

  // For the worker. Whoever has been given a tray must clear it, in whatever state it is.
  enum State : uint8 { kFree, kOffered, kTaken, kDone, kAbandoned };
  std::optional<int> offer(const Job& job);
  [[nodiscard]] State state(int tray) const;
  [[nodiscard]] const Reply& reply(int tray) const;
  void clear(int tray);

  // How many jobs the assistant has before it, or has in hand; and whether another could be
  // offered.
  [[nodiscard]] int load() const;
  [[nodiscard]] bool has_room() const;

  // For the assistant: the job that was offered first. Its events are good until the parcel is
  // written to, and the reply's contents must be in that.
  struct Taken {
    int tray = 0;
    Job job;
  };
  std::optional<Taken> take();
  [[nodiscard]] engine::Parcel parcel(int tray) const;
  void finish(int tray, const Reply& reply);

 private:
  struct Shared;

  [[nodiscard]] int count(State state) const;

  dsm_segment* segment_;
  Shared& shared_;
  uint64 offers_ = 0;
};

}  // namespace weir::runtime
