// From the features that weir.predict() is given to the inputs of a model.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "engine/kernels/function.h"
#include "engine/models/model.h"
#include "pg/error.h"

namespace weir::pg {

// Some rows of a call, which become the rows of a sheet in that order.
struct FeatureRows {
  std::span<const engine::Argument> arguments;  // those after the model
  engine::Selection rows;
  const engine::models::Model& model;
  engine::models::Sheet& sheet;
  int sqlstate;  // for features that do not fit the model
};

// All of this throws.
class Features {
 public:
  virtual ~Features() = default;

  // Leaves garbage in the current memory context.
  virtual void fill(const FeatureRows& rows) = 0;

  // Says that the next model may be another, even at the same address.
  virtual void forget_model() {}
};

// One argument, which is not null: JSON, a row or an array.
std::unique_ptr<Features> features_in_value(Oid type);

// An argument for each, as if they had been put in a row, an array or a jsonb object.
enum class Container : std::uint8_t { kRow, kArray, kObject };
struct FeatureColumn {
  std::string name;
  Oid type;
};
std::unique_ptr<Features> features_in_columns(Container container,
                                              std::vector<FeatureColumn> columns);

}  // namespace weir::pg
