#include "engine/models/mining_schema.h"

#include <algorithm>

namespace weir::engine::models {
namespace {

class Treatment {
 public:
  // A segment's model takes its values as valid, unless it has a rule of its own for invalid ones.
  Treatment(const Element& field, const Symbol& source, bool is_input, Compilation& compilation)
      : name_(field.string("name")),
        type_(source.type),
        domain_(is_input || field.find("invalidValueTreatment") ? source.domain : nullptr),
        invalid_(field.choice<Invalid>("invalidValueTreatment",
                                       {{"returnInvalid", Invalid::kFail},
                                        {"asIs", Invalid::kKeep},
                                        {"asMissing", Invalid::kReplace},
                                        {"asValue", Invalid::kReplace}},
                                       "returnInvalid")),
        outliers_(field.choice<Outliers>("outliers",
                                         {{"asIs", Outliers::kKeep},
                                          {"asMissingValues", Outliers::kDrop},
                                          {"asExtremeValues", Outliers::kClamp}},
                                         "asIs")),
        low_(as_type(field.number("lowValue", -HUGE_VAL), type_)),
        high_(as_type(field.number("highValue", HUGE_VAL), type_)),
        for_missing_(compilation.optional_literal(field, "missingValueReplacement", type_)),
        // Its other values only say how the replacement was found.
        is_required_(field.find("missingValueTreatment") == "returnInvalid") {
    if (field.find("invalidValueTreatment") == "asValue")
      for_invalid_ = compilation.literal(field, field.string("invalidValueReplacement"), type_);
    if (outliers_ != Outliers::kKeep && (type_ == DataType::kString || low_ > high_))
      field.malformed("treats outliers, but has no range of numbers");
  }

  [[nodiscard]] bool changes_nothing() const {
    return domain_ == nullptr && outliers_ == Outliers::kKeep && is_missing(for_missing_) &&
           !is_required_;
  }

  void apply(const double* from, double* to, Selection rows, const Strings& strings) const {
    const bool takes_any_number = takes_any();
    for (const Row row : rows)
      to[row] = takes_any_number && !is_missing(from[row]) ? from[row] : treat(from[row], strings);
  }

 private:
  enum class Invalid : std::uint8_t { kFail, kKeep, kReplace };
  enum class Outliers : std::uint8_t { kKeep, kDrop, kClamp };

  [[nodiscard]] bool takes_any() const {
    return outliers_ == Outliers::kKeep &&
           (domain_ == nullptr ||
            (type_ != DataType::kInteger && type_ != DataType::kBoolean && domain_->valid.empty() &&
             domain_->invalid.empty() && domain_->missing.empty() && domain_->intervals.empty()));
  }

  [[nodiscard]] bool is_valid(double value) const {
    if (is_stray(value) || domain_->invalid.contains(key_of(value))) return false;
    if (type_ == DataType::kInteger && (value != std::floor(value) || std::isinf(value)))
      return false;
    if (type_ == DataType::kBoolean && value != 0 && value != 1) return false;
    return (domain_->valid.empty() && domain_->intervals.empty()) ||
           domain_->valid.contains(key_of(value)) ||
           std::ranges::any_of(domain_->intervals,
                               [&](const Interval& each) { return each.contains(value); });
  }

  [[nodiscard]] double treat(double value, const Strings& strings) const {
    if (domain_ != nullptr && (is_stray(value) || !is_missing(value))) {
      if (domain_->missing.contains(key_of(value))) {
        value = kMissing;
      } else if (!is_valid(value)) {
        if (invalid_ == Invalid::kReplace) {
          value = for_invalid_;
        } else if (invalid_ == Invalid::kFail || is_stray(value)) {
          throw_invalid("value " + in_quotes(text_of_value(value, type_, strings)) +
                        " is invalid for field " + in_quotes(name_) + " of the model");
        }
      }
    }
    if (outliers_ != Outliers::kKeep && (value < low_ || value > high_))
      value = outliers_ == Outliers::kDrop ? kMissing : std::clamp(value, low_, high_);
    if (!is_missing(value)) return value;
    if (is_required_) throw_invalid("field " + in_quotes(name_) + " of the model needs a value");
    return for_missing_;
  }

  std::string name_;
  DataType type_;
  std::shared_ptr<const Domain> domain_;
  Invalid invalid_;
  Outliers outliers_;
  double low_;
  double high_;
  double for_missing_;
  double for_invalid_ = kMissing;
  bool is_required_;
};

void compile_active_field(const Element& field, Scope& scope, Scope* outer) {
  Compilation& compilation = scope.compilation();
  const std::string_view name = field.string("name");
  Symbol symbol =
      outer != nullptr ? outer->field(field, "name") : compilation.data_field(field, name);
  if (outer == nullptr) {
    symbol.slot = compilation.new_slot();
    compilation.inputs.push_back({std::string(name), symbol.type, symbol.slot});
  }
  Treatment treatment(field, symbol, outer == nullptr, compilation);
  if (!treatment.changes_nothing()) {
    const Slot from = symbol.slot;
    // Other segments must still find the value as it was.
    if (outer != nullptr) symbol.slot = compilation.new_slot();
    scope.add_step(
        [treatment = std::move(treatment), from, to = symbol.slot](Sheet& sheet, Selection rows) {
          treatment.apply(sheet[from], sheet[to], rows, sheet.strings());
        });
  }
  scope.define(field, name, std::move(symbol));
}

}  // namespace

const Element* compile_mining_schema(const Element& schema, Scope& scope, Scope* outer) {
  enum class Usage : std::uint8_t { kActive, kTarget, kTraining };
  const Element* target = nullptr;
  for (const Element* field : schema.children("MiningField")) {
    field->skip_attributes({"optype", "importance"});
    const auto usage = field->choice<Usage>("usageType",
                                            {{"active", Usage::kActive},
                                             {"target", Usage::kTarget},
                                             {"predicted", Usage::kTarget},
                                             {"supplementary", Usage::kTraining},
                                             {"frequencyWeight", Usage::kTraining},
                                             {"analysisWeight", Usage::kTraining}},
                                            "active");
    if (usage == Usage::kActive) {
      compile_active_field(*field, scope, outer);
      continue;
    }
    // Scoring reads no value of such a field.
    field->skip_attributes({"name", "outliers", "lowValue", "highValue", "missingValueReplacement",
                            "missingValueTreatment", "invalidValueTreatment",
                            "invalidValueReplacement"});
    if (usage != Usage::kTarget) continue;
    if (target != nullptr) schema.refuse("a second target field");
    target = field;
  }
  return target;
}

}  // namespace weir::engine::models
