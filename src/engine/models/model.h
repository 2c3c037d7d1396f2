// A PMML document, compiled. It is immutable, and scores a column at a time.
#pragma once

#include <string>
#include <vector>

#include "engine/models/scorer.h"

namespace weir::engine::models {

class JsonbWriter;

class Model {
 public:
  // Throws ModelError, or what `recode` throws.
  explicit Model(std::string_view utf8, const Recode& recode = nullptr);

  // In the order of the MiningSchema.
  [[nodiscard]] std::span<const Field> inputs() const { return inputs_; }

  // How many rows to score at once, so that their columns stay small.
  [[nodiscard]] Row rows_at_once() const { return rows_at_once_; }

  // Empties a sheet. The caller then fills the slots of the inputs, with as_type() of a number or
  // with value_of_text().
  void start(Sheet& sheet, Row rows) const { sheet.start(rows, slots_, strings_); }

  // Gives each row's result as a jsonb in the arena. Throws ModelError.
  void score(Sheet& sheet, std::span<Word> results, Arena& arena) const;

 private:
  struct ClassKey {
    std::string text;
    std::size_t place;
  };

  void write_result(Sheet& sheet, const Scores& scores, Row row, JsonbWriter& out) const;

  Strings strings_;
  Scorer scorer_;
  std::vector<Field> inputs_;
  Slot slots_ = 0;
  Row rows_at_once_ = 1;

  // These are in the order of jsonb's keys.
  std::vector<Field> outputs_;
  std::vector<ClassKey> classes_;
  std::vector<std::string_view> output_keys_;
  std::vector<std::string_view> class_keys_;
};

}  // namespace weir::engine::models
