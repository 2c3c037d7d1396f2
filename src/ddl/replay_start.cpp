#include "ddl/replay_start.h"

#include <algorithm>

#include "pg/transaction.h"
#include "plan/history.h"
#include "plan/inputs.h"
#include "stream/backlog.h"
#include "stream/clock.h"

extern "C" {
#include "utils/timestamp.h"
}

namespace weir::ddl {
namespace {

using Kind = plan::Input::Kind;

bool reads_as(const plan::Plan& plan, Oid stream, Kind kind) {
  return std::ranges::any_of(plan.inputs, [&](const plan::Input* input) {
    return input->kind == kind && plan::stream_of(*input) == stream;
  });
}

class Finder {
 public:
  Finder(Oid view, const plan::Plan& plan, const catalog::ViewOptions& options, StartAt at)
      : view_(view),
        plan_(&plan),
        at_(at),
        new_streams_at_latest_(options.start_at_latest),
        is_paused_(catalog::read_status(view).paused),
        old_(catalog::read_positions(view)) {}

  void add(Oid stream, catalog::Head head) {
    // This transaction may have changed the rules, unseen by the worker.
    head.clock.change_rules(stream::Timekeeping::of(stream).rules, {});
    const catalog::Position at_head{view_,          stream, head.end(), 0, GetCurrentTimestamp(),
                                    head.clock.time};
    catalog::Position& position = start.positions.push_back(at_head);
    const catalog::Position* old = std::ranges::find(old_, stream, &catalog::Position::stream);
    if (old == old_.end()) old = nullptr;
    if (at_ == StartAt::kLatest) return;
    if (!reads_as(*plan_, stream, Kind::kStream)) {
      if (old != nullptr) start_in_log(position, *old);
    } else if (old != nullptr || !new_streams_at_latest_) {
      start_in_stream(position, head, old);
    }
  }

  ReplayStart start;

 private:
  void lacks(Oid stream, int64 events) {
    if (events == 0 || OidIsValid(start.lacking)) return;
    start.lacking = stream;
    start.missing = events;
  }

  // A log keeps no change that has been read. A view's rows are loaded, and so go with its head.
  void start_in_log(catalog::Position& position, const catalog::Position& old) {
    if (!reads_as(*plan_, old.stream, Kind::kChanges) ||
        !reads_as(*plan::outline_of(view_), old.stream, Kind::kChanges)) {
      return;
    }
    if (!reads_as(*plan_, old.stream, Kind::kContents)) {
      position.next = old.next;
      position.time = old.time;
    }
    position.events_in = old.events_in + position.next.events - old.next.events;
    start.skips_read_events |= position.events_in > 0;
    lacks(old.stream, position.events_in);
  }

  void start_in_stream(catalog::Position& position, const catalog::Head& head,
                       const catalog::Position* old) {
    const catalog::Tail tail = catalog::read_tail(position.stream);
    // After a schema-only restore, a view may have no position yet.
    const int64 owed = old != nullptr ? old->next.events - old->events_in
                       : old_.empty() ? tail.events
                                      : 0;
    const int64 first = at_ == StartAt::kEarliest ? tail.events : std::max(owed, tail.events);
    position.next = {first, 0};
    position.time = {};
    if (first <= owed) return;
    position.events_in = first - owed;
    start.skips_read_events |= old != nullptr;

    const bool stands = is_paused_ && old != nullptr;
    const stream::Timekeeping timekeeping = stream::Timekeeping::of(position.stream);
    const engine::Time now =
        stands ? old->time : head.clock.at(timekeeping.wall(GetCurrentTimestamp()));
    const plan::Gone gone{tail.slot == timekeeping.rules.slot ? tail.latest : engine::kNever,
                          (stands ? old->next.events : head.events) - first};
    for (const plan::Input* input : plan_->inputs) {
      if (plan::stream_of(*input) == position.stream &&
          !plan::has_forgotten(*plan_, *input, gone, now)) {
        lacks(position.stream, first - owed);
      }
    }
  }

  Oid view_;
  const plan::Plan* plan_;
  StartAt at_;
  bool new_streams_at_latest_;
  bool is_paused_;
  pg::Array<catalog::Position> old_;
};

}  // namespace

ReplayStart find_replay_start(Oid view, const plan::Plan& plan, const catalog::ViewOptions& options,
                              StartAt at) {
  const List* list = plan::streams_of(plan);
  pg::Array<Oid> streams;
  for (int i = 0; i < list_length(list); ++i)
    catalog::lock_tail(streams.push_back(list_nth_oid(list, i)), ShareLock, true);
  const pg::Array<catalog::Head> heads = stream::settled_heads(streams.span());
  return pg::with_latest_snapshot([&] {
    Finder finder(view, plan, options, at);
    for (int i = 0; i < streams.size(); ++i) finder.add(streams[i], heads[i]);
    return finder.start;
  });
}

}  // namespace weir::ddl
