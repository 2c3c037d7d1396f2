// One side of a running join: the rows that it keeps, and those that it passes on by themselves.
//
// A row without a match is not passed on at once, but is owed: until it expires or, if rows do not,
// until the side is flushed. A match that comes meanwhile then has nothing to take back, and no
// operator above sees a row of nulls that was only true between two changes of one step.
#pragma once

#include "plan/branches.h"
#include "runtime/joins/join_store.h"
#include "runtime/row_image.h"

namespace weir::runtime {

class JoinSide {
 public:
  JoinSide(const plan::Join& join, int number, Operator& next, Context& context);

  [[nodiscard]] const plan::Side& planned() const { return planned_; }
  [[nodiscard]] bool is_kept() const { return store_.has_value(); }
  JoinStore& store() { return *store_; }

  // Whether its rows are passed on by themselves: in any case, and with or without a match.
  [[nodiscard]] bool stands_alone() const { return shows(true) || shows(false); }
  [[nodiscard]] bool shows(bool with_match) const { return shows_[with_match ? 1 : 0]; }

  // What a row's entry has for its number of matches, if that is 0.
  [[nodiscard]] int64 no_matches() const {
    return shows(false) ? engine::JoinRun::kOwed : engine::JoinRun::kShown;
  }

  // These go between the side's columns of a batch and row images.
  const std::string_view* pack(const engine::Batch& batch, engine::Selection rows,
                               engine::Arena& arena) const;
  void unpack(std::span<const std::string_view> images, const engine::Batch& batch,
              engine::Arena& arena) const;
  [[nodiscard]] std::string_view all_nulls() const { return all_nulls_; }

  // For Join::due: when a row is known to have no match.
  [[nodiscard]] int64 due_alone(const engine::Batch& batch, engine::Row row) const;

  // Passes on the rows that are owed, unless they wait to expire.
  void settle(engine::Arena& arena);

  // Removes the rows that expire before this time, and passes on those that are owed.
  void expire(int64 time, engine::Arena& arena);

  [[nodiscard]] std::size_t bytes() const { return store_ ? store_->bytes() : 0; }
  [[nodiscard]] bool is_too_large() const { return bytes() > state_memory_bytes() / 2; }
  void flush(engine::Arena& arena);
  void discard();
  void release(engine::Arena& arena);

 private:
  class Unmatched;

  void pass_unmatched(std::span<const std::string_view> images, engine::Arena& arena);

  const plan::Join& join_;
  const plan::Side& planned_;
  Operator& next_;
  Context& context_;
  std::array<bool, 2> shows_;
  RowImages images_;
  std::string all_nulls_;
  std::optional<JoinStore> store_;
};

// A batch of pairs, or of rows without one, ends when their images are this large.
inline constexpr std::size_t kJoinBatchBytes = std::size_t{1} << 20U;

}  // namespace weir::runtime
