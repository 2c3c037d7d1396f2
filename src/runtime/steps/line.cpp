#include "runtime/steps/line.h"

#include <algorithm>
#include <tuple>

#include "runtime/steps/policy.h"
#include "runtime/steps/slice.h"

extern "C" {
#include "utils/timestamp.h"
}

namespace weir::runtime {
namespace {

// A company waits for up to this many times as long as its step will take, for each other one. So
// the policy disposes of most of the time, and each company still gets a part.
constexpr int kPatience = 4;

constexpr int64 kStarvingTime = USECS_PER_SEC;

TimestampTz waiting_since(const Company& company) {
  TimestampTz since = DT_NOEND;
  for (const Task* task : company.tasks)
    since = std::min(since, task->waiting_since.value_or(since));
  return since;
}

int64 patience_of(const Company& company, int64 others) {
  const auto step = static_cast<int64>(std::min<double>(company.work(), kSliceTime));
  int64 patience = kPatience * std::max<int64>(others, 1) * step;
  for (const Task* task : company.tasks)
    patience = std::min(patience, task->longest_step().value_or(patience));
  return patience;
}

}  // namespace

std::vector<Turn> line_up(Roster& roster, std::vector<Company> companies, bool urgent) {
  enum Class { kLight, kOverdue, kOther };
  using Key = std::tuple<bool, int64, Class, double, TimestampTz>;
  const TimestampTz now = GetCurrentTimestamp();
  const int highest = std::ranges::max_element(companies, {}, &Company::priority)->priority();
  const int64 heavy = std::ssize(companies) - std::ranges::count_if(companies, &Company::is_light);

  std::multimap<Key, Turn> sorted;
  for (Company& company : companies) {
    const TimestampTz since = waiting_since(company);
    const TimestampTz overdue_at = since + patience_of(company, heavy - 1);
    const bool is_starved = now >= std::max(overdue_at, since + kStarvingTime);
    const int priority = is_starved ? highest : company.priority();
    const bool is_owed = urgent && company.tasks.front()->has_error;
    const Class kind = company.is_light() ? kLight : now >= overdue_at ? kOverdue : kOther;
    double order = 0;
    if (kind == kLight && !is_starved) order = 1 + company.tasks.front()->depth;
    if (kind == kOverdue) order = static_cast<double>(overdue_at - now);
    if (kind == kOther && heavy > 1) order = -current_policy()(roster, company);
    sorted.emplace(Key{!is_owed, -int64{priority}, kind, order, since},
                   Turn{std::move(company), priority, overdue_at, is_owed});
  }
  std::vector<Turn> line;
  for (auto& [key, turn] : sorted) line.push_back(std::move(turn));
  return line;
}

// Those that need more than one step take turns at full length.
std::optional<TimestampTz> cut_for_others(std::span<const Turn> line) {
  std::optional<TimestampTz> cut;
  for (const auto& [company, priority, overdue_at, is_owed] : line.subspan(1)) {
    if (priority >= line.front().priority &&
        (company.work() < kSliceTime || std::ranges::any_of(company.tasks, [](const Task* task) {
           return task->max_lag.has_value();
         }))) {
      cut = std::min(cut.value_or(overdue_at), overdue_at);
    }
  }
  return cut;
}

}  // namespace weir::runtime
