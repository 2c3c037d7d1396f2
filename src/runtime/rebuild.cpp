#include "runtime/rebuild.h"

#include <algorithm>

#include "catalog/view.h"
#include "runtime/faults.h"
#include "runtime/playback.h"
#include "stream/backlog.h"

extern "C" {
#include "utils/timestamp.h"
}

namespace weir::runtime {
namespace {

// In microseconds. Nobody waits for a step's result, and the row versions that it leaves behind
// cannot be pruned before the commit; so steps are long.
constexpr int64 kStepTime = 4'000'000;

// Up to the heads, under the active snapshot.
std::vector<stream::Stretch> stretches_from(std::span<const catalog::Position> positions) {
  std::vector<stream::Stretch> stretches;
  for (const catalog::Position& position : positions) {
    stretches.push_back(pg::call([&] {
      const Oid stream = position.stream;
      stream::StreamLog log{stream, catalog::stream_segments(catalog::stream_options(stream)),
                            catalog::read_head(stream), stream::Timekeeping::of(stream)};
      // This transaction may have changed the rules, unseen by the worker.
      log.head.clock.change_rules(log.timekeeping.rules, {});
      return stream::Stretch{log, position.next};
    }));
  }
  return stretches;
}

template <typename Use>
void read(std::span<const stream::Stretch> stretches, stream::Wants wants, stream::Place limit,
          Use use) {
  Snapshot snapshot = pg::call([] { return RegisterSnapshot(GetActiveSnapshot()); });
  stream::MergedReader reader(stretches, snapshot, wants);
  reader.stop_before(limit);
  use(reader);
  pg::call([&] { UnregisterSnapshot(snapshot); });
}

}  // namespace

Rebuild::Rebuild(Oid query, const List* options, std::span<const catalog::Position> start)
    : query_(query),
      options_(options),
      pause_on_error_(pg::call([&] { return catalog::read_view_options(options).pause_on_error; })),
      positions_(start.begin(), start.end()) {}

void Rebuild::set_past(OldLetters* letters, const plan::Inheritance* inheritance) {
  letters_ = letters;
  inheritance_ = inheritance;
  program_.reset();
}

void Rebuild::step(const std::function<void(Program&)>& work) {
  for (const bool careful : {false, true}) {
    pg::call(pg::renew_snapshot);
    const auto error = pg::try_subtransaction([&] {
      if (!program_) {
        program_ = std::make_unique<Program>(query_, options_);
        if (inheritance_ != nullptr) leave_out_inherited_calls(*program_, *inheritance_);
      }
      program_->begin_step(positions_, careful, pause_on_error_);
      work(*program_);
      program_->end_step();
    });
    if (letters_ != nullptr) letters_->end_step(!error);
    if (!error) break;
    program_.reset();
    if (careful || !is_fault_of_data(*error)) throw pg::Error(*error);
  }
  for (catalog::Position& position : positions_) {
    position.time = program_->time(position.stream);
    position.alarm = program_->alarm(position.stream);
  }
}

void Rebuild::catch_up_with(Oid view) {
  pg::call(pg::renew_snapshot);
  const pg::Array<catalog::Position> theirs =
      pg::call([&] { return catalog::read_positions(view); });
  stream::Place limit;
  read(stretches_from(theirs.span()), {}, {}, [&](stream::MergedReader& reader) {
    reader.next();
    limit = reader.next_place();
  });
  play_until(limit, stretches_from(positions_));
  step([&](Program& program) {
    for (const catalog::Position& position : theirs) {
      if (program.uses_time() && std::ranges::count(program.streams(), position.stream) > 0)
        program.advance(position.stream, position.time);
    }
  });
}

void Rebuild::catch_up() {
  const auto has_own_pace = [](const stream::Stretch& stretch) {
    const catalog::Head& head = stretch.log.head;
    return head.events > 0 &&
           (head.clock.rules.slot == 0 || head.clock.rules.idle_timeout != engine::kNever);
  };
  // The time may be told only once the worker has vouched that nothing else will come before it.
  const TimestampTz wall = GetCurrentTimestamp();
  bool is_vouched = false;
  step([&](Program& program) {
    is_vouched =
        program.uses_time() && std::ranges::any_of(stretches_from(positions_), has_own_pace);
  });
  pg::call([&] {
    pg::Array<Oid> streams;
    for (const catalog::Position& position : positions_) streams.push_back(position.stream);
    if (is_vouched) stream::wait_for_round(std::nullopt, false);
    stream::settled_heads(streams.span());
    pg::renew_snapshot();
  });
  const std::vector<stream::Stretch> stretches = stretches_from(positions_);
  play_until(stream::kLastPlace, stretches);
  step([&](Program& program) {
    if (!program.uses_time()) return;
    for (const stream::Stretch& stretch : stretches) {
      const stream::StreamLog& log = stretch.log;
      program.advance(log.stream, is_vouched ? log.time_at(wall) : log.head.clock.time);
    }
  });
}

void Rebuild::play_until(stream::Place limit, std::vector<stream::Stretch> stretches) {
  std::vector<catalog::Offset> ends(stretches.size());
  for (stream::Place reached; reached < limit;) {
    step([&](Program& program) {
      stream::Wants wants;
      add_wants(wants, program);
      read(stretches, wants, limit, [&](stream::MergedReader& reader) {
        const TimestampTz deadline = GetCurrentTimestamp() + kStepTime;
        for (auto next = reader.next(); !next.empty(); next = reader.next()) {
          play(next);
          if (GetCurrentTimestamp() > deadline) reader.stop_soon();
        }
        for (std::size_t i = 0; i < ends.size(); ++i) ends[i] = reader.offset(i);
        reached = reader.next_place();
      });
    });
    for (std::size_t i = 0; i < ends.size(); ++i) {
      positions_[i].events_in += ends[i].events - positions_[i].next.events;
      positions_[i].next = stretches[i].begin = ends[i];
    }
  }
}

void Rebuild::play(std::span<const stream::Delivery> deliveries) {
  MemoryContext outer = MemoryContextSwitchTo(scratch_.get());
  const bool is_matched = letters_ != nullptr && letters_->are_matched();
  const std::vector<stream::Delivery> rest =
      is_matched ? without_letters(deliveries) : std::vector<stream::Delivery>();
  runtime::play(*program_, is_matched ? std::span(rest) : deliveries,
                [&](stream::EventBatch& events, engine::Row row, const pg::Error& error) {
                  if (pause_on_error_) throw error;
                  record_event(program_->context(), events, row, error);
                });
  MemoryContextSwitchTo(outer);
  scratch_.reset();
  while (program_->cached_bytes() > state_memory_bytes()) program_->release_largest_cache();
}

std::vector<stream::Delivery> Rebuild::without_letters(
    std::span<const stream::Delivery> deliveries) {
  std::vector<stream::Delivery> rest;
  for (stream::Delivery delivery : deliveries) {
    const engine::Row end = delivery.first + delivery.count;
    for (engine::Row row = delivery.first; row < end; ++row) {
      if (!letters_->withholds(*delivery.events, row)) continue;
      delivery.count = row - delivery.first;
      if (delivery.count > 0) rest.push_back(delivery);
      delivery.first = row + 1;
    }
    delivery.count = end - delivery.first;
    if (delivery.count > 0 || delivery.kind != stream::Delivery::Kind::kEvents)
      rest.push_back(delivery);
  }
  return rest;
}

}  // namespace weir::runtime
