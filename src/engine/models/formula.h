// PMML's expressions, as used in derived and output fields.
#pragma once

#include "engine/models/scope.h"

namespace weir::engine::models {

struct Formula {
  DataType type;
  // Writes the given rows of `out`, and no others.
  std::function<void(Sheet&, Selection, double* out)> compute;
};

// `wanted` is the type for a constant or a table that does not state its own.
Formula compile_formula(const Element& element, Scope& scope, std::optional<DataType> wanted);
Formula compile_apply(const Element& element, Scope& scope, std::optional<DataType> wanted);

// The same values as another type. `field` is the element that asks for that.
Formula converted(Formula formula, DataType type, const Element& field);

// Adds the step that computes it to the scope, but does not define its name.
Symbol compile_derived_field(const Element& field, Scope& scope);

}  // namespace weir::engine::models
