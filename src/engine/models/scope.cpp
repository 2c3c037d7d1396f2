#include "engine/models/scope.h"

#include <utility>

#include "engine/models/formula.h"

namespace weir::engine::models {
namespace {

constexpr int kMaxNesting = 200;
constexpr std::size_t kMaxKeptNumbers = 16'000'000;

std::shared_ptr<const Domain> read_domain(const Element& field, DataType type, Strings& strings) {
  auto domain = std::make_shared<Domain>();
  domain->is_ordinal = field.choice<bool>(
      "optype", {{"categorical", false}, {"continuous", false}, {"ordinal", true}});
  if (field.flag("isCyclic", false)) field.refuse_value("isCyclic");
  for (const Element* interval : field.children("Interval")) {
    if (type == DataType::kString) interval->malformed("is in a field of strings");
    Interval& range = domain->intervals.emplace_back(*interval);
    range.low = as_type(range.low, type);
    range.high = as_type(range.high, type);
  }
  for (const Element* each : field.children("Value")) {
    each->skip_attributes({"displayValue"});
    auto* const set = each->choice<ValueSet*>(
        "property",
        {{"valid", &domain->valid}, {"invalid", &domain->invalid}, {"missing", &domain->missing}},
        "valid");
    const double value = value_of_text(each->string("value"), type, strings);
    if (set == &domain->valid && is_missing(value)) each->malformed("is not of its field's type");
    if (set->insert(key_of(value)).second && set == &domain->valid) domain->listed.push_back(value);
  }
  return domain;
}

}  // namespace

Interval::Interval(const Element& element)
    : low(element.number("leftMargin", -HUGE_VAL)), high(element.number("rightMargin", HUGE_VAL)) {
  using Ends = std::pair<bool, bool>;
  const auto ends = element.choice<Ends>("closure", {{"openOpen", {false, false}},
                                                     {"openClosed", {false, true}},
                                                     {"closedOpen", {true, false}},
                                                     {"closedClosed", {true, true}}});
  has_low = ends.first || !element.find("leftMargin");
  has_high = ends.second || !element.find("rightMargin");
}

DataType data_type_of(const Element& element, std::optional<DataType> otherwise) {
  if (otherwise && !element.find("dataType")) return *otherwise;
  return element.choice<DataType>("dataType", {{"string", DataType::kString},
                                               {"integer", DataType::kInteger},
                                               {"float", DataType::kFloat},
                                               {"double", DataType::kDouble},
                                               {"boolean", DataType::kBoolean}});
}

Scope& Scope::nested() { return compilation_.new_scope(this); }

void Scope::define(const Element& definition, std::string_view name, Symbol symbol) {
  if (derived_.contains(name) || !symbols_.emplace(name, std::move(symbol)).second)
    definition.malformed("defines " + in_quotes(name) + " a second time");
}

void Scope::declare_derived(const Element* transformations) {
  if (transformations == nullptr) return;
  for (const Element* field : transformations->children("DerivedField")) {
    const std::string_view name = field->string("name");
    if (symbols_.contains(name) || !derived_.emplace(name, field).second)
      field->malformed("defines " + in_quotes(name) + " a second time");
    derived_order_.push_back(name);
  }
  // Said now, since a call of a DefineFunction would otherwise be blamed first.
  for (const Element* other : transformations->other_children()) other->refuse();
}

std::optional<Symbol> Scope::find_own(std::string_view name) {
  if (const auto known = symbols_.find(name); known != symbols_.end()) return known->second;
  const auto derived = derived_.find(name);
  if (derived == derived_.end()) return std::nullopt;
  if (derived->second == nullptr) {
    throw ModelError(ModelError::Kind::kMalformed,
                     "PMML element DerivedField " + in_quotes(name) + " depends on itself");
  }
  const Element& definition = *std::exchange(derived->second, nullptr);
  return symbols_.emplace(name, compile_derived_field(definition, *this)).first->second;
}

Symbol Scope::field(const Element& user, std::string_view attribute) {
  const std::string_view name = user.string(attribute);
  for (Scope* scope = this; scope != nullptr; scope = scope->outer_) {
    if (std::optional<Symbol> symbol = scope->find_own(name)) return std::move(*symbol);
  }
  if (!compilation_.has_data_field(name))
    user.malformed("names " + in_quotes(name) + ", which is not defined");
  if (!compilation_.is_checking_unused())
    user.malformed("names " + in_quotes(name) + ", which is not active in the MiningSchema");
  return compilation_.data_field(user, name);
}

Slot Scope::numeric_field(const Element& user, std::string_view attribute) {
  const Symbol symbol = field(user, attribute);
  if (symbol.type == DataType::kString)
    user.malformed("needs a number, and " + in_quotes(user.string(attribute)) + " is a string");
  return symbol.slot;
}

Step Scope::take_steps() {
  return [steps = std::exchange(steps_, {})](Sheet& sheet, Selection rows) {
    for (const Step& step : steps) {
      const Sheet::Scratch scratch(sheet);
      step(sheet, rows);
    }
  };
}

void Scope::check_unused() {
  for (const std::string_view name : derived_order_) find_own(name);
}

Compilation::Compilation(const Element& dictionary, Strings& strings)
    : strings_(strings), dictionary_(dictionary) {
  dictionary.skip_attributes({"numberOfFields"});
  for (const Element* field : dictionary.children("DataField")) {
    if (!fields_.emplace(field->string("name"), DataField{field}).second)
      field->malformed("defines " + in_quotes(field->string("name")) + " a second time");
  }
}

Symbol Compilation::data_field(const Element& user, std::string_view name) {
  const auto found = fields_.find(name);
  if (found == fields_.end())
    user.malformed("names " + in_quotes(name) + ", which is not in the DataDictionary");
  DataField& field = found->second;
  if (!field.symbol) {
    const DataType type = data_type_of(*field.element);
    field.symbol = Symbol{0, type, read_domain(*field.element, type, strings_)};
  }
  return *field.symbol;
}

double Compilation::literal(const Element& element, std::string_view text, DataType type) {
  const double value = value_of_text(text, type, strings_);
  if (is_stray(value)) element.malformed("has " + in_quotes(text) + ", which is of the wrong type");
  return value;
}

double Compilation::optional_literal(const Element& element, std::string_view attribute,
                                     DataType type) {
  const std::optional<std::string_view> text = element.find(attribute);
  return text ? literal(element, *text, type) : kMissing;
}

void Compilation::keep_numbers(const Element& element, std::size_t count) {
  kept_ += count;
  if (kept_ > kMaxKeptNumbers)
    element.past_limit("tables of more than " + std::to_string(kMaxKeptNumbers) + " numbers");
}

Compilation::Level::Level(Compilation& compilation, const Element& element)
    : depth_(compilation.depth_) {
  if (depth_ == kMaxNesting) {
    element.past_limit("models, expressions and derived fields nested more than " +
                       std::to_string(kMaxNesting) + " deep");
  }
  ++depth_;
}

void Compilation::check_unused() {
  is_checking_unused_ = true;
  for (Scope& scope : scopes_) scope.check_unused();
  for (const Element* field : dictionary_.children("DataField")) {
    field->skip_attributes({"displayName", "optype", "dataType", "isCyclic"});
    field->skip_children({"Interval", "Value"});
  }
}

}  // namespace weir::engine::models
