#include "runtime/workers/loans.h"

#include <algorithm>
#include <utility>

#include "pg/transaction.h"
#include "runtime/steps/chains.h"
#include "runtime/steps/dormancy.h"
#include "runtime/workers/abandoned_steps.h"

namespace weir::runtime {

bool lend_always = false;

namespace {

// In microseconds. Less work than this is done before another process would have got going.
constexpr double kLeastLoan = 40'000;

// A larger cache costs more to fill again than is gained.
constexpr std::size_t kMostCacheLost = std::size_t{32} << 20U;

bool may_move(Roster& roster, const Task& task) {
  return !task.is_in_trouble() && !task.has_come_back && !task.locks.empty() &&
         is_independent(roster, task) &&
         (!task.program || task.program->cached_bytes() <= kMostCacheLost);
}

bool has_company(Roster& roster, const Task& task) {
  return roster.has_dormant_tasks() || std::ranges::any_of(roster.tasks(), [&](const auto& other) {
           return &other.second != &task && !other.second.paused;
         });
}

// About one part in `parts` of the work. That is all only if the worker is `needed_elsewhere`.
std::vector<Task*> choose_share(Roster& roster, std::vector<Task*> tasks, int parts,
                                bool needed_elsewhere) {
  double total = 0;
  for (const Task* task : tasks) total += task->work();
  const double least = lend_always ? 0 : kLeastLoan;
  if (total < 2 * least) return {};
  std::ranges::stable_sort(tasks, std::greater{}, &Task::work);
  std::vector<Task*> share;
  double taken = 0;
  for (Task* task : tasks) {
    const double work = task->work();
    if ((share.size() + 1 == tasks.size() && !needed_elsewhere) || work == 0 ||
        taken + work / 2 > total / parts || !may_move(roster, *task)) {
      continue;
    }
    share.push_back(task);
    taken += work;
  }
  return taken < least ? std::vector<Task*>{} : share;
}

}  // namespace

void Lender::announce(TimestampTz wall) const {
  stream::my_database().vouched = wall;
  for (const Borrower& borrower : borrowers_) borrower.hand->wake();
}

// If this throws, the next round reads all tasks again.
void Lender::take_back(Oid view) {
  const Task* known = roster_.find(view);
  if (known == nullptr || known->whereabouts != Task::Whereabouts::kLent) return;
  Task& task = roster_.wake(view);
  task.has_come_back = true;
  pg::in_transaction([&] { roster_.reload_task(view); });
  if (roster_.find(view) != nullptr) recall_abandoned_step(task);
}

void Lender::collect(std::set<Oid>& streams) {
  if (has_loans()) link_chains(roster_);
  for (auto borrower = borrowers_.begin(); borrower != borrowers_.end();) {
    const uint64 version = roster_.links().version();
    const bool has_news = std::exchange(borrower->checked_as_of, version) != version;
    const bool is_gone = borrower->hand->is_gone();
    for (std::size_t i = 0; i < borrower->loans.size(); ++i) {
      const Oid view = borrower->loans[i];
      if (!OidIsValid(view)) continue;
      if (const Task* task = roster_.find(view)) {
        for (const catalog::Position& position : task->positions) streams.insert(position.stream);
        if (has_news && !is_independent(roster_, *task)) borrower->hand->dismiss();
      }
      if (!is_gone && borrower->hand->seat().loans[i] == view) continue;
      borrower->loans[i] = InvalidOid;
      take_back(view);
    }
    borrower = is_gone ? borrowers_.erase(borrower) : borrower + 1;
  }
}

Lender::Borrower* Lender::find_borrower() {
  for (Borrower& borrower : borrowers_) {
    if (!borrower.hand->seat().is_busy) return &borrower;
  }
  std::unique_ptr<Hand> hand =
      Hand::hire("weir_borrower_main", static_cast<uint32>(roster_.version()));
  if (!hand) return nullptr;
  const std::size_t room = hand->seat().loans.size();
  return &borrowers_.emplace_back(Borrower{std::move(hand), std::vector(room, InvalidOid)});
}

bool Lender::lend(Task& task, Borrower& borrower) {
  const auto slot = std::ranges::find(borrower.loans, InvalidOid);
  if (slot == borrower.loans.end() || !take_mark_off(task)) return false;
  roster_.lend(task);
  *slot = task.view;
  // If the hand is gone, collect() will find that.
  borrower.hand->if_seated([&](stream::Seat& seat) {
    seat.loans[slot - borrower.loans.begin()] = task.view;
    seat.is_busy = true;
  });
  return true;
}

void Lender::share_out(std::vector<Task*>& tasks, bool has_traffic) {
  // As when a new query works through old events, while the others follow the new.
  const bool needed_elsewhere = has_traffic && tasks.size() == 1 && has_company(roster_, *tasks[0]);
  if (choose_share(roster_, tasks, 2, needed_elsewhere).empty()) return;
  const auto idle = std::ranges::count_if(
      borrowers_, [](const Borrower& borrower) { return !borrower.hand->seat().is_busy; });
  for (int others = Hand::available() + static_cast<int>(idle); others > 0; --others) {
    std::vector<Task*> share =
        choose_share(roster_, tasks, needed_elsewhere ? 2 : others + 1, needed_elsewhere);
    Borrower* borrower = share.empty() ? nullptr : find_borrower();
    if (borrower == nullptr) continue;
    for (Task* task : share) {
      if (lend(*task, *borrower)) std::erase(tasks, task);
    }
    borrower->hand->wake();
  }
}

}  // namespace weir::runtime
