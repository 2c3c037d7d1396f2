// The stored part of a RowQueue: chunks of rows, each sorted by key, in the "queues" table.
//
// A chunk is a stored batch whose first column is the key. It is never written again: its rows with
// keys below `next_key` have been taken. Chunks are small enough to stay inside their table's page.
#pragma once

#include "pg/rows.h"
#include "runtime/operator.h"

namespace weir::runtime {

class QueueTable {
 public:
  // The types are those of a chunk's columns.
  QueueTable(int number, std::vector<pg::ValueType> types, const Context& context);

  // Stores rows that are in the order of their partitions, and within that of their keys.
  void append(std::span<const engine::Column> columns, const engine::Word* partitions,
              engine::Row rows, engine::Arena& arena) const;

  struct Chunk {
    ItemPointerData place = {};
    int64 next_key = 0;
    int64 serial = 0;  // greater in a chunk that was stored later
  };

  std::span<const engine::Column> decode(std::string_view bytes, engine::Arena& arena) const;
  [[nodiscard]] std::vector<int64> keys_in(std::string_view bytes, engine::Arena& arena) const;

  // It may stay open across subtransactions. After an error, the abort closes it.
  class Scan {
   public:
    explicit Scan(const QueueTable& table);

    // The chunks of a partition whose next keys are in this range, by that and by serial.
    void restart(int64 partition, int64 from, int64 below);
    std::optional<Chunk> next();

    std::string bytes_of(const Chunk& chunk);

    // Stores its next_key, or deletes it if that is engine::kNever.
    void update(const Chunk& chunk);

    void end();

   private:
    pg::RowView fetch(const Chunk& chunk);

    int64 number_;
    Relation table_;
    TupleTableSlot* slot_;
    pg::OrderedScan scan_;
  };

 private:
  [[nodiscard]] engine::Row end_of_chunk(std::span<const engine::Column> columns,
                                         const engine::Word* partitions, engine::Row first,
                                         engine::Row rows) const;

  int64 number_;
  std::vector<pg::ValueType> types_;
  std::vector<std::size_t> by_reference_;  // indexes into those
  Oid table_ = InvalidOid;
  Oid index_ = InvalidOid;
};

}  // namespace weir::runtime
