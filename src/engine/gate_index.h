// Finds the gates that admit each row of a batch, in a time that follows the matches and not the
// number of gates. A gate is filed under the one of its terms that best tells it from the others:
// single keys in a hash table, and ranges in an interval tree. Its other terms are tested after.
#pragma once

#include <deque>
#include <functional>

#include "engine/gate.h"
#include "engine/hash_index.h"

namespace weir::engine {

class GateIndex {
 public:
  // A gate's number is its place here. None admits all, and they outlive the index.
  explicit GateIndex(std::span<const Gate* const> gates);

  struct Match {
    std::uint32_t gate;
    Selection rows;  // counted from `first`
  };

  // Each gate that admits any of these rows. The result is good until the next call.
  using Columns = std::function<const Column&(int number)>;
  std::span<const Match> match(const Columns& columns, Row first, Row count);

  // For a caller that needs only one row of each gate: from now on, or no longer, it is left out.
  void set_muted(std::uint32_t gate, bool muted) { muted_[gate] = muted ? 1 : 0; }
  [[nodiscard]] bool is_muted(std::uint32_t gate) const { return muted_[gate] != 0; }
  void mute_on_match() { mutes_on_match_ = true; }

 private:
  struct Entry {
    KeyRange range;
    std::uint32_t gate = 0;
    std::int64_t highest = 0;  // in its subtree
  };

  // What is filed under one column. Both lists are sorted by their low ends.
  struct Shelf {
    GateColumn column;
    std::vector<Entry> points = {};
    HashIndex first_points{std::pmr::get_default_resource()};
    std::vector<Entry> ranges = {};  // a tree: the middle of each part is its root
  };

  void file(std::uint32_t gate, const Gate::Term& term);
  void search(const Shelf& shelf, const Columns& columns, Row first, Row count);
  template <typename Visit>
  static void each_holding(std::span<const Entry> tree, std::int64_t key, const Visit& visit);
  static std::int64_t find_highest(std::span<Entry> tree);

  std::vector<const Gate*> gates_;
  std::deque<Shelf> shelves_;
  std::vector<std::uint8_t> muted_;
  bool mutes_on_match_ = false;

  std::vector<std::vector<Row>> rows_;  // by gate
  std::vector<Match> matches_;
};

}  // namespace weir::engine
