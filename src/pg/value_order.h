// The order of a type's values under one of its sort operators. The commonest types are compared
// without calling the server.
#pragma once

#include "pg/memory.h"
#include "pg/value_type.h"

extern "C" {
#include "utils/sortsupport.h"
}

namespace weir::pg {

class ValueOrder {
 public:
  enum class Method : std::uint8_t { kInteger, kFloat4, kFloat8, kNumeric, kServer };

  // That of a bigint.
  ValueOrder() = default;

  // It allocates in the current memory context, and resets `garbage` as it compares. Raises.
  ValueOrder(const ValueType& type, Oid order, bool nulls_first, MemoryContext garbage);

  [[nodiscard]] Method method() const { return method_; }

  // Throws.
  [[nodiscard]] int compare(NullableDatum left, NullableDatum right) const {
    if (left.isnull || right.isnull)
      return left.isnull == right.isnull ? 0 : left.isnull == nulls_first_ ? -1 : 1;
    if (descends_) std::swap(left, right);
    if (method_ != Method::kInteger) return compare_values(left.value, right.value);
    return left.value == right.value                                          ? 0
           : static_cast<int64>(left.value) < static_cast<int64>(right.value) ? -1
                                                                              : 1;
  }

 private:
  [[nodiscard]] int compare_values(engine::Word left, engine::Word right) const;

  Method method_ = Method::kInteger;
  bool descends_ = false;
  bool nulls_first_ = false;
  SortSupport support_ = nullptr;  // for kServer
  MemoryContext garbage_ = nullptr;
};

}  // namespace weir::pg
