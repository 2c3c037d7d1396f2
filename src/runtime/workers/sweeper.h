// Vacuums a query's tables as fast as its steps leave dead rows in them. A window can replace all
// of its rows many times between two visits of autovacuum.
//
// A table is vacuumed once its dead rows are in proportion to its size, and no snapshot can see
// them any more, so each costs a constant. Live rows stay where they are, and cached places hold.
#pragma once

#include <span>
#include <vector>

#include "pg/locks.h"

namespace weir::runtime {

class Sweeper {
 public:
  // Both in a step's transaction. It writes to the relations that it locks for more than reading;
  // a transform's target is left to autovacuum.
  void begin_step(std::span<const pg::RelationLock> locks);
  void end_step();

  // Outside a transaction. Waits for no lock, and leaves what it cannot do for a later call.
  void sweep();

 private:
  // A table, or its TOAST table, in which a value counts as a row for every 2 kB.
  struct Table {
    Oid id = InvalidOid;
    Oid owner = InvalidOid;  // the table itself, or the one whose values it holds
    int64 counter = 0;       // the server's, as the step began
    int64 dead = 0;          // not counting those that wait for `horizon`

    // Valid if enough are dead. All of those died before it.
    TransactionId horizon = InvalidTransactionId;
  };

  static void vacuum_if_possible(Table& table);

  std::vector<Table> tables_;
};

}  // namespace weir::runtime
