#include "runtime/workers/abandoned_steps.h"

#include <algorithm>

#include "runtime/workers/watchdog.h"
#include "stream/signals.h"

extern "C" {
#include "utils/timestamp.h"
}

namespace weir::runtime {
namespace {

using stream::AbandonedStep;

constexpr int kTimesBeforeReport = 3;

pg::Error error_of(const AbandonedStep& step) {
  const bool is_to_blame = step.turn_time >= kLongTurn || step.times >= kTimesBeforeReport;
  ErrorData data{};
  data.elevel = ERROR;
  data.sqlerrcode = is_to_blame ? ERRCODE_ADMIN_SHUTDOWN : ERRCODE_TRANSACTION_ROLLBACK;
  data.message = const_cast<char*>("the worker was terminated while it ran this query");
  return pg::Error(data);
}

}  // namespace

void note_abandoned_step(Oid query) {
  auto& steps = stream::my_database().abandoned_steps;
  LWLockAcquire(stream::signals().lock, LW_EXCLUSIVE);
  auto* step = std::ranges::find(steps, query, &AbandonedStep::query);
  if (step == steps.end()) step = std::ranges::min_element(steps, {}, &AbandonedStep::at);
  *step = {query, step->query == query ? step->times + 1 : 1, turn_time(), GetCurrentTimestamp()};
  LWLockRelease(stream::signals().lock);
}

void forget_abandoned_step(Oid query) {
  for (AbandonedStep& step : stream::my_database().abandoned_steps) {
    if (step.query == query) step = {};
  }
}

void recall_abandoned_step(Task& task) {
  if (task.paused) return forget_abandoned_step(task.view);
  for (const AbandonedStep step : stream::my_database().abandoned_steps) {
    if (step.query != task.view) continue;
    task.failures = step.times - 1;
    task.after_error(error_of(step), false, step.turn_time);
    task.not_before -= GetCurrentTimestamp() - step.at;
  }
}

}  // namespace weir::runtime
