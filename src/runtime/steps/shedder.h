// Stands between a step's reader and one query, and leaves out events while that query is more than
// its max_lag behind. No operator sees them, and no other query is affected. They still move the
// query's clock and watermark.
//
// It stores nothing: a kept event's weight is in the results that the same step commits, and a
// worker that takes the query over measures anew.
#pragma once

#include <map>
#include <random>

#include "engine/lag_control.h"
#include "engine/samplers.h"
#include "runtime/playback.h"

namespace weir::runtime {

class Shedder {
 public:
  explicit Shedder(int64 max_lag);

  // The query is to read from its positions towards these heads.
  void begin_step(const Program& program, std::span<const catalog::Position> positions,
                  std::span<const catalog::Head> heads);

  // In place of runtime::play(). It must be given all of the step's deliveries.
  void play(Program& program, std::span<const stream::Delivery> deliveries,
            const OnEventFault& on_fault);

  void end_step(int64 writing_time) { control_.note_writing(writing_time); }

  [[nodiscard]] int64 shed_in_step(Oid stream) const;
  [[nodiscard]] bool is_shedding() const { return is_shedding_; }

 private:
  struct Source {
    int64 shed = 0;
    engine::BestShare best;
  };

  void play_events(Program& program, stream::Delivery events, const OnEventFault& on_fault);
  void play_share(Program& program, stream::Delivery events, double share,
                  const OnEventFault& on_fault);

  engine::LagControl control_;
  std::mt19937_64 random_;
  std::map<Oid, Source> sources_;  // the streams whose events it may shed
  int64 next_ = 0;                 // the sum of its positions in those
  bool is_shedding_ = false;
};

}  // namespace weir::runtime
