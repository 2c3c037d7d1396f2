// Rows of SQL values to stored batches and back.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "engine/batch_builder.h"
#include "engine/batch_decoder.h"
#include "pg/value_type.h"

namespace weir::pg {

namespace detail {
void append_converted(engine::BatchBuilder& builder, std::size_t column, const ValueType& type,
                      Datum value);
}  // namespace detail

// Adds a value to a builder's column, whose layout is type.stored_layout(). It may leave garbage in
// the current memory context. Raises, and throws if the builder runs out of memory.
inline void append_value(engine::BatchBuilder& builder, std::size_t column, const ValueType& type,
                         Datum value, bool is_null) {
  if (is_null) {
    builder.append_null(column);
  } else if (type.stored_as_text || (type.length == -1 && is_toasted(value))) {
    detail::append_converted(builder, column, type, value);
  } else {
    builder.append(column, type.by_value ? sign_extend(type, value) : value);
  }
}

// A stored column as values of the type, all in the arena. Throws.
engine::Column decode_column(const engine::BatchDecoder& decoder, std::size_t column,
                             const ValueType& type, engine::Arena& arena);

}  // namespace weir::pg
