// The state in a group's row: a format version; the group's ID, if it has one; how many rows it
// has, if they can leave; and for each aggregate its pg::AggregateMethod, and the length and the
// bytes of what it saved.
#pragma once

#include <string_view>

#include "engine/bytes.h"
#include "plan/layout.h"

namespace weir::runtime {

inline constexpr std::uint8_t kGroupStateVersion = 1;

// Throws engine::CorruptData.
class GroupStateReader {
 public:
  GroupStateReader(std::string_view state, const plan::Grouping& grouping,
                   const plan::GroupLayout& layout)
      : in_(state), next_(grouping.aggregates.begin()) {
    if (in_.fixed<std::uint8_t>() != kGroupStateVersion)
      throw engine::CorruptData("unknown state version");
    if (layout.has_ids) id = static_cast<int64>(in_.varint());
    if (grouping.retracts) rows = static_cast<int64>(in_.varint());
  }

  // What each aggregate saved, in turn.
  std::string_view next() {
    if (in_.fixed<pg::AggregateMethod>() != (next_++)->method)
      throw engine::CorruptData("a state belongs to another aggregate");
    return in_.sized();
  }

  [[nodiscard]] bool at_end() const { return in_.remaining() == 0; }

  int64 id = 0;
  int64 rows = 0;

 private:
  engine::ByteReader in_;
  const plan::AggregateCall* next_;
};

}  // namespace weir::runtime
