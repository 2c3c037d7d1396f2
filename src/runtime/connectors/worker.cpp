// A worker for connectors. It claims its share of the database's streams, gives each a turn when it
// is due, and sleeps on their sockets and its latch.

#include <poll.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <map>
#include <utility>

#include "catalog/schema.h"
#include "catalog/stream_connection.h"
#include "catalog/version.h"
#include "pg/compat_servers.h"
#include "pg/transaction.h"
#include "runtime/connectors/courier.h"
#include "runtime/workers/crew.h"
#include "stream/backlog.h"
#include "stream/posts.h"

extern "C" {
#include "pgstat.h"
#include "storage/ipc.h"
#include "storage/proc.h"
#include "utils/guc.h"
#include "utils/wait_event.h"
}

namespace weir::runtime {
namespace {

using connector::Clock;

constexpr auto kSurveyRetry = std::chrono::milliseconds(100);

// Raises.
List* connected_streams() {
  if (!OidIsValid(catalog::internal_schema()) || catalog::other_version() != nullptr) return NIL;
  const List* streams = catalog::all_streams();
  if (!catalog::is_ready_by_now()) return NIL;
  List* connected = NIL;
  for (int i = 0; i < list_length(streams); ++i) {
    const Oid stream = list_nth_oid(streams, i);
    if (catalog::is_connected(stream)) connected = lappend_oid(connected, stream);
  }
  return connected;
}

// Raises.
void sleep_on(std::span<const pollfd> sockets, Clock::time_point until) {
  long timeout =
      std::clamp<long>(std::chrono::ceil<std::chrono::milliseconds>(
                           std::min<Clock::duration>(until - Clock::now(), std::chrono::hours(1)))
                           .count(),
                       0, INT_MAX);
  if (const long again = pgstat_report_stat(false); again > 0) timeout = std::min(timeout, again);
  pgstat_report_activity(STATE_IDLE, nullptr);
  WaitEventSet* set = pg::create_wait_set(static_cast<int>(sockets.size()) + 2);
  AddWaitEventToSet(set, WL_LATCH_SET, PGINVALID_SOCKET, MyLatch, nullptr);
  AddWaitEventToSet(set, WL_EXIT_ON_PM_DEATH, PGINVALID_SOCKET, nullptr, nullptr);
  for (const pollfd& socket : sockets) {
    AddWaitEventToSet(set,
                      ((socket.events & POLLIN) != 0 ? WL_SOCKET_READABLE : 0) |
                          ((socket.events & POLLOUT) != 0 ? WL_SOCKET_WRITEABLE : 0),
                      socket.fd, nullptr, nullptr);
  }
  WaitEvent event;
  WaitEventSetWait(set, timeout, &event, 1, PG_WAIT_EXTENSION);
  FreeWaitEventSet(set);
  ResetLatch(MyLatch);
}

class ConnectorWorker {
 public:
  explicit ConnectorWorker(stream::Post& post) : post_(post) {}

  void run() {
    while (!post_.is_dismissed) {
      handle_signals();
      if (post_.has_news.exchange(false) || survey_at_ <= Clock::now()) survey();
      // A wait for a lock may have taken the latch that came with the news.
      if (!give_turns() || post_.has_news) continue;
      Clock::time_point until = survey_at_;
      for (const auto& [stream, courier] : couriers_) until = std::min(until, courier.wait().until);
      pg::call([&] { sleep_on(sockets_, until); });
    }
    couriers_.clear();
  }

 private:
  // DDL can pull a stream from under it, and it is then simply done again.
  void survey() {
    std::vector<Oid> streams;
    const auto error = pg::try_transaction([&] {
      const List* list = pg::call(connected_streams);
      for (int i = 0; i < list_length(list); ++i) streams.push_back(list_nth_oid(list, i));
    });
    survey_at_ = error ? Clock::now() + kSurveyRetry : Clock::time_point::max();
    if (error) return;

    const auto crew = std::max<std::size_t>(
        1, std::ranges::count_if(stream::posts(), [](const stream::Post& post) {
          return post.database == MyDatabaseId && !post.is_dismissed;
        }));
    const std::size_t share = std::min((streams.size() + crew - 1) / crew, post_.claims.size());
    std::erase_if(couriers_, [&](const auto& courier) {
      return std::ranges::count(streams, courier.first) == 0;
    });
    const bool has_surplus = couriers_.size() > share;
    while (couriers_.size() > share) couriers_.erase(std::prev(couriers_.end()));
    for (auto& [stream, courier] : couriers_) courier.look_again();
    for (const Oid stream : claim(streams, share)) couriers_.try_emplace(stream, stream, post_);
    if (has_surplus) stream::tell_posts(MyDatabaseId);
  }

  // Keeps the claims of the couriers that are left, and adds free streams up to the share.
  std::span<const Oid> claim(std::span<const Oid> streams, std::size_t share) {
    auto* end = post_.claims.begin();
    pg::call([&] {
      LWLockAcquire(stream::signals().lock, LW_EXCLUSIVE);
      post_.claims = {};
      for (const auto& [stream, courier] : couriers_) *end++ = stream;
      for (const Oid stream : streams) {
        if (end < post_.claims.begin() + share && stream::post_of(stream) == nullptr)
          *end++ = stream;
      }
      LWLockRelease(stream::signals().lock);
    });
    return {post_.claims.begin(), end};
  }

  // Returns whether no courier was due, and then leaves their sockets in sockets_.
  bool give_turns() {
    sockets_.clear();
    std::vector<std::size_t> ends;
    for (const auto& [stream, courier] : couriers_) {
      for (const connector::Wait::Socket& socket : courier.wait().sockets) {
        const int events = (socket.to_read ? POLLIN : 0) | (socket.to_write ? POLLOUT : 0);
        if (events != 0 && socket.descriptor >= 0)
          sockets_.push_back({socket.descriptor, static_cast<short>(events), 0});
      }
      ends.push_back(sockets_.size());
    }
    if (!sockets_.empty()) poll(sockets_.data(), sockets_.size(), 0);
    bool was_idle = true;
    auto socket = sockets_.begin();
    for (auto end = ends.begin(); auto& [stream, courier] : couriers_) {
      const auto first = std::exchange(socket, sockets_.begin() + static_cast<long>(*end++));
      if (!courier.is_due() &&
          std::all_of(first, socket, [](pollfd each) { return each.revents == 0; }))
        continue;
      if (std::exchange(was_idle, false))
        pg::call([] { pgstat_report_activity(STATE_RUNNING, "running connectors"); });
      courier.take_turn();
    }
    if (!was_idle) pg::call([] { pgstat_report_stat(false); });
    return was_idle;
  }

  stream::Post& post_;
  std::map<Oid, Courier> couriers_;
  std::vector<pollfd> sockets_;
  Clock::time_point survey_at_;
};

// The server does not count the connectors' files and sockets, and if they left it none for the WAL
// it would panic. The usual soft limit is 1,024.
void allow_all_descriptors() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

void leave_post(int /*code*/, Datum argument) {
  stream::Post& post = stream::posts()[DatumGetInt64(argument)];
  LWLockReleaseAll();
  LWLockAcquire(stream::signals().lock, LW_EXCLUSIVE);
  post.claims = {};
  post.outlets = 0;
  post.process = nullptr;
  LWLockRelease(stream::signals().lock);
  stream::wake_launcher();
}

// Raises.
bool take_post(stream::Post& post) {
  const stream::Database* database = stream::find_database(post.database);
  LWLockAcquire(stream::signals().lock, LW_EXCLUSIVE);
  const bool is_free = OidIsValid(post.database) && post.process == nullptr &&
                       database != nullptr && database->id == post.database && database->holds == 0;
  if (is_free) post.process = MyProc;
  LWLockRelease(stream::signals().lock);
  return is_free;
}

}  // namespace

extern "C" PGDLLEXPORT void weir_connector_main(Datum argument) {
  stream::Post& post = stream::posts()[DatumGetInt64(argument)];
  if (!take_post(post)) return;
  // This runs after the transaction has been ended, so that the next claimant finds all of it.
  before_shmem_exit(leave_post, argument);
  // exit() would run the libraries' destructors under their threads, and a crash there would
  // restart the server. All of the server's own cleaning up comes before this.
  on_proc_exit([](int code, Datum) { _exit(code); }, 0);
  allow_all_descriptors();
  connect_worker(post.database);
  // A peer may forget what it has been told is taken.
  SetConfigOption("synchronous_commit", "on", PGC_SUSET, PGC_S_OVERRIDE);
  // One stream's backlog must not stop the others.
  SetConfigOption("weir.backlog_timeout", "0", PGC_SUSET, PGC_S_OVERRIDE);
  watch_definitions();
  pg::entry([&] { ConnectorWorker(post).run(); });
}

}  // namespace weir::runtime
