#include "runtime/steps/links.h"

#include <algorithm>
#include <utility>

namespace weir::runtime {
namespace {

template <typename Value>
const Value& found_or_empty(const std::map<Oid, Value>& map, Oid key) {
  static const Value kEmpty;
  const auto found = map.find(key);
  return found == map.end() ? kEmpty : found->second;
}

void remove(std::map<Oid, std::set<Oid>>& users, const std::vector<Oid>& relations, Oid view) {
  for (const Oid relation : relations) {
    users[relation].erase(view);
    if (users[relation].empty()) users.erase(relation);
  }
}

}  // namespace

void Links::note(Task& task) {
  if (std::exchange(task.is_linked, true)) return;
  task.depth_as_of = 0;  // its streams may have changed as well
  Uses uses{task.outputs, {}, {}, task.priority};
  for (const catalog::Position& position : task.positions) uses.read.push_back(position.stream);
  if (task.locks.empty())
    uses.written.insert(uses.written.end(), task.tables.begin(), task.tables.end());
  for (const pg::RelationLock lock : task.locks) {
    if (lock.mode == RowExclusiveLock) uses.written.push_back(lock.relation);
    if (lock.mode == AccessShareLock && task.position_in(lock.relation) == nullptr)
      uses.looked_up.push_back(lock.relation);
  }
  if (uses == uses_of(task.view)) return;
  forget(task.view);
  for (const Oid relation : uses.written) writers_[relation].insert(task.view);
  for (const Oid relation : uses.looked_up) lookers_[relation].insert(task.view);
  for (const Oid stream : uses.read) readers_[stream].insert(task.view);
  uses_[task.view] = std::move(uses);
}

void Links::forget(Oid view) {
  remove(writers_, uses_of(view).written, view);
  remove(lookers_, uses_of(view).looked_up, view);
  remove(readers_, uses_of(view).read, view);
  effective_priorities_.clear();
  uses_.erase(view);
  ++version_;
}

const Links::Uses& Links::uses_of(Oid view) const { return found_or_empty(uses_, view); }

const std::set<Oid>& Links::writers_of(Oid relation) const {
  return found_or_empty(writers_, relation);
}

const std::set<Oid>& Links::lookers_of(Oid relation) const {
  return found_or_empty(lookers_, relation);
}

const std::set<Oid>& Links::readers_of(Oid stream) const {
  return found_or_empty(readers_, stream);
}

int Links::effective_priority(Oid view) {
  const auto [known, is_new] = effective_priorities_.try_emplace(view, uses_of(view).priority);
  if (!is_new) return known->second;
  for (const Oid relation : uses_of(view).written) {
    for (const std::set<Oid>* fed : {&readers_of(relation), &lookers_of(relation)}) {
      for (const Oid other : *fed)
        known->second = std::max(known->second, effective_priority(other));
    }
  }
  return known->second;
}

}  // namespace weir::runtime
