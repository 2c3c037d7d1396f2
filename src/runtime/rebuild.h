// Runs a query inside a command, on storage that nobody else can see yet. Its steps are
// subtransactions, so that one which an event makes fail can be done again with care.
#pragma once

#include "runtime/groups/heir.h"
#include "runtime/old_letters.h"
#include "stream/merged_reader.h"

namespace weir::runtime {

class Rebuild {
 public:
  // `query` and `options` are as for a Program. The streams' tails must be locked.
  Rebuild(Oid query, const List* options, std::span<const catalog::Position> start);

  // One step, in which `work` may do anything to the program. It may be called twice.
  void step(const std::function<void(Program&)>& work);

  // Plays all that comes before the point that a view has reached, whichever streams it reads.
  void catch_up_with(Oid view);

  // Plays all that is committed, and brings the clocks up to now.
  void catch_up();

  // These apply to the events that are played from now on. Either may be null.
  void set_past(OldLetters* letters, const plan::Inheritance* inheritance);

  [[nodiscard]] std::span<catalog::Position> positions() { return positions_; }

 private:
  void play_until(stream::Place limit, std::vector<stream::Stretch> stretches);
  void play(std::span<const stream::Delivery> deliveries);
  std::vector<stream::Delivery> without_letters(std::span<const stream::Delivery> deliveries);

  Oid query_;
  const List* options_;
  bool pause_on_error_;
  std::vector<catalog::Position> positions_;
  std::unique_ptr<Program> program_;
  OldLetters* letters_ = nullptr;
  const plan::Inheritance* inheritance_ = nullptr;
  pg::OwnedContext scratch_{"pg_weir batch"};
};

}  // namespace weir::runtime
