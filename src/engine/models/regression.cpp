// RegressionModel and GeneralRegressionModel, read into equations.
#include <algorithm>
#include <map>

#include "engine/models/equations.h"

namespace weir::engine::models {
namespace {

Equation read_table(const Element& table, Scope& scope) {
  Equation equation{table.number("intercept")};
  for (const Element* each : table.children("NumericPredictor")) {
    equation.terms.push_back({each->number("coefficient"),
                              {{Factor::Kind::kPower, scope.numeric_field(*each, "name"),
                                each->number("exponent", 1)}}});
  }
  for (const Element* each : table.children("CategoricalPredictor")) {
    const Symbol field = scope.field(*each, "name");
    const double value = scope.compilation().literal(*each, each->string("value"), field.type);
    equation.terms.push_back(
        {each->number("coefficient"), {{Factor::Kind::kIndicatorOrZero, field.slot, value}}});
  }
  for (const Element* each : table.children("PredictorTerm")) {
    each->skip_attributes({"name"});
    Equation::Term term{each->number("coefficient"), {}};
    for (const Element* field : each->children("FieldRef"))
      term.factors.push_back({Factor::Kind::kPower, scope.numeric_field(*field), 1});
    equation.terms.push_back(std::move(term));
  }
  return equation;
}

std::unordered_set<std::string_view> predictors_in(const Element* list) {
  std::unordered_set<std::string_view> names;
  if (list == nullptr) return names;
  for (const Element* each : list->children("Predictor")) names.insert(each->string("name"));
  return names;
}

// Each parameter stands for the product of its cells in the PPMatrix.
using Parameters = std::unordered_map<std::string_view, std::vector<Factor>>;

std::vector<Factor>& parameter_of(const Element& cell, Parameters& parameters) {
  const auto found = parameters.find(cell.string("parameterName"));
  if (found == parameters.end()) cell.malformed("names a parameter that is not in the list");
  return found->second;
}

Parameters read_parameters(const Element& model, Scope& scope) {
  Parameters parameters;
  for (const Element* each : model.child("ParameterList").children("Parameter")) {
    each->skip_attributes({"label", "referencePoint"});  // the latter is for Cox regression
    parameters[each->string("name")];
  }
  const auto factors = predictors_in(model.find_child("FactorList"));
  const auto covariates = predictors_in(model.find_child("CovariateList"));
  for (const Element* cell : model.child("PPMatrix").children("PPCell")) {
    std::vector<Factor>& product = parameter_of(*cell, parameters);
    const std::string_view name = cell->string("predictorName");
    if (factors.contains(name)) {
      const Symbol field = scope.field(*cell, "predictorName");
      product.push_back({Factor::Kind::kIndicator, field.slot,
                         scope.compilation().literal(*cell, cell->string("value"), field.type)});
    } else if (covariates.contains(name)) {
      product.push_back({Factor::Kind::kPower, scope.numeric_field(*cell, "predictorName"),
                         cell->number("value")});
    } else {
      cell->malformed("names " + in_quotes(name) + ", which is neither a factor nor a covariate");
    }
  }
  return parameters;
}

}  // namespace

Scorer compile_regression(const Element& model, Scope& scope, const SharedTarget& target) {
  model.skip_attributes({"modelType", "targetFieldName"});  // both deprecated, and for information
  const auto link = model.choice<Link>("normalizationMethod",
                                       {{"none", Link::kNone},
                                        {"softmax", Link::kSoftmax},
                                        {"simplemax", Link::kSimplemax},
                                        {"exp", Link::kExp},
                                        {"logit", Link::kLogit},
                                        {"probit", Link::kProbit},
                                        {"cloglog", Link::kCloglog},
                                        {"loglog", Link::kLoglog},
                                        {"cauchit", Link::kCauchit}},
                                       "none");
  std::vector<Equation> equations;
  for (const Element* table : model.children("RegressionTable")) {
    equations.push_back(read_table(*table, scope));
    if (target->purpose == Purpose::kClassification) {
      equations.back().place =
          target->class_of(*table, table->string("targetCategory"), scope.compilation());
    }
  }
  return make_regression(model, "normalizationMethod", link, std::move(equations), *target, scope);
}

Scorer compile_general_regression(const Element& model, Scope& scope, const SharedTarget& target) {
  Compilation& compilation = scope.compilation();
  const bool classifies = target->purpose == Purpose::kClassification;
  model.skip_attributes({"targetVariableName", "distribution", "distParameter", "modelDF"});
  model.skip_children({"PCovMatrix"});
  const std::string_view type = model.string("modelType");
  Link link = classifies ? Link::kSoftmax : Link::kNone;
  double offset = 0;
  if (type == "generalizedLinear") {
    link = model.choice<Link>("linkFunction", {{"identity", Link::kNone},
                                               {"log", Link::kExp},
                                               {"logit", Link::kLogit},
                                               {"probit", Link::kProbit},
                                               {"cloglog", Link::kCloglog},
                                               {"loglog", Link::kLoglog}});
    offset = model.number("offsetValue", 0);
  } else if (classifies ? type != "multinomialLogistic"
                        : type != "regression" && type != "generalLinear") {
    model.refuse_value("modelType");
  }

  Parameters parameters = read_parameters(model, scope);
  std::map<std::size_t, Equation> by_class;
  for (const Element* cell : model.child("ParamMatrix").children("PCell")) {
    cell->skip_attributes({"df"});
    if (classifies && !cell->find("targetCategory")) cell->refuse("a beta for all categories");
    const std::size_t place =
        classifies ? target->class_of(*cell, cell->string("targetCategory"), compilation) : 0;
    const std::vector<Factor>& factors = parameter_of(*cell, parameters);
    compilation.keep_numbers(*cell, 2 * factors.size());
    Equation& equation = by_class.try_emplace(place, Equation{offset, {}, place}).first->second;
    equation.terms.push_back({cell->number("beta"), factors});
  }

  // The reference category, whose sum is 0, comes last.
  std::optional<std::size_t> reference;
  if (classifies && model.find("targetReferenceCategory"))
    reference = target->class_of(model, model.string("targetReferenceCategory"), compilation);
  for (std::size_t place = 0; classifies && place < target->classes.size(); ++place) {
    if (by_class.contains(place) || reference == place) continue;
    if (reference) model.malformed("has no parameters for one of its categories");
    reference = place;
  }
  std::vector<Equation> equations;
  for (auto& [place, equation] : by_class) {
    if (place != reference) equations.push_back(std::move(equation));
  }
  if (reference) {
    by_class[*reference].place = *reference;
    equations.push_back(std::move(by_class[*reference]));
  }
  if (classifies && link != Link::kSoftmax && (equations.size() != 2 || !reference))
    model.malformed("needs parameters for one of two categories");
  return make_regression(model, "linkFunction", link, std::move(equations), *target, scope);
}

}  // namespace weir::engine::models
