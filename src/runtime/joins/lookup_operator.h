// What the operators that look events up in tables share: the choice between two ways.
//
// Probing hands the batch to the server, which finds the matches as it would for any join, usually
// by index. A hash table of the whole item is far cheaper for each event, but must be loaded, and
// again after each change to its tables. An operator probes until that has cost as much as loading
// would, and then loads; so by the planner's estimates it never spends more than twice what the
// better way would have.
#pragma once

#include "runtime/joins/table_cache.h"
#include "runtime/steps/common_work.h"

namespace weir::runtime {

class LookupOperator : public Relay {
 public:
  void begin_step() final;
  [[nodiscard]] std::size_t cached_bytes() const final {
    return cache_ ? cache_->bytes() / cache_.use_count() : 0;
  }
  void release_cache(engine::Arena& /*arena*/) final { use(nullptr); }

 protected:
  LookupOperator(const char* join, const plan::Lookup& lookup, plan::BatchQuery probe,
                 Operator& next, Context& context);

  // Each selected row's first match in `cache_`, by row; or null if this batch is to be probed.
  const TableCache::Index* find_in_cache(const engine::Batch& batch, engine::Arena& arena);

  const plan::Lookup& lookup_;

  BatchSelect probe_;
  std::shared_ptr<TableCache> cache_;

 private:
  void load_if_it_pays(std::size_t events, engine::Arena& arena);
  void use(std::shared_ptr<TableCache> cache);

  engine::Expressions keys_;
  bool may_load_;
  plan::PlannedSelect load_;
  std::string name_;                    // of the cache
  std::shared_ptr<CommonWork> search_;  // of this very cache
  Cost spent_ = 0;                      // on probes since the last load
};

// A filter that has a lookup.
std::unique_ptr<Operator> make_semi_join(const plan::Filter& filter, Operator& next,
                                         Context& context);

}  // namespace weir::runtime
