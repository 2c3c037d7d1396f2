#include "console/feed.h"

#include <algorithm>
#include <thread>

namespace weir::console {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kMostTopics = 256;

constexpr Clock::duration kStoredInterval = 250ms;
constexpr Clock::duration kOtherInterval = 1s;
// A subject that is dear to read rests for this many times as long as that took.
constexpr int kRest = 4;
// A standby's snapshot does not show every commit.
constexpr auto kLongestUnread = 2s;
// Connecting again is how a changed password, or a role that may no longer log in, is noticed.
constexpr Clock::duration kCheckInterval = 60s;
// The next page is likely to want the connection.
constexpr auto kLinger = 5s;

}  // namespace

std::shared_ptr<Mailbox> Feed::watch(const std::vector<Fields>& subjects) {
  auto mailbox = std::make_shared<Mailbox>(subjects.size());
  const std::lock_guard lock(mutex_);
  if (!is_running_) {
    std::thread([self = shared_from_this()] { self->run(); }).detach();
    is_running_ = true;
  }
  for (std::size_t slot = 0; slot < subjects.size(); ++slot) {
    const Fields& fields = subjects[slot];
    if (!topics_.contains(fields.map())) {
      if (topics_.size() >= kMostTopics)
        throw Problem(Status::kTooMany, "this role watches too many results at once");
      std::unique_ptr<Subject> subject = make_subject(fields);
      topics_[fields.map()].subject = std::move(subject);
    }
    Topic& topic = topics_[fields.map()];
    topic.watchers.push_back({mailbox, slot});
    topic.has_newcomer = true;
  }
  joined_.notify_one();
  return mailbox;
}

// The one that is due first, among those that are still watched.
Feed::Topic* Feed::next_topic() {
  Topic* next = nullptr;
  for (auto each = topics_.begin(); each != topics_.end();) {
    Topic& topic = each->second;
    std::erase_if(topic.watchers, [](const Watcher& watcher) { return watcher.mailbox.expired(); });
    if (topic.watchers.empty()) {
      each = topics_.erase(each);
    } else {
      if (next == nullptr || topic.due < next->due) next = &topic;
      ++each;
    }
  }
  return next;
}

void Feed::run() {
  std::unique_lock lock(mutex_);
  while (joined_.wait_for(lock, kLinger, [&] { return !topics_.empty(); }) ||
         (reader_ && reader_->has_open_frames())) {
    lock.unlock();
    if (reader_) reader_->close_idle_frames();
    lock.lock();
    Topic* topic = next_topic();
    if (topic == nullptr) continue;
    if (topic->due > Clock::now()) {
      joined_.wait_until(lock, topic->due);
      continue;
    }
    const std::vector<Watcher> audience = topic->watchers;
    const bool must_read = std::exchange(topic->has_newcomer, false);
    lock.unlock();
    refresh(*topic, must_read);
    for (const Watcher& watcher : audience) {
      if (const auto mailbox = watcher.mailbox.lock()) mailbox->post(watcher.slot, topic->message);
    }
    lock.lock();
  }
  reader_.reset();
  is_running_ = false;
}

void Feed::refresh(Topic& topic, bool must_read) {
  const Clock::time_point start = Clock::now();
  Clock::duration interval = kOtherInterval;
  std::optional<std::string> text;
  try {
    text = read(topic, must_read);
    if (topic.subject->is_stored()) interval = kStoredInterval;
  } catch (const Problem& problem) {
    text = problem.json();
  } catch (const std::exception& error) {
    text = Problem(Status::kInternal, error.what()).json();
  }
  if (text && (!topic.message || *text != *topic.message))
    topic.message = std::make_shared<const std::string>(std::move(*text));

  const Clock::time_point end = Clock::now();
  topic.due = end + std::max(interval, outage_ ? 0s : kRest * (end - start));
}

// Nothing if it cannot have changed.
std::optional<std::string> Feed::read(Topic& topic, bool must_read) {
  const std::string before = std::exchange(topic.snapshot, {});
  Reader& server = reader();
  std::string snapshot;
  if (topic.subject->is_stored()) {
    snapshot = server.connection().value("SELECT pg_current_snapshot()");
    if (!must_read && snapshot == before && Clock::now() - topic.read_at < kLongestUnread) {
      topic.snapshot = snapshot;
      return std::nullopt;
    }
  }
  const std::string value = topic.subject->read(server);
  topic.snapshot = snapshot;
  topic.read_at = Clock::now();
  return R"({"value":)" + value + '}';
}

Reader& Feed::reader() {
  if (reader_ && reader_->connection().is_lost()) reader_.reset();
  // Without a connection, one try serves all the topics of a round.
  if (Clock::now() - connected_at_ >= (reader_ ? kCheckInterval : kOtherInterval) ||
      (!reader_ && !outage_)) {
    try {
      Connection fresh = account_.connect(Use::kWatching);
      if (!reader_) reader_.emplace(std::move(fresh));
      outage_.reset();
    } catch (const Problem& problem) {
      // A server that is merely full still serves the connection that it has.
      if (account_.is_refused()) reader_.reset();
      if (!reader_) outage_ = problem;
    }
    connected_at_ = Clock::now();
  }
  if (!reader_) throw Problem(*outage_);
  return *reader_;
}

}  // namespace weir::console
