// Gives a RowQueue's rows in order, by merging its stored chunks and the rows that are in memory.
//
// A chunk is read only when its next key is the least of all, so chunks that do not overlap pass
// one at a time. Of those that do, only so many are kept read; the others are read again.
#pragma once

#include <functional>
#include <list>
#include <queue>

#include "engine/sorted_rows.h"
#include "runtime/windows/queue_table.h"

namespace weir::runtime {

class QueueMerge {
 public:
  using Entries = std::span<const engine::SortedRows::Entry>;

  // Gets the columns of a chunk, and each row's partition.
  using Visit = std::function<void(std::span<const engine::Column>, const engine::Word* partitions,
                                   engine::Row rows)>;

  // If it `removes`, the stored rows that it gives are deleted.
  QueueMerge(const QueueTable& table, const engine::SortedRows& unwritten, bool removes,
             engine::Arena& arena, Visit visit);

  // Merges some unwritten rows of a partition with its stored ones, from `from` to `below`.
  void add(int64 partition, int64 from, int64 below, Entries entries);
  void finish();

 private:
  struct Run {
    QueueTable::Chunk chunk;
    std::string bytes = {};  // these two are empty unless it is read
    std::vector<int64> keys = {};
    std::span<const engine::Column> columns = {};  // while a batch is put together
    bool is_in_batch = false;
  };
  using Runs = std::list<Run>;

  // Consecutive rows of a run; or, if there is none, of `gathered_`.
  struct Piece {
    Run* run;
    engine::Row begin, rows;
    int64 partition;
  };

  using Rank = std::pair<int64, int64>;  // a key and a serial
  static Rank rank_of(Runs::iterator run) { return {run->chunk.next_key, run->chunk.serial}; }
  struct Later {
    bool operator()(Runs::iterator a, Runs::iterator b) const { return rank_of(a) > rank_of(b); }
  };

  void scan_next();
  void take_stored(int64 partition, Rank limit, int64 below);
  void read(Run& run);
  void add_piece(Piece piece);
  void emit();

  const QueueTable& table_;
  const engine::SortedRows& unwritten_;
  bool removes_;
  engine::Arena& arena_;
  Visit visit_;
  std::optional<QueueTable::Scan> scan_;

  Runs open_;
  std::priority_queue<Runs::iterator, std::vector<Runs::iterator>, Later> heap_;
  const Run* last_scanned_ = nullptr;
  std::size_t read_bytes_ = 0;

  // Of the batch that is being filled.
  Runs ended_;
  std::vector<Piece> pieces_;
  std::vector<engine::SortedRows::Entry> gathered_;
  engine::Row rows_ = 0;
  std::size_t batch_bytes_ = 0;
};

}  // namespace weir::runtime
