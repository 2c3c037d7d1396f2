// One model element of a document, compiled: the whole document's, or a segment's.
#pragma once

#include "engine/models/scope.h"

namespace weir::engine::models {

inline constexpr std::size_t kMaxClasses = 1000;

enum class Purpose : std::uint8_t { kRegression, kClassification, kClustering };

// What a model predicts. An ensemble shares it with those segments that predict the same, so it
// can gain classes until the whole document is compiled.
struct Target {
  Purpose purpose = Purpose::kRegression;
  std::string name;
  DataType type = DataType::kDouble;
  bool is_ordinal = false;
  std::vector<double> classes;  // the categories, or the IDs of the clusters

  // The place in `classes` of a value that an element spells, which is added if it is new.
  std::size_t class_of(const Element& element, std::string_view text, Compilation& compilation);
  std::size_t class_of(const Element& element, double value, Compilation& compilation);

 private:
  std::unordered_map<std::uint64_t, std::size_t> places_;
};

struct Scores {
  // All missing, in the sheet's spare memory.
  Scores(Sheet& sheet, const Target& target)
      : classes(target.classes.size()),
        values(sheet.spare()),
        all_shares_(sheet.spare(kMissing, classes)) {}

  // Each class's probability, or the distance to each cluster; missing where that is not known.
  [[nodiscard]] std::span<double> shares(Row row) const {
    return {all_shares_ + row * classes, classes};
  }

  // Divides a row's shares by their sum.
  void normalize(Row row) const;

  // Predicts the class with the greatest share, and of several the first.
  void choose_likeliest(Row row) const;

  std::size_t classes;
  double* values;  // the number that is predicted, or the place of the class

 private:
  double* all_shares_;
};

struct Scorer {
  // Writes those of the given rows for which there is a prediction.
  std::function<void(Sheet&, Selection, const Scores&)> score;
  bool has_shares = true;

  struct Output {
    const Element* definition;  // good until the compilation ends
    Symbol symbol;
    bool is_final;
  };
  std::vector<Output> outputs = {};
  std::shared_ptr<Target> target = nullptr;
};

// The scope and the target of the ensemble that a model is a segment of.
struct Enclosure {
  Scope* scope = nullptr;
  std::shared_ptr<Target> target = nullptr;
};

// Any model, with its schema, transformations, Targets and Output. `global` is the document's
// TransformationDictionary, for the outermost model.
Scorer compile_model(const Element& model, Compilation& compilation, const Enclosure& enclosure,
                     const Element* global = nullptr);

// What is particular to each kind.
using SharedTarget = std::shared_ptr<Target>;
Scorer compile_regression(const Element& model, Scope& scope, const SharedTarget& target);
Scorer compile_general_regression(const Element& model, Scope& scope, const SharedTarget& target);
Scorer compile_tree(const Element& model, Scope& scope, const SharedTarget& target);
Scorer compile_ensemble(const Element& model, Scope& scope, const SharedTarget& target);
Scorer compile_clustering(const Element& model, Scope& scope, const SharedTarget& target);
Scorer compile_naive_bayes(const Element& model, Scope& scope, const SharedTarget& target);

}  // namespace weir::engine::models
