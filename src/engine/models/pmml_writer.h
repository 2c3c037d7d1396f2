// Writes the PMML of a learnt model. Its features are called f1, f2 and so on, as the fields of
// ROW() are, and what it predicts is called target.
#pragma once

#include <initializer_list>
#include <string>
#include <utility>
#include <vector>

#include "engine/models/learner.h"

namespace weir::engine::models {

class PmmlWriter {
 public:
  struct Attribute {
    Attribute(std::string_view name, std::string_view text) : name(name), value(text) {}
    // Throws ModelError if it is not finite.
    Attribute(std::string_view name, double number);

    std::string_view name;
    std::string value;
  };
  using Attributes = std::initializer_list<Attribute>;

  // Writes all that comes before the model.
  explicit PmmlWriter(const Learner& learner);

  static std::string feature(std::size_t index) { return "f" + std::to_string(index + 1); }

  // Names must outlive the writer.
  void open(std::string_view name, Attributes attributes = {});
  void close();
  void leaf(std::string_view name, Attributes attributes = {});
  void array(std::span<const double> numbers);

  // Of all features, and of the target if that is asked for.
  void mining_schema(bool has_target);

  // `weights` has the intercept last.
  void regression_table(std::span<const double> weights, const std::pmr::string* label = nullptr);

  // Closes whatever is open.
  std::string finish();

 private:
  void start_tag(std::string_view name, Attributes attributes);

  std::size_t features_;
  std::string text_;
  std::vector<std::string_view> open_;
};

}  // namespace weir::engine::models
