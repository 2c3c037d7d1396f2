#include "runtime/dependencies.h"

#include <algorithm>
#include <array>

#include "pg/error.h"
#include "pg/nodes.h"

extern "C" {
#include "utils/inval.h"
#include "utils/syscache.h"
}

namespace weir::runtime {
namespace {

constexpr int kRelation = -1;  // in place of a system cache's number
constexpr uint32 kEverything = 0;

// The latest invalidations that this process received. Whoever falls behind has missed some.
struct Invalidation {
  int cache;
  uint32 key;
};
std::array<Invalidation, 4096> recent;
uint64 received = 0;

void receive(int cache, uint32 key) { recent[received++ % recent.size()] = {cache, key}; }

void listen() {
  static bool listening = false;
  if (std::exchange(listening, true)) return;
  CacheRegisterRelcacheCallback([](Datum, Oid relation) { receive(kRelation, relation); }, 0);
  for (const int cache : {PROCOID, TYPEOID}) {
    CacheRegisterSyscacheCallback(
        cache, [](Datum, int id, uint32 key) { receive(id, key); }, 0);
  }
  // These decide privileges and the search path, and plans do not record them.
  for (const int cache : {AUTHOID, AUTHMEMROLEMEM, DATABASEOID, NAMESPACEOID, FOREIGNSERVEROID}) {
    CacheRegisterSyscacheCallback(
        cache, [](Datum, int, uint32) { receive(kRelation, kEverything); }, 0);
  }
}

template <typename T>
void add_once(std::vector<T>& set, T value) {
  if (std::ranges::find(set, value) == set.end()) set.push_back(value);
}

}  // namespace

Dependencies::Dependencies() : seen_(received) { pg::call(listen); }

void Dependencies::add(Oid relation) { add_once(relations_, relation); }

void Dependencies::add(const PlannedStmt& statement) {
  for (int i = 0; i < list_length(statement.relationOids); ++i) {
    add(list_nth_oid(statement.relationOids, i));
  }
  for (const PlanInvalItem* item : pg::each<PlanInvalItem>(statement.invalItems)) {
    add_once(cache_entries_, {item->cacheId, item->hashValue});
  }
}

Dependencies Dependencies::renewed() const {
  Dependencies copy = *this;
  copy.seen_ = received;
  copy.changed_ = false;
  return copy;
}

bool Dependencies::have_changed() {
  changed_ = changed_ || received - seen_ > recent.size();
  for (; !changed_ && seen_ < received; ++seen_) {
    const auto [cache, key] = recent[seen_ % recent.size()];
    changed_ = key == kEverything ||
               (cache == kRelation ? std::ranges::count(relations_, key)
                                   : std::ranges::count(cache_entries_, std::pair(cache, key))) > 0;
  }
  return changed_;
}

}  // namespace weir::runtime
