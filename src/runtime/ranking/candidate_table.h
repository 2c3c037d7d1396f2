// The table of a preference's rows. Each group has two *owners* in it: its band
// (engine/ranking/best_rows.h), and its reserve of beaten rows that may come back. An owner's rows
// are indexed by a key.
#pragma once

#include <functional>
#include <vector>

#include "engine/ranking/best_rows.h"
#include "pg/server.h"

namespace weir::runtime {

class CandidateTable {
 public:
  // What Candidate::place is: where the row is stored, if it is, and in which part.
  using Place = std::uint64_t;
  static constexpr Place kNowhere = 0;
  static constexpr Place kInReserve = Place{1} << 63U;

  enum class Part { kBand, kReserve };
  struct Owner {
    int64 group = 0;
    Part part = Part::kBand;
  };

  // One of plan::Plan::tables.
  CandidateTable(const char* storage, int number);

  // Sets the place of each. A row that leaves by time has that as its key, the latest first, and
  // any other its image's hash.
  void write(Owner owner, std::span<const engine::Candidate* const> rows);
  void erase(std::span<const Place> places);
  void erase_all(Owner owner);

  // Of a row that does not leave by time. Returns false if there is none.
  bool erase_one(Owner owner, std::string_view image);

  // A batch at a time, in the order of their keys, with only their images and places set. `visit`
  // may erase rows.
  void read(Owner owner, const std::function<void(std::span<engine::Candidate>)>& visit) const;

 private:
  Oid table_ = InvalidOid;
  Oid index_ = InvalidOid;
};

}  // namespace weir::runtime
