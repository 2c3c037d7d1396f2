#include "runtime/workers/split.h"

#include <algorithm>

#include "pg/transaction.h"
#include "runtime/workers/crew.h"

extern "C" {
#include "access/xact.h"
#include "pgstat.h"
}

namespace weir::runtime {

bool split_always = false;

namespace {

// All times are in nanoseconds.
constexpr double kMillisecond = 1e6;
constexpr double kSecond = 1e9;

// For one event. Below this, handing over costs a good part of what it saves.
constexpr double kLeastCost = 100;

// An assistant is hired if the errands in the backlog would take this long, and are this much of
// all that the step does.
constexpr double kLeastWork = 100 * kMillisecond;
constexpr double kLeastShare = 0.25;

// After so many useless replies in a row, the queries are left to the worker for a while.
constexpr int kMostMisses = 8;
constexpr double kRestTime = 10 * kSecond;

constexpr std::size_t kMostQueries = 32;

double time_since(int64 start) { return static_cast<double>(nanoseconds_now() - start); }

void blend(double& mean, double sample) { mean = mean == 0 ? sample : (3 * mean + sample) / 4; }

int64 backlog_of(stream::MergedReader& reader) {
  int64 events = 0;
  for (const stream::LogCursor& cursor : reader.cursors()) events += cursor.backlog();
  return events;
}

// A snapshot does not list its own transaction as running. If that is among those which the
// snapshot covers, another process would take it for aborted.
bool can_be_lent(Snapshot snapshot) {
  const TransactionId own = GetTopTransactionIdIfAny();
  return !TransactionIdIsValid(own) || TransactionIdFollowsOrEquals(own, snapshot->xmax);
}

}  // namespace

struct Split::Assistant {
  std::unique_ptr<Desk> desk;
  std::unique_ptr<Hand> hand;
};

// Assistants stay from step to step. It is never destroyed, as shared memory is gone by then.
std::vector<std::unique_ptr<Split::Assistant>>& Split::team() {
  static auto* const kTeam = new std::vector<std::unique_ptr<Assistant>>;
  return *kTeam;
}

Split::Split(std::vector<Program*> programs, stream::MergedReader& reader, Snapshot snapshot)
    : programs_(std::move(programs)),
      reader_(reader),
      snapshot_(snapshot),
      first_backlog_(backlog_of(reader)) {
  std::erase_if(team(), [](const auto& each) { return each->hand->is_gone(); });
}

Split::~Split() {
  if (lanes_.empty()) return;
  for (Lane& lane : lanes_) {
    if (lane.is_answered) use(lane, nullptr);
    for (const Offer& offer : lane.offers) offer.assistant->desk->clear(offer.tray);
  }
  for (const auto& each : team()) {
    each->desk->step() = 0;
    each->hand->wake();
  }
}

std::span<const stream::Delivery> Split::next() {
  // Ever less often, as there may be thousands of queries.
  if (lanes_.empty() && (calls_ < 4 || std::has_single_bit<uint64>(calls_))) consider();
  ++calls_;
  const std::span<const stream::Delivery> deliveries = reader_.next();
  if (!deliveries.empty()) {
    for (Lane& lane : lanes_) move_on(lane);
  } else if (!lanes_.empty()) {
    pg::call([&] {
      ereport(split_always ? LOG : DEBUG1,
              errmsg_internal("a step has used " UINT64_FORMAT " answers of assistants",
                              Errands::answers_found - found_before_));
    });
  }
  return deliveries;
}

void Split::stop_soon() {
  if (!stopping_since_) {
    stopping_since_ = nanoseconds_now();
    if (!lanes_.empty()) reader_.stop_after(last_offered_);
  }
  // The next batch of a sparse stream may be far away.
  if (lanes_.empty() || time_since(*stopping_since_) > kSecond) reader_.stop_soon();
}

void Split::consider() {
  const int64 least_backlog = split_always ? 1 : 2 * engine::kBatchRows;
  if (backlog_of(reader_) < least_backlog || !can_be_lent(snapshot_) ||
      (team().empty() && Hand::available() == 0)) {
    return;
  }
  std::vector<Lane> lanes;
  for (stream::LogCursor& cursor : reader_.cursors()) {
    if (cursor.backlog() < least_backlog) continue;
    if (Lane lane = choose_queries(cursor); !lane.programs.empty())
      lanes.push_back(std::move(lane));
  }
  if (std::ranges::any_of(lanes, [&](const Lane& lane) { return is_worth_hiring_for(lane); }))
    hire();
  if (team().empty() || lanes.empty()) return;
  lanes_ = std::move(lanes);
  engage();
}

Split::Lane Split::choose_queries(stream::LogCursor& cursor) const {
  Lane lane{&cursor};
  const Oid stream = cursor.stream();
  for (Program* program : programs_) {
    Context& context = program->context();
    const auto is_dear = [&] { return split_always || context.errands.cost(stream) >= kLeastCost; };
    if (!is_dear()) continue;
    if (!context.errands.are_known())
      program->stay_owner([&] { context.errands.find_all(context); });
    if (!is_dear() || context.errands.of(stream).errands.empty()) continue;
    lane.programs.push_back(program);
    lane.own_pace += context.errands.cost(stream);
    if (lane.programs.size() == kMostQueries) break;
  }
  return lane;
}

bool Split::is_worth_hiring_for(const Lane& lane) const {
  const auto done = static_cast<double>(first_backlog_ - backlog_of(reader_));
  return split_always ||
         (done > 0 && lane.own_pace * done >= kLeastShare * time_since(begun_at_) &&
          lane.own_pace * static_cast<double>(lane.cursor->backlog()) >= kLeastWork);
}

// The query can do without, as when there is no room for shared memory.
void Split::hire() {
  for (int left = Hand::available(); left > 0; --left) {
    auto assistant = std::make_unique<Assistant>();
    const auto error = pg::try_subtransaction([&] { assistant->desk = Desk::create(); });
    if (error && error->sqlstate() == ERRCODE_QUERY_CANCELED) throw pg::Error(*error);
    if (!error) assistant->hand = Hand::hire("weir_assistant_main", assistant->desk->handle());
    if (!assistant->hand) return;
    team().push_back(std::move(assistant));
  }
}

void Split::engage() {
  static uint64 steps = 0;
  job_.step = ++steps;
  job_.began_at = GetCurrentTransactionStartTimestamp();
  job_.snapshot.resize(pg::call([&] { return EstimateSnapshotSpace(snapshot_); }));
  pg::call([&] { SerializeSnapshot(snapshot_, job_.snapshot.data()); });
  for (const Lane& lane : lanes_) {
    const Oid stream = lane.cursor->stream();
    for (const Program* program : lane.programs) {
      const Context& context = program->context();
      job_.queries.push_back({context.view, stream, context.errands.of(stream).fingerprint});
    }
  }
  for (const auto& each : team()) each->desk->step() = job_.step;
}

// Does what is due if the cursor has come to another batch.
void Split::move_on(Lane& lane) {
  if (lane.cursor->loaded().empty()) return;
  const stream::LoadedBatch& batch = *lane.cursor->loaded().front();
  if (batch.end == lane.end) return;
  if (lane.is_answered) {
    blend(lane.rest, time_since(lane.begun_at));
    use(lane, nullptr);
    lane.offers.front().assistant->desk->clear(lane.offers.front().tray);
    lane.offers.pop_front();
  }
  lane.end = batch.end;
  if (lane.misses < kMostMisses || split_always) offer_batches(lane);
  if (lane.offers.empty() || lane.offers.front().batch != &batch) return;

  const Offer offer = lane.offers.front();
  const double rows = batch.events.rows();
  const Reply* reply = await(offer, std::min(2 * lane.own_pace * rows + kMillisecond, kSecond));
  if (reply == nullptr) {
    offer.assistant->desk->clear(offer.tray);
    return lane.offers.pop_front();
  }
  if (reply->is_useful) {
    lane.misses = 0;
    // One that had to load a table says little about the next.
    blend(lane.assistants_pace,
          std::min(static_cast<double>(reply->nanoseconds) / rows, 2 * lane.own_pace));
  } else if (++lane.misses == kMostMisses) {
    for (Program* program : lane.programs) {
      program->context().errands.rest_until(nanoseconds_now() + static_cast<int64>(kRestTime));
    }
  }
  use(lane, reply);
  lane.begun_at = nanoseconds_now();
}

// A batch is given away if it should be done by the time that the worker comes to it. So each
// process gets a share that fits its speed, and the worker's own batches fill its waits.
void Split::offer_batches(Lane& lane) {
  stream::LogCursor& cursor = *lane.cursor;
  while (cursor.loaded().size() < 3 + Desk::kTrays * team().size() &&
         cursor.read_ahead(reader_.limit())) {
  }
  double time = 0;
  for (std::size_t next = 0; const auto& batch : cursor.loaded()) {
    const bool is_given = next < lane.offers.size() ? lane.offers[next].batch == batch.get()
                                                    : offer(lane, *batch, time);
    next += is_given ? 1 : 0;
    time += lane.rest + (is_given ? 0 : lane.own_pace * batch->events.rows());
  }
}

bool Split::offer(Lane& lane, const stream::LoadedBatch& batch, double within) {
  Assistant* best = nullptr;
  for (const auto& each : team()) {
    if (each->desk->has_room() && (best == nullptr || each->desk->load() < best->desk->load()) &&
        !each->hand->is_gone()) {
      best = each.get();
    }
  }
  if (best == nullptr || batch.pieces.front().place >= reader_.limit()) return false;
  const double pace = lane.assistants_pace > 0 ? lane.assistants_pace : lane.own_pace;
  // The job that it has in hand may be all but done.
  const double jobs = std::max(best->desk->load() + 0.5, 0.75);
  if (jobs * pace * batch.events.rows() > within && !split_always) return false;

  job_.stream = batch.events.stream();
  job_.stored.assign(batch.events.stored().begin(), batch.events.stored().end());
  const std::optional<int> tray = best->desk->offer(job_);
  if (!tray) return false;
  lane.offers.push_back({&batch, best, *tray});
  last_offered_ = std::max(last_offered_, batch.pieces.back().place);
  best->hand->wake();
  return true;
}

// Null if the worker had better do the batch itself.
const Reply* Split::await(const Offer& offer, double patience) {
  const Desk& desk = *offer.assistant->desk;
  const int64 start = nanoseconds_now();
  for (Desk::State state{}; (state = desk.state(offer.tray)) != Desk::kDone;) {
    const double left = (split_always ? 10 * kSecond : patience) - time_since(start);
    if (left <= 0 || (state == Desk::kOffered && !split_always) || offer.assistant->hand->is_gone())
      return nullptr;
    pg::call([&] {
      WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
                1 + static_cast<long>(left / kMillisecond), PG_WAIT_EXTENSION);
      ResetLatch(MyLatch);
      CHECK_FOR_INTERRUPTS();
    });
  }
  return &desk.reply(offer.tray);
}

void Split::use(Lane& lane, const Reply* reply) {
  for (Program* program : lane.programs) {
    Context& context = program->context();
    context.errands.use(lane.cursor->batch(), context.view, reply);
  }
  lane.is_answered = reply != nullptr;
}

}  // namespace weir::runtime
