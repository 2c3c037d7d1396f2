// The table of one side of a join (see plan/merges.cpp): a row for each engine::JoinRun.
//
// A key's runs divide the positions among them. Each has a fence, and holds what lies after the
// fence before it, up to its own. So a run that is deleted leaves its share to the next.
#pragma once

#include <limits>
#include <optional>
#include <utility>

#include "pg/rows.h"
#include "runtime/operator.h"

namespace weir::runtime {

inline constexpr int64 kLeastRank = std::numeric_limits<int64>::min();
inline constexpr int64 kGreatestRank = std::numeric_limits<int64>::max();

// A rank, and a serial number to order the runs that end in the same one.
using Fence = std::pair<int64, int64>;
inline constexpr Fence kLastFence{kGreatestRank, kGreatestRank};

// The first position in the share of the run that comes after this fence.
inline Fence after(Fence fence) {
  return fence.second == kGreatestRank ? Fence{fence.first + 1, kLeastRank}
                                       : Fence{fence.first, fence.second + 1};
}

class JoinTable {
 public:
  JoinTable(int number, const Context& context);

  struct Row {
    int64 key = 0;
    Fence fence;
    int64 due = engine::kNever;  // when it next has to be looked at
    std::string_view bytes = {};
    ItemPointerData place = {};  // invalid until it has been written
  };

  // Inserts or replaces at most a batch of rows, and sets their places.
  void write(std::span<Row> rows, engine::Arena& arena);
  void erase(std::span<const ItemPointerData> places) const;

  // kLeastRank if there is none.
  [[nodiscard]] int64 greatest_key() const;

  // Opens its scans when it needs them. They may stay open across subtransactions; after an error,
  // the abort closes them. A row's bytes are good until the next call.
  class Reader {
   public:
    explicit Reader(const JoinTable& table) : table_(table) {}

    // The key's run whose share has this position.
    std::optional<Row> find(int64 key, Fence position);

    // The runs that are due from one time on and before another, earliest first.
    void start_due(int64 from, int64 below);
    std::optional<Row> next_due();

    void end();

   private:
    pg::RowView first(int64 key, StrategyNumber by_rank, Fence position);
    std::optional<Row> read(pg::RowView row);

    const JoinTable& table_;
    std::optional<pg::OrderedScan> by_key_;
    std::optional<pg::OrderedScan> by_due_;
    std::string detoasted_;

    // What find() last returned, if the scan can go on from there to the key's next run.
    struct Stop {
      int64 key = 0;
      Fence fence;
      uint64 writes = 0;
    };
    std::optional<Stop> stop_;
  };

 private:
  Oid table_ = InvalidOid;
  Oid key_index_ = InvalidOid;
  uint64 writes_ = 0;
  int number_;
  const char* storage_;
};

}  // namespace weir::runtime
