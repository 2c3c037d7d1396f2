#include "runtime/joins/table_watch.h"

#include <algorithm>
#include <tuple>

#include "pg/error.h"
#include "pg/nodes.h"

namespace weir::runtime {
namespace {

// How many objects of this process use each slot.
std::array<int, std::tuple_size_v<decltype(stream::Signals::watches)>> users;

int& users_of(const stream::TableWatch& slot) {
  return users[&slot - stream::signals().watches.data()];
}

// Null if all are taken.
stream::TableWatch* take_slot(Oid table) {
  stream::Signals& signals = stream::signals();
  for (stream::TableWatch& slot : signals.watches) {
    if (users_of(slot) > 0 && slot.table == table) return &slot;
  }
  for (std::size_t used = 1; stream::TableWatch & slot : signals.watches) {
    Oid nobody = InvalidOid;
    if (slot.database.compare_exchange_strong(nobody, MyDatabaseId)) {
      slot.table = table;
      std::size_t known = signals.watches_used;
      while (known < used && !signals.watches_used.compare_exchange_weak(known, used)) {
      }
      return &slot;
    }
    ++used;
  }
  return nullptr;
}

}  // namespace

std::vector<Oid> tables_read_by(const PlannedStmt& statement) {
  std::vector<Oid> tables;
  for (const RangeTblEntry* entry : pg::each<RangeTblEntry>(statement.rtable)) {
    if (entry->rtekind == RTE_RELATION && RELKIND_HAS_STORAGE(entry->relkind)) {
      tables.push_back(entry->relid);
    }
  }
  return tables;
}

TableWatch::TableWatch(const std::vector<Oid>& tables)
    : prepared_version_(stream::signals().prepared.version()) {
  watched_.reserve(tables.size());
  for (const Oid table : tables) {
    stream::TableWatch* slot = take_slot(table);
    if (slot == nullptr) {
      reliable_ = false;
      return;
    }
    ++users_of(*slot);
    watched_.push_back({slot, slot->changes.version()});
  }
  // A writer that is committing just now may have looked at the slots too early.
  reliable_ = pg::call([&] { return std::ranges::none_of(tables, pg::has_other_writers); });
}

TableWatch::~TableWatch() {
  for (const Watched& each : watched_) {
    if (--users_of(*each.slot) == 0) each.slot->database = InvalidOid;
  }
}

bool TableWatch::unchanged() const {
  return reliable_ && stream::signals().prepared.unchanged_since(prepared_version_) &&
         std::ranges::all_of(watched_, [](const Watched& each) {
           return each.slot->changes.unchanged_since(each.version);
         });
}

void TableWatch::clear_all() {
  for (stream::TableWatch& slot : stream::signals().watches) {
    if (users_of(slot) > 0) slot.database = InvalidOid;
  }
}

}  // namespace weir::runtime
