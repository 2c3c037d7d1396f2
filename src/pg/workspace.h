// The server memory that evaluation borrows, by lifetime.
#pragma once

#include <cstdint>

#include "pg/memory.h"

namespace weir::pg {

class Workspace {
 public:
  // For ExprStates, FmgrInfos and the like, which must not outlive a transaction or be used again
  // after an error. Their holders build them on first use, and again when generation() has moved.
  [[nodiscard]] MemoryContext executor() const { return executor_.get(); }
  [[nodiscard]] std::uint64_t generation() const { return generation_; }

  // For the garbage of one call. Anyone may reset it, so results are copied to the arena first.
  [[nodiscard]] MemoryContext scratch() const { return scratch_.get(); }

  // Called at the end of each transaction, and after each error.
  void reset() {
    ++generation_;
    executor_.reset();
    scratch_.reset();
  }

 private:
  OwnedContext executor_{"pg_weir executor"};
  OwnedContext scratch_{"pg_weir scratch"};
  std::uint64_t generation_ = 1;
};

}  // namespace weir::pg
