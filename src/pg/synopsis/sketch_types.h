// The SQL types of sketches, and their errors.
#pragma once

#include "engine/synopsis/sketch.h"
#include "pg/error.h"

namespace weir::pg {

// Raises.
const engine::SketchKind& kind_of_sketch_type(Oid type);

// The sketch in a value's payload. Damage is an error of the value, and not of stored data. Throws.
engine::SketchPtr read_sketch(std::string_view bytes, const engine::SketchKind& kind);

[[noreturn]] void throw_as_server_error(const engine::SketchError& error);

// Runs `body`, and gives an engine::SketchError its SQLSTATE and its hint.
template <typename Body>
auto with_sketch_errors(Body body) {
  try {
    return body();
  } catch (const engine::SketchError& error) {
    throw_as_server_error(error);
  }
}

}  // namespace weir::pg
