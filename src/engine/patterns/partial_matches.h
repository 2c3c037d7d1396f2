// Where the search for matches stands in one partition. See matcher.h.
#pragma once

#include "engine/bytes.h"
#include "engine/patterns/trail.h"
#include "engine/time.h"

namespace weir::engine {

struct PartialMatch {
  Automaton::Point point = 0;
  bool is_waiting = false;  // it has passed over a row since it last took one
  Run last;
};

// All that begins at one row. It is decided when it has no partial match left.
struct Attempt {
  Position start = 0;
  Position next = 0;                  // the row to try
  std::int64_t deadline = kNever;     // the latest time that a row of it may have
  std::vector<PartialMatch> partial;  // the preferred first, and all preferred to `best`
  std::optional<Run> best;
  std::vector<Run> shared;    // each after the one before it
  std::size_t compacted = 0;  // how many there were after compact()

  // Drops the shared runs that nothing leads to.
  void compact();
};

struct PartialMatches {
  std::vector<Attempt> attempts;  // by their starts
  Position next_start = 0;
  Position covered = 0;  // no match so far has this row or a later one
  std::int64_t matches = 0;

  // The first row that can still be part of a match.
  [[nodiscard]] Position first_needed() const {
    return attempts.empty() ? next_start : attempts[0].start;
  }

  [[nodiscard]] std::size_t bytes() const;

  void save(ByteWriter& out);

  // The rows from `first` to `end` are there. Throws CorruptData.
  void load(ByteReader& in, const Automaton& automaton, std::size_t variables, Position first,
            Position end);
};

}  // namespace weir::engine
