// Reduces a row's join keys to one number, which is stored and so never changes. Rows that can
// match have the same. Unless plan::is_exact_key(), others may too, and the residual tells them
// apart.
#pragma once

#include "plan/branches.h"
#include "runtime/operator.h"

namespace weir::runtime {

class JoinKeys {
 public:
  JoinKeys(const plan::Join& join, const Context& context);

  struct Numbers {
    engine::Selection rows;  // those that have no null which keeps them from matching
    const engine::Word* by_row = nullptr;
  };
  Numbers of(int side, const engine::Batch& batch, engine::Arena& arena) const;

 private:
  struct Key {
    pg::ValueType type;
    pg::KeyMethod method = pg::KeyMethod::kWord;
    FmgrInfo* hash = nullptr;  // for kHashed
  };

  static void mix(const Key& key, const engine::Word* values, engine::Selection rows,
                  engine::Word* hashes);

  const plan::Join& join_;
  std::vector<Key> keys_;
  bool is_exact_;
};

}  // namespace weir::runtime
