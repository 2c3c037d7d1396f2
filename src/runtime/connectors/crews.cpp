#include "runtime/connectors/crews.h"

#include <algorithm>
#include <csignal>
#include <utility>

#include "runtime/workers/crew.h"

extern "C" {
#include "storage/proc.h"
#include "utils/timestamp.h"
}

namespace weir::runtime {

int max_connector_workers = 2;

namespace {

// In microseconds. A worker that keeps failing must not keep the postmaster busy.
constexpr int64 kBetweenStarts = 100'000;
constexpr int64 kBetweenShortages = 5 * USECS_PER_MINUTE;

struct Allowance {
  const stream::Database* database = nullptr;
  int workers = 0;
};
using Allowances = std::array<Allowance, stream::kPosts>;

// Every database gets one before any gets a second, and none more than it has streams. Returns
// whether one has to go without.
bool share_workers(Allowances& allowances) {
  auto* end = allowances.begin();
  int spare = max_connector_workers;
  for (const stream::Database& database : stream::signals().databases) {
    if (!OidIsValid(database.id) || database.holds > 0 || stream::connector_demand(database) == 0)
      continue;
    if (spare-- == 0) return true;
    *end++ = {&database, 1};
  }
  for (int round = 1; round < max_connector_workers; ++round) {
    for (Allowance& each : std::span(allowances.begin(), end)) {
      if (spare == 0 || stream::connector_demand(*each.database) <= round) continue;
      ++each.workers;
      --spare;
    }
  }
  return false;
}

}  // namespace

std::optional<TimestampTz> ConnectorCrews::start_workers(TimestampTz now) {
  free_vacated_posts(now);
  Allowances allowances;
  List* with_news = NIL;
  for (const stream::Database& database : stream::signals().databases) {
    if (stream::take_demand_news(database)) with_news = lappend_oid(with_news, database.id);
  }
  if (share_workers(allowances)) warn("weir.max_connector_workers", now);

  for (stream::Post& post : stream::posts()) {
    if (!OidIsValid(post.database) || post.is_dismissed) continue;
    auto* allowance = std::ranges::find_if(allowances, [&](const Allowance& each) {
      return each.workers > 0 && each.database->id == post.database;
    });
    if (allowance != allowances.end()) {
      --allowance->workers;
    } else {
      post.is_dismissed = true;
      with_news = lappend_oid(with_news, post.database);
    }
  }
  std::optional<TimestampTz> again;
  for (Allowance& each : allowances) {
    for (; each.workers > 0 && now >= not_before_; --each.workers) {
      if (start_worker(each.database->id)) {
        with_news = lappend_oid(with_news, each.database->id);
      } else {
        not_before_ = now + kBetweenStarts;
        warn("max_worker_processes", now);
      }
    }
    if (now < not_before_ && each.database != nullptr) again = not_before_;
  }
  for (int i = 0; i < list_length(with_news); ++i) stream::tell_posts(list_nth_oid(with_news, i));
  list_free(with_news);
  return again;
}

// A post with no handle is of an earlier launcher's worker.
void ConnectorCrews::free_vacated_posts(TimestampTz now) {
  for (std::size_t i = 0; stream::Post & post : stream::posts()) {
    BackgroundWorkerHandle*& worker = workers_[i++];
    pid_t pid = 0;
    if (!OidIsValid(post.database) ||
        (worker != nullptr && GetBackgroundWorkerPid(worker, &pid) != BGWH_STOPPED)) {
      continue;
    }
    if (worker != nullptr) pfree(std::exchange(worker, nullptr));
    LWLockAcquire(stream::signals().lock, LW_EXCLUSIVE);
    const Oid left = post.process == nullptr ? post.database.exchange(InvalidOid) : InvalidOid;
    LWLockRelease(stream::signals().lock);
    if (!OidIsValid(left)) continue;
    if (!post.is_dismissed) not_before_ = now + kBetweenStarts;
    stream::tell_posts(left);
  }
}

bool ConnectorCrews::start_worker(Oid database) {
  const auto posts = stream::posts();
  const auto post = std::ranges::find_if(
      posts, [](const stream::Post& each) { return !OidIsValid(each.database); });
  if (post == posts.end()) return false;
  post->is_dismissed = false;
  post->database = database;
  BackgroundWorker worker = describe_worker("pg_weir connector", "weir_connector_main");
  worker.bgw_main_arg = Int64GetDatum(post - posts.begin());
  worker.bgw_notify_pid = MyProcPid;
  MemoryContext outer = MemoryContextSwitchTo(TopMemoryContext);
  const bool started = RegisterDynamicBackgroundWorker(&worker, &workers_[post - posts.begin()]);
  MemoryContextSwitchTo(outer);
  if (!started) post->database = InvalidOid;
  return started;
}

void ConnectorCrews::warn(const char* setting, TimestampTz now) {
  if (now - warned_at_ < kBetweenShortages) return;
  warned_at_ = now;
  ereport(WARNING, errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
          errmsg("pg_weir cannot start a worker for connectors, because all slots are taken"),
          errhint("Raise %s.", setting));
}

bool end_connector_workers(Oid database) {
  bool had_any = false;
  for (const stream::Post& post : stream::posts()) {
    LWLockAcquire(stream::signals().lock, LW_SHARED);
    const PGPROC* process = post.database == database ? post.process.load() : nullptr;
    if (process != nullptr) kill(process->pid, SIGTERM);
    LWLockRelease(stream::signals().lock);
    had_any = had_any || process != nullptr;
  }
  return had_any;
}

}  // namespace weir::runtime
