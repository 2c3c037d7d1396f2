// Turns changed groups into rows of the result table: final functions, HAVING and the select list.
// A group that HAVING rejects, or whose row cannot be computed, keeps a hidden row for its state.
#pragma once

#include "runtime/group_cache.h"

namespace weir::runtime {

// It is itself the last operator of the final stages.
class GroupResults final : public Operator {
 public:
  explicit GroupResults(Context& context);

  // Returns whether a row that is or was shown has been written.
  bool write(GroupCache& cache, std::span<const engine::GroupId> groups, engine::Arena& arena);

  void push(const engine::Batch& batch, engine::Arena& arena) override;

  void describe(std::vector<Description>& lines) const override;

 private:
  void compute(GroupCache& cache, std::span<const engine::GroupId> groups, engine::Arena& arena);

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
