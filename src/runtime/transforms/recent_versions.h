// Where an upsert last wrote each key's row, from one step to the next.
//
// While an old snapshot keeps a row's dead versions, a probe of its index passes them all. These
// guesses go straight to the latest. Methods raise.
#pragma once

#include "pg/memory.h"

extern "C" {
#include "executor/tuptable.h"
#include "utils/hsearch.h"
#include "utils/rel.h"
#include "utils/snapshot.h"
}

namespace weir::runtime {

class RecentVersions {
 public:
  // The row in `written` has just been stored by this transaction.
  void remember(uint32 hash, const TupleTableSlot& written);

  // Fetches the version that was remembered under the hash, if the snapshot sees it.
  bool fetch(uint32 hash, Relation table, Snapshot snapshot, TupleTableSlot* slot) const;

 private:
  struct Version;

  pg::OwnedContext memory_{"pg_weir recent versions"};
  HTAB* versions_ = nullptr;
};

}  // namespace weir::runtime
