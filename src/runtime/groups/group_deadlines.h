// What time does to groups: they close with their window, and go with their ttl or tilt level.
//
// A deadline is kept with the group's row, and found again through its index. A group is open for
// as long as it has a deadline to close.
#pragma once

#include "runtime/groups/group_cache.h"

namespace weir::runtime {

class GroupDeadlines {
 public:
  explicit GroupDeadlines(const plan::Grouping& grouping);

  [[nodiscard]] bool closes() const { return closing_ >= 0; }

  // To be called before the rows update their groups. If a group had expired before one of them
  // came, this restarts it, and takes its earlier rows out of `inputs`.
  void apply(GroupCache& cache, const engine::Batch& batch, const engine::GroupId* groups,
             std::span<CallInput> inputs, Context& context, engine::Arena& arena) const;

  // Closes the groups whose time has come. Those that are empty or have expired are `gone`.
  struct Fates {
    std::span<const engine::GroupId> gone, open, others;
  };
  Fates sort_out(GroupCache& cache, std::span<const engine::GroupId> groups, engine::Time time,
                 engine::Arena& arena) const;

  [[nodiscard]] engine::Alarm alarm(const plan::TableLayout& layout, KeyedTable* cached,
                                    const Context& context) const;

  // Completes "a row for each group".
  [[nodiscard]] std::string describe(bool is_stage) const;

 private:
  const plan::Grouping& grouping_;
  int closing_ = -1;
};

}  // namespace weir::runtime
