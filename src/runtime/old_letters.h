// What becomes of dead letters when a query is replaced. No event may end up both counted and
// waiting for a retry, or in two letters; and one that only a letter still has must not be lost.
// A letter does not say which event of the stream it was, so they are matched by their values.
#pragma once

#include <unordered_map>
#include <vector>

#include "runtime/dead_letters.h"

namespace weir::runtime {

class OldLetters {
 public:
  enum class Policy {
    kReplace,  // the new query is given all events again, or starts afresh
    kMerge,    // only some: those have the letters that it gives them, and the rest keep theirs
    kKeep,     // it inherits states that lack their events, so these are not played either
  };

  // Unless they are replaced, the view must be locked against steps. `streams` are the new query's.
  OldLetters(Oid view, Policy policy, std::span<const Oid> streams);

  [[nodiscard]] bool are_matched() const { return !counts_.empty(); }

  // Whether an event is to be left out. Each letter is matched once.
  bool withholds(stream::EventBatch& events, engine::Row row);

  // As the subtransaction of those calls ends.
  void end_step(bool is_committed);

  // Once all that the view had read is played: sorts out its letters, and those that this gave to
  // `query`.
  void settle(Oid query);

 private:
  struct Count {
    int64 letters = 0;
    int64 matched = 0;
  };

  template <typename Decide>
  void sort(Oid query, Decide decide);

  Oid view_;
  Policy policy_;
  std::vector<Oid> streams_;
  std::unordered_map<uint64, Count> counts_;  // by the event's hash
  std::vector<Count*> recent_;
};

}  // namespace weir::runtime
