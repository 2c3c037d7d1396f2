// The times of a query's streams, and what they mean for each of its operators.
//
// The watermark is the least of them all. The clock is that of the operator's one input, or else
// the greatest. A view that is read as its contents has no say in either.
#pragma once

#include <span>
#include <vector>

#include "plan/plan.h"

namespace weir::runtime {

class Clocks {
 public:
  void set_streams(const plan::Plan& plan);

  [[nodiscard]] std::span<const Oid> streams() const { return streams_; }
  [[nodiscard]] Oid stream_of(const plan::Input& input) const {
    return streams_[of_input_[input.number]];
  }

  [[nodiscard]] engine::Time of(Oid stream) const { return states_[index_of(stream)].time; }
  void set(Oid stream, engine::Time time) { states_[index_of(stream)].time = time; }

  [[nodiscard]] engine::Time at(plan::Timeline timeline) const;

  // The greatest clock and the least watermark of the other streams.
  [[nodiscard]] engine::Time beside(Oid stream) const;

  // An operator's alarm is set for each stream that has yet to bring it about.
  void clear_alarms();
  void add_alarm(plan::Timeline timeline, engine::Alarm alarm);
  [[nodiscard]] engine::Alarm alarm(Oid stream) const { return states_[index_of(stream)].alarm; }

 private:
  struct State {
    bool counts = false;
    engine::Time time;
    engine::Alarm alarm;
  };

  [[nodiscard]] std::size_t index_of(Oid stream) const;

  std::vector<Oid> streams_;
  std::vector<State> states_;
  std::vector<std::size_t> of_input_;
};

}  // namespace weir::runtime
