// Rows of SQL values to stored batches and back.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "engine/batch_builder.h"
#include "engine/batch_decoder.h"
#include "pg/value_type.h"

namespace weir::pg {

// Adds a value to a builder's column, whose layout is type.stored_layout(). Raises.
void append_value(engine::BatchBuilder& builder, std::size_t column, const ValueType& type,
                  Datum value, bool is_null);

// A stored column as values of the type, all in the arena. Throws.
engine::Column decode_column(const engine::BatchDecoder& decoder, std::size_t column,
                             const ValueType& type, engine::Arena& arena);

}  // namespace weir::pg
