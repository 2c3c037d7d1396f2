#include "runtime/steps/company.h"

#include <algorithm>
#include <tuple>

#include "runtime/steps/chains.h"

namespace weir::runtime {
namespace {

// In microseconds. A task leaves its cheaper companions only if it takes so long for an event,
// which pays for reading that again, and so long in all.
constexpr double kDearEvent = 0.5;
constexpr double kDearWork = 20'000;

// Within one step, two queries cannot both change the rows that one of them has in memory.
bool is_in_others_way(const Links& links, const Task& task) {
  return task.caches_target &&
         std::ranges::any_of(links.uses_of(task.view).written,
                             [&](Oid table) { return links.writers_of(table).size() > 1; });
}

// One that has had errors does, so that its next one costs the others nothing.
bool goes_alone(const Links& links, const Task& task) {
  return task.careful_steps > 0 || task.failures > 0 || task.stop || task.has_error ||
         is_in_others_way(links, task);
}

Company company_of(std::vector<Task*> tasks, stream::Place limit) {
  std::ranges::sort(tasks, {}, &Task::view);
  Company company{std::move(tasks), limit};
  company.backlog = company.tasks.front()->backlog();
  for (const Task* task : company.tasks) company.time_per_event += task->time_per_event;
  return company;
}

void divide(Company all, std::vector<Company>& companies) {
  const auto add = [&](std::vector<Task*> tasks) {
    if (!tasks.empty()) companies.push_back(company_of(std::move(tasks), all.limit));
  };
  std::ranges::sort(all.tasks, {}, &Task::lone_time_per_event);
  std::vector<Task*> cheaper;
  double their_time = 0;
  for (Task* task : all.tasks) {
    // Shedding cannot make up for the time that others take.
    if (task->shedder && all.work() > static_cast<double>(*task->longest_step())) {
      add({task});
      continue;
    }
    const double time = task->lone_time_per_event;
    if (time > std::max(kDearFactor * their_time, kDearEvent) &&
        time * static_cast<double>(all.backlog) > kDearWork) {
      add(std::exchange(cheaper, {}));
    }
    cheaper.push_back(task);
    their_time += time;
  }
  add(std::move(cheaper));
}

}  // namespace

std::vector<Company> form_companies(Roster& roster, const std::vector<Task*>& tasks) {
  using Start = std::tuple<Oid, int64, int64>;
  using Key = std::tuple<std::vector<Start>, stream::Place, Oid, int, int>;
  std::map<Key, std::vector<Task*>> alike;
  for (Task* task : tasks) {
    std::vector<Start> starts;
    for (const catalog::Position& position : task->positions)
      starts.emplace_back(position.stream, position.next.events, position.next.marks);
    const stream::Place limit = task->has_read_what_is_due()
                                    ? stream::Place{}
                                    : std::min(task->due_before, sources_reach(roster, *task));
    const Oid alone = goes_alone(roster.links(), *task) ? task->view : InvalidOid;
    alike[{std::move(starts), limit, alone, task->effective_priority, task->depth}].push_back(task);
  }
  std::vector<Company> companies;
  for (auto& [key, members] : alike) {
    Company company = company_of(std::move(members), std::get<1>(key));
    if (company.is_light()) {
      companies.push_back(std::move(company));
    } else {
      divide(std::move(company), companies);
    }
  }
  return companies;
}

}  // namespace weir::runtime
