// The arithmetic of row_number(), rank() and dense_rank(). Rows that sort alike are peers, and the
// first of each set of peers is its leader.
#pragma once

#include <array>
#include <cstdint>
#include <limits>

#include "engine/no_postgres.h"

namespace weir::engine {

enum Ranking : std::uint8_t { kRowNumber, kRank, kDenseRank };
inline constexpr std::array kRankings{kRowNumber, kRank, kDenseRank};

// What a run of sorted rows adds up to. The tally of two runs is the sum of theirs, in their order.
struct Tally {
  std::int64_t rows = 0;
  std::int64_t leaders = 0;
  std::int64_t ahead = 0;  // the rows before its last leader

  Tally operator+(const Tally& next) const {
    return {rows + next.rows, leaders + next.leaders, next.leaders > 0 ? rows + next.ahead : ahead};
  }

  // That of the last row, if the run begins with the first. It never falls as the run grows.
  [[nodiscard]] std::int64_t number(Ranking ranking) const {
    return ranking == kRowNumber ? rows : ranking == kRank ? ahead + 1 : leaders;
  }
};

struct RankRange {
  static constexpr std::int64_t kEndless = std::numeric_limits<std::int64_t>::max();
  std::int64_t first = 1;
  std::int64_t last = kEndless;

  [[nodiscard]] bool is_all() const { return first <= 1 && last == kEndless; }
};

// Which rows are shown, and with which of their numbers. Both are by Ranking.
struct RankFilter {
  std::array<RankRange, kRankings.size()> ranges = {};
  std::array<bool, kRankings.size()> shows = {};

  // These take the tally of all rows up to and including one.
  [[nodiscard]] bool is_before(const Tally& row) const {
    return row.rows < ranges[kRowNumber].first || row.number(kRank) < ranges[kRank].first ||
           row.leaders < ranges[kDenseRank].first;
  }
  [[nodiscard]] bool is_after(const Tally& row) const {
    return row.rows > ranges[kRowNumber].last || row.number(kRank) > ranges[kRank].last ||
           row.leaders > ranges[kDenseRank].last;
  }
  [[nodiscard]] bool holds(const Tally& row) const { return !is_before(row) && !is_after(row); }

  [[nodiscard]] bool depends_on(Ranking ranking) const {
    return shows[ranking] || !ranges[ranking].is_all();
  }
};

}  // namespace weir::engine
