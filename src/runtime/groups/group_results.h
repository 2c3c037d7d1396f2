// Turns changed groups into rows of their table: final functions, HAVING and the select list.
// A group that HAVING rejects, or whose row cannot be computed, keeps a hidden row for its state.
#pragma once

#include "runtime/groups/group_cache.h"

namespace weir::runtime {

// It is itself the last operator of the final stages.
class GroupResults final : public Operator {
 public:
  GroupResults(const plan::Grouping& grouping, Context& context);

  // Returns the rows: the columns of the table, and those of the groups that are shown. A group
  // that is still open is hidden, and not computed.
  engine::Batch write(GroupCache& cache, std::span<const engine::GroupId> groups, bool are_open,
                      engine::Arena& arena);

  void push(const engine::Batch& batch, engine::Arena& arena) override;

  void describe(std::vector<Description>& lines) const override;

 private:
  void compute(GroupCache& cache, std::span<const engine::GroupId> groups, engine::Arena& arena);

  const plan::Grouping& grouping_;
  engine::Expressions outputs_;
  std::vector<std::unique_ptr<Operator>> stages_;

  // The rows being written, and the first of them that is being computed.
  struct Output {
    engine::Word* values;
    std::uint8_t* nulls;
  };
  std::vector<Output> rows_;
  engine::Word* hidden_ = nullptr;
  engine::Row offset_ = 0;
};

}  // namespace weir::runtime
