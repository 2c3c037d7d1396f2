// The rows that one side of a join keeps: a write-back cache of the runs in its JoinTable.
//
// Any of a key's runs may be in the cache without the others, so no key need fit in memory, and a
// row is found, added or removed by reading one run. Runs leave the cache only when it is
// flushed, released or discarded; until then pointers to them are good.
#pragma once

#include <boost/container/small_vector.hpp>
#include <deque>
#include <functional>

#include "engine/hash_index.h"
#include "engine/join_run.h"
#include "engine/memory.h"
#include "runtime/joins/join_table.h"

namespace weir::runtime {

class JoinStore {
 public:
  // What a row's rank is.
  enum class Order {
    kArrival,  // a number that rises. Rows stay for ever.
    kExpiry,   // the time after which it goes
    kValue,    // the hash of its bytes. Equal rows are copies of one entry, and may leave.
  };

  struct Run {
    engine::JoinRun rows;
    int64 key = 0;
    Fence fence;
    Fence from;  // its share is known to begin no later than here
    ItemPointerData place = {};
    bool is_changed = false;
    bool is_unsettled = false;
  };

  using Reader = JoinTable::Reader;
  using Visit = std::function<void(Run&)>;

  JoinStore(int table, Order order, bool counts_matches, const Context& context);

  [[nodiscard]] Order order() const { return order_; }
  [[nodiscard]] Reader reader() const { return Reader(table_); }
  void begin_step();

  // The run whose share has the position. It may be null if the key has no rows from there on.
  Run* find(int64 key, Fence position, Reader& reader);

  // The run in which a row of this rank belongs.
  Run& run_for(int64 key, int64 rank, Reader& reader);

  // Adds a row to the run that run_for() gave, which it may split.
  void insert(Run& run, int64 rank, std::string_view row, int64 matches);

  // To be told of any other change.
  void change(Run& run) {
    if (!std::exchange(run.is_changed, true)) changed_.push_back(&run);
    if (counts_matches_ && !std::exchange(run.is_unsettled, true)) unsettled_.push_back(&run);
  }
  [[nodiscard]] const std::vector<Run*>& changed() const { return changed_; }

  // If the side counts matches: those that have changed since the last call, or the last flush.
  std::vector<Run*> take_unsettled();

  // Visits the stored runs that are due before this time. The visitor must remove the rows that
  // have expired by then, as must have been done to those that have changed. It may flush and
  // discard.
  void each_due(int64 time, const Visit& visit);

  // After flush(): the earliest time at which a run is due.
  int64 next_due();

  [[nodiscard]] std::size_t bytes() const;
  void flush(engine::Arena& arena);
  void discard();

  // Both, in the middle of a step.
  void release(engine::Arena& arena);

 private:
  // In the order of their fences.
  using Runs = boost::container::small_vector<std::unique_ptr<Run>, 1>;
  // NOLINTNEXTLINE(bugprone-exception-escape): moving a small_vector never allocates
  struct Key {
    int64 key = 0;
    Runs runs = {};
  };

  Runs* cached(int64 key);
  Runs& cache(int64 key);
  Run& locate(Runs& runs, int64 key, Fence position, Reader& reader);
  Run& add_run(Runs& runs, int64 key, Fence from, Fence fence);
  Run& add_stored(Runs& runs, Fence from, const JoinTable::Row& row);
  Run& cut(Run& run, std::size_t place);
  void drop_if_spare(Run& run);
  [[nodiscard]] Fence fence_after(int64 rank, Fence next) const;
  [[nodiscard]] int64 due(const engine::JoinRun& rows) const;
  void write_changes(bool closes_runs, engine::Arena& arena);
  void write(std::span<Run* const> runs, engine::Arena& arena);

  JoinTable table_;
  Order order_;
  bool counts_matches_;

  engine::CountedMemory memory_;
  engine::HashIndex index_{&memory_};
  std::pmr::deque<Key> keys_{&memory_};
  std::size_t runs_ = 0;
  std::size_t emptied_ = 0;  // runs, since the cache was new
  std::vector<Run*> changed_;
  std::vector<Run*> unsettled_;

  // All the runs of any greater key are in the cache. With keys that rise, as IDs and times do, a
  // new one is then never looked for in the table.
  int64 whole_above_ = kGreatestRank;
  int64 greatest_key_ = kGreatestRank;  // no stored key is greater
  bool has_begun_ = false;              // a step, the first of which looks that up

  int64 floor_ = engine::kDawn;  // no run that has yet to be visited is due earlier
};

}  // namespace weir::runtime
