// Bytes that sort as values do, so that states can be compared without knowing their type. Stored
// states depend on these forms.
#pragma once

#include "pg/value_type.h"

namespace weir::pg {

class OrderKey {
 public:
  // Refuses a type that has no such form. Raises.
  explicit OrderKey(const ValueType& type);

  // By row, in the arena. None of the rows is null. It resets `scratch`, and throws.
  const std::string_view* of(const engine::Column& column, engine::Selection rows,
                             MemoryContext scratch, engine::Arena& arena) const;

 private:
  ValueType type_;
};

}  // namespace weir::pg
