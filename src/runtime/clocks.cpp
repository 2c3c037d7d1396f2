#include "runtime/clocks.h"

#include <algorithm>

#include "engine/bytes.h"
#include "plan/inputs.h"

namespace weir::runtime {

void Clocks::set_streams(const plan::Plan& plan) {
  for (const plan::Input* input : plan.inputs) {
    const Oid stream = pg::call([&] { return plan::stream_of(*input); });
    if (std::ranges::count(streams_, stream) == 0) streams_.push_back(stream);
    states_.resize(streams_.size());
    of_input_.push_back(index_of(stream));
    states_[of_input_.back()].counts |= input->kind != plan::Input::Kind::kContents;
  }
}

std::size_t Clocks::index_of(Oid stream) const {
  const auto found = std::ranges::find(streams_, stream);
  if (found == streams_.end()) throw engine::CorruptData("a query's position is in another stream");
  return found - streams_.begin();
}

engine::Time Clocks::beside(Oid stream) const {
  engine::Time time{engine::kDawn, engine::kNever};
  for (std::size_t i = 0; i < states_.size(); ++i) {
    if (streams_[i] == stream || !states_[i].counts) continue;
    time.clock = std::max(time.clock, states_[i].time.clock);
    time.watermark = std::min(time.watermark, states_[i].time.watermark);
  }
  return time;
}

engine::Time Clocks::at(plan::Timeline timeline) const {
  if (std::ranges::none_of(states_, &State::counts)) return {};
  engine::Time time = beside(InvalidOid);
  if (timeline.input >= 0) time.clock = states_[of_input_[timeline.input]].time.clock;
  time.watermark = engine::add_time(time.watermark, -timeline.lag);
  return time;
}

void Clocks::clear_alarms() {
  for (State& state : states_) state.alarm = {};
}

void Clocks::add_alarm(plan::Timeline timeline, engine::Alarm alarm) {
  // Until time has begun no horizon passes anything, and an alarm would ring in vain for ever.
  alarm.clock = std::max(alarm.clock, engine::kDawn + 1);
  alarm.watermark = std::max(engine::add_time(alarm.watermark, timeline.lag), engine::kDawn + 1);
  const bool is_due = beside(InvalidOid).watermark >= alarm.watermark;
  for (std::size_t i = 0; i < states_.size(); ++i) {
    State& state = states_[i];
    if (!state.counts) continue;
    if (timeline.input < 0 || of_input_[timeline.input] == i)
      state.alarm = state.alarm.earliest({.clock = alarm.clock});
    if (is_due || state.time.watermark < alarm.watermark)
      state.alarm = state.alarm.earliest({.watermark = alarm.watermark});
  }
}

}  // namespace weir::runtime
