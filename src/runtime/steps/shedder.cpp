#include "runtime/steps/shedder.h"

#include <algorithm>

#include "runtime/steps/shed_by.h"

extern "C" {
#include "common/pg_prng.h"
#include "utils/timestamp.h"
}

namespace weir::runtime {

Shedder::Shedder(int64 max_lag)
    : control_(max_lag), random_(pg_prng_uint64(&pg_global_prng_state)) {}

void Shedder::begin_step(const Program& program, std::span<const catalog::Position> positions,
                         std::span<const catalog::Head> heads) {
  next_ = 0;
  int64 end = 0;
  for (std::size_t i = 0; i < positions.size(); ++i) {
    if (!program.may_shed(positions[i].stream)) continue;
    sources_[positions[i].stream].shed = 0;
    next_ += positions[i].next.events;
    end += heads.empty() ? 0 : heads[i].events;
  }
  control_.note_backlog(next_, end, GetCurrentTimestamp());
}

void Shedder::play(Program& program, std::span<const stream::Delivery> deliveries,
                   const OnEventFault& on_fault) {
  program.stay_owner([&] {
    for (const stream::Delivery& delivery : deliveries) {
      if (delivery.kind == stream::Delivery::Kind::kEvents && sources_.contains(delivery.stream)) {
        play_events(program, delivery, on_fault);
      } else {
        runtime::play(program, {&delivery, 1}, on_fault);
      }
    }
  });
}

void Shedder::play_events(Program& program, stream::Delivery events, const OnEventFault& on_fault) {
  const engine::Word* arrivals = events.events->arrivals().values;
  for (const engine::Row end = events.first + events.count; events.first < end;) {
    const TimestampTz now = GetCurrentTimestamp();
    const auto [share, most] =
        control_.dose(next_, now - static_cast<int64>(arrivals[events.first]), now);
    events.count = static_cast<engine::Row>(std::min<int64>(most, end - events.first));
    is_shedding_ = share < 1;
    if (is_shedding_) {
      play_share(program, events, share, on_fault);
    } else {
      runtime::play(program, {&events, 1}, on_fault);
    }
    control_.note_work(events.count, share, GetCurrentTimestamp() - now);
    next_ += events.count;
    events.first += events.count;
  }
}

void Shedder::play_share(Program& program, stream::Delivery events, double share,
                         const OnEventFault& on_fault) {
  static engine::Arena arena;  // one query at a time is at work
  arena.reset();
  Source& source = sources_.at(events.stream);
  const engine::Selection all = engine::all_rows(events.count);
  auto* kept = arena.allocate<engine::Row>(events.count);
  if (ShedBy* shed_by = program.shed_by(events.stream)) {
    const std::uint64_t* ranks = shed_by->ranks(*events.events, events.first, events.count, arena);
    events.rows = source.best.choose(all, ranks, share, random_, kept);
  } else {
    events.rows = engine::sample_evenly(all, share, random_, kept);
    events.weight = 1 / share;
  }
  source.shed += events.count - std::ssize(events.rows);
  if (!events.rows.empty()) runtime::play(program, {&events, 1}, on_fault);
  if (program.uses_time())
    program.advance(events.stream, events.events->time_after(events.first + events.count));
}

int64 Shedder::shed_in_step(Oid stream) const {
  const auto found = sources_.find(stream);
  return found == sources_.end() ? 0 : found->second.shed;
}

}  // namespace weir::runtime
