// What all kinds of model have in common.
#include "engine/models/scorer.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "engine/models/formula.h"
#include "engine/models/mining_schema.h"

namespace weir::engine::models {
namespace {

using ScoreStep = std::function<void(Sheet&, Selection, const Scores&)>;

struct ModelKind {
  std::string_view element;
  Scorer (*compile)(const Element&, Scope&, const SharedTarget&);
  bool regresses;
  bool classifies;
  bool clusters;
};

constexpr auto kModelKinds = std::to_array<ModelKind>({
    {"RegressionModel", compile_regression, true, true, false},
    {"GeneralRegressionModel", compile_general_regression, true, true, false},
    {"TreeModel", compile_tree, true, true, false},
    {"MiningModel", compile_ensemble, true, true, true},
    {"ClusteringModel", compile_clustering, false, false, true},
    {"NaiveBayesModel", compile_naive_bayes, false, true, false},
});

SharedTarget target_of(Purpose purpose, const Element* field, const SharedTarget& enclosing,
                       Compilation& compilation) {
  const std::string_view name = field == nullptr ? "" : field->string("name");
  if (enclosing != nullptr && enclosing->purpose == purpose &&
      (field == nullptr || enclosing->name.empty() || name == enclosing->name)) {
    return enclosing;
  }
  auto target = std::make_shared<Target>();
  target->purpose = purpose;
  target->name = name;
  target->type = purpose == Purpose::kRegression ? DataType::kDouble : DataType::kString;
  if (field == nullptr || purpose != Purpose::kClassification) return target;
  const Symbol symbol = compilation.data_field(*field, name);
  target->type = symbol.type;
  target->is_ordinal =
      field->find("optype") ? field->find("optype") == "ordinal" : symbol.domain->is_ordinal;
  compilation.keep_numbers(*field, symbol.domain->listed.size());
  for (const double value : symbol.domain->listed) target->class_of(*field, value, compilation);
  return target;
}

ScoreStep compile_rescaling(const Element& element) {
  using Round = double (*)(double);
  const Round round =
      !element.find("castInteger")
          ? nullptr
          : element.choice<Round>("castInteger",
                                  {{"round", [](double x) { return std::floor(x + 0.5); }},
                                   {"ceiling", [](double x) { return std::ceil(x); }},
                                   {"floor", [](double x) { return std::floor(x); }}});
  const double low = element.number("min", -HUGE_VAL);
  const double high = element.number("max", HUGE_VAL);
  if (low > high) element.malformed("has a min above its max");
  const Element* value = element.find_child("TargetValue");
  return [round, low, high, factor = element.number("rescaleFactor", 1),
          constant = element.number("rescaleConstant", 0),
          otherwise = value == nullptr ? kMissing : value->number("defaultValue", kMissing)](
             Sheet& /*sheet*/, Selection rows, const Scores& scores) {
    for (const Row row : rows) {
      double& x = scores.values[row];
      if (is_missing(x)) {
        x = otherwise;
        continue;
      }
      x = std::clamp(x, low, high) * factor + constant;
      if (round != nullptr) x = round(x);
    }
  };
}

// They stand in where the model has no prediction.
ScoreStep compile_priors(const Element& element, Target& target, Compilation& compilation) {
  std::vector<std::pair<std::size_t, double>> priors;
  for (const Element* each : element.children("TargetValue")) {
    each->skip_attributes({"displayValue"});
    each->skip_children({"Partition"});
    const std::size_t place = target.class_of(*each, each->string("value"), compilation);
    if (each->find("priorProbability")) priors.emplace_back(place, each->count("priorProbability"));
  }
  return [priors = std::move(priors)](Sheet& /*sheet*/, Selection rows, const Scores& scores) {
    for (const Row row : rows) {
      if (priors.empty() || !is_missing(scores.values[row])) continue;
      std::ranges::fill(scores.shares(row), 0.0);
      for (const auto& [place, prior] : priors) scores.shares(row)[place] = prior;
      scores.choose_likeliest(row);
    }
  };
}

ScoreStep compile_targets(const Element& model, Target& target, Compilation& compilation) {
  const Element* targets = model.find_child("Targets");
  if (targets == nullptr) return nullptr;
  if (target.purpose == Purpose::kClustering) targets->refuse();
  const Element& element = targets->child("Target");
  element.skip_attributes({"optype"});
  if (!target.name.empty() && element.find("field").value_or(target.name) != target.name)
    element.malformed("names a field that the model does not predict");
  element.skip_attributes({"field"});
  return target.purpose == Purpose::kRegression ? compile_rescaling(element)
                                                : compile_priors(element, target, compilation);
}

// An OutputField that is taken from the scores. `place` is that of a class, or else the winner's.
ScoreStep copy_of_share(Slot slot, std::optional<std::size_t> place) {
  return [slot, place](Sheet& sheet, Selection rows, const Scores& scores) {
    for (const Row row : rows) {
      if (is_missing(scores.values[row])) continue;
      sheet[slot][row] =
          scores.shares(row)[place ? *place : static_cast<std::size_t>(scores.values[row])];
    }
  };
}

ScoreStep copy_of_value(Slot slot, const SharedTarget& target) {
  return [slot, target](Sheet& sheet, Selection rows, const Scores& scores) {
    for (const Row row : rows) {
      const double value = scores.values[row];
      const bool is_place = target->purpose != Purpose::kRegression && !is_missing(value);
      sheet[slot][row] = is_place ? target->classes[static_cast<std::size_t>(value)] : value;
    }
  };
}

Formula compile_feature(const Element& field, Scope& scope, const Scorer& scorer,
                        std::optional<DataType> stated, std::vector<ScoreStep>& steps) {
  Target& target = *scorer.target;
  const std::string_view feature = field.find("feature").value_or("predictedValue");
  if (feature == "transformedValue" || feature == "decision") {
    field.skip_children({"Decisions"});
    return compile_formula(field.next_child("an expression"), scope, stated);
  }
  const bool clusters = target.purpose == Purpose::kClustering;
  const Slot slot = scope.compilation().new_slot();
  DataType type = DataType::kDouble;
  if (feature == "predictedValue" ||
      (clusters && (feature == "entityId" || feature == "clusterId"))) {
    type = target.type;
    steps.push_back(copy_of_value(slot, scorer.target));
  } else if (clusters ? feature == "affinity" || feature == "clusterAffinity" ||
                            feature == "entityAffinity"
                      : feature == "probability" && target.purpose == Purpose::kClassification) {
    std::optional<std::size_t> place;
    if (const std::optional<std::string_view> value = field.find("value"))
      place = target.class_of(field, *value, scope.compilation());
    steps.push_back(copy_of_share(slot, place));
  } else {
    field.refuse_value("feature");
  }
  return {type, [slot](Sheet& sheet, Selection rows, double* out) {
            for (const Row row : rows) out[row] = sheet[slot][row];
          }};
}

void compile_output(const Element& field, Scope& scope, Scorer& scorer,
                    std::vector<ScoreStep>& steps) {
  // The last four concern only association rules.
  field.skip_attributes({"displayName", "optype", "targetField", "ruleFeature", "algorithm",
                         "rankBasis", "rankOrder"});
  field.allow_only("rank", "1");
  field.allow_only("isMultiValued", "0");
  const std::optional<DataType> stated =
      field.find("dataType") ? std::optional(data_type_of(field)) : std::nullopt;
  Formula formula = compile_feature(field, scope, scorer, stated, steps);
  if (stated) formula = converted(std::move(formula), *stated, field);
  const Symbol symbol{scope.compilation().new_slot(), formula.type};
  steps.emplace_back([compute = std::move(formula.compute), slot = symbol.slot](
                         Sheet& sheet, Selection rows, const Scores& /*scores*/) {
    compute(sheet, rows, sheet[slot]);
  });
  scope.define(field, field.string("name"), symbol);
  scorer.outputs.push_back({&field, symbol, field.flag("isFinalResult", true)});
}

}  // namespace

std::size_t Target::class_of(const Element& element, std::string_view text,
                             Compilation& compilation) {
  return class_of(element, compilation.literal(element, text, type), compilation);
}

std::size_t Target::class_of(const Element& element, double value, Compilation& compilation) {
  if (type != DataType::kString && !std::isfinite(value))
    element.malformed("has a class that is not finite");
  if (type == DataType::kBoolean && value != 0 && value != 1)
    element.malformed("has a class that is not a boolean");
  const auto [entry, is_new] = places_.emplace(key_of(value), classes.size());
  if (is_new) {
    if (classes.size() == kMaxClasses)
      element.past_limit("more than " + std::to_string(kMaxClasses) + " classes or clusters");
    classes.push_back(value);
    compilation.widen(4);
  }
  return entry->second;
}

void Scores::normalize(Row row) const {
  const std::span<double> each = shares(row);
  const double sum = std::accumulate(each.begin(), each.end(), 0.0);
  if (sum == 0 || !std::isfinite(sum)) throw_invalid("the model gives no class any probability");
  for (double& share : each) share /= sum;
}

void Scores::choose_likeliest(Row row) const {
  const std::span<double> each = shares(row);
  if (each.empty()) return;
  values[row] = static_cast<double>(std::max_element(each.begin(), each.end()) - each.begin());
}

Scorer compile_model(const Element& model, Compilation& compilation, const Enclosure& enclosure,
                     const Element* global) {
  const Compilation::Level level(compilation, model);
  const auto* kind = std::ranges::find(kModelKinds, model.name(), &ModelKind::element);
  if (kind == kModelKinds.end()) model.refuse();
  const auto purpose =
      model.choice<Purpose>("functionName", {{"regression", Purpose::kRegression},
                                             {"classification", Purpose::kClassification},
                                             {"clustering", Purpose::kClustering}});
  if (!std::array{kind->regresses, kind->classifies, kind->clusters}[static_cast<int>(purpose)])
    model.refuse_value("functionName");
  if (!model.flag("isScorable", true)) model.refuse_value("isScorable");
  // The last asks for the rounding of floats, where we are more exact.
  model.skip_attributes({"modelName", "algorithmName", "x-mathContext"});
  model.skip_children({"ModelStats", "ModelExplanation"});

  Scope& fields = compilation.new_scope(enclosure.scope);
  const Element* predicted =
      compile_mining_schema(model.child("MiningSchema"), fields, enclosure.scope);
  fields.declare_derived(global);
  fields.declare_derived(model.find_child("LocalTransformations"));
  const SharedTarget target = target_of(purpose, predicted, enclosure.target, compilation);

  // Outputs have a scope of their own: the derived fields are computed first, and must not see
  // them.
  Scope& results = fields.nested();
  Scorer scorer = kind->compile(model, results, target);
  scorer.target = target;
  std::vector<ScoreStep> steps;
  steps.push_back(std::move(scorer.score));
  if (ScoreStep step = compile_targets(model, *target, compilation))
    steps.push_back(std::move(step));
  if (const Element* output = model.find_child("Output")) {
    Scope& own = results.nested();
    for (const Element* field : output->children("OutputField"))
      compile_output(*field, own, scorer, steps);
    // One of a chain's own outputs hides that of its last segment.
    std::unordered_set<std::string_view> names;
    std::ranges::reverse(scorer.outputs);
    std::erase_if(scorer.outputs, [&](const Scorer::Output& each) {
      return !names.insert(each.definition->string("name")).second;
    });
  }
  scorer.score = [prepare = fields.take_steps(), prepare_more = results.take_steps(),
                  steps = std::move(steps)](Sheet& sheet, Selection rows, const Scores& scores) {
    prepare(sheet, rows);
    prepare_more(sheet, rows);
    for (const ScoreStep& step : steps) {
      const Sheet::Scratch scratch(sheet);
      step(sheet, rows, scores);
    }
  };
  return scorer;
}

}  // namespace weir::engine::models
