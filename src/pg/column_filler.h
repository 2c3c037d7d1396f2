// Builds columns in an arena from the server's values, one at a time.
#pragma once

#include <span>

#include "pg/value_type.h"

namespace weir::pg {

class ColumnFiller {
 public:
  // All values are null at first.
  ColumnFiller(std::size_t columns, std::size_t rows, engine::Arena& arena)
      : arena_(&arena),
        rows_(rows),
        values_(arena.filled<engine::Word>(columns * rows, 0)),
        nulls_(arena.filled<std::uint8_t>(columns * rows, 1)),
        columns_(arena.allocate<engine::Column>(columns), columns) {
    for (std::size_t i = 0; i < columns; ++i) columns_[i] = {values_ + i * rows, nulls_ + i * rows};
  }

  // Copies the value. Raises and throws.
  void set(std::size_t column, engine::Row row, const ValueType& type, NullableDatum value) {
    if (value.isnull) return;
    values_[column * rows_ + row] = import_value(type, value.value, *arena_);
    nulls_[column * rows_ + row] = 0;
  }

  [[nodiscard]] std::span<engine::Column> columns() const { return columns_; }

 private:
  engine::Arena* arena_;
  std::size_t rows_;
  engine::Word* values_;
  std::uint8_t* nulls_;
  std::span<engine::Column> columns_;
};

}  // namespace weir::pg
