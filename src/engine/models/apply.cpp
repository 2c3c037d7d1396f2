// Apply, and the built-in functions that it may name.
#include <algorithm>
#include <array>
#include <numbers>
#include <numeric>

#include "engine/models/formula.h"
#include "engine/selection.h"

namespace weir::engine::models {
namespace {

using Operands = std::span<double>;

enum class Family : std::uint8_t {
  kArithmetic,  // a missing operand makes the result missing, here and in the next two
  kTest,        // of numbers, with a boolean result
  kEquality,    // of any one type
  kAggregate,   // missing operands are left out
  kPresence,    // sees a missing operand
};

struct BuiltIn {
  std::string_view name;
  Family family;
  std::size_t least;
  std::size_t most;
  double (*compute)(Operands);
};

constexpr std::size_t kAny = ~std::size_t{0};

double truth(bool holds) { return holds ? 1 : 0; }
double sum_of(Operands x) { return std::accumulate(x.begin(), x.end(), 0.0); }
bool is_among_rest(Operands x) { return std::find(x.begin() + 1, x.end(), x[0]) != x.end(); }

double median_of(Operands x) {
  std::sort(x.begin(), x.end());
  return std::midpoint(x[(x.size() - 1) / 2], x[x.size() / 2]);
}

// The result has the sign of the divisor.
double modulo_of(Operands x) {
  const double rest = std::fmod(x[0], x[1]);
  return rest != 0 && (rest < 0) != (x[1] < 0) ? rest + x[1] : rest;
}

// A half goes up.
double round_of(Operands x) { return std::floor(x[0]) + truth(x[0] - std::floor(x[0]) >= 0.5); }

using enum Family;
constexpr auto kBuiltIns = std::to_array<BuiltIn>({
    {"+", kArithmetic, 2, 2, [](Operands x) { return x[0] + x[1]; }},
    {"-", kArithmetic, 2, 2, [](Operands x) { return x[0] - x[1]; }},
    {"*", kArithmetic, 2, 2, [](Operands x) { return x[0] * x[1]; }},
    {"/", kArithmetic, 2, 2, [](Operands x) { return x[0] / x[1]; }},
    {"modulo", kArithmetic, 2, 2, modulo_of},
    {"pow", kArithmetic, 2, 2, [](Operands x) { return std::pow(x[0], x[1]); }},
    {"hypot", kArithmetic, 2, 2, [](Operands x) { return std::hypot(x[0], x[1]); }},
    {"threshold", kArithmetic, 2, 2, [](Operands x) { return truth(x[0] > x[1]); }},
    {"abs", kArithmetic, 1, 1, [](Operands x) { return std::abs(x[0]); }},
    {"sqrt", kArithmetic, 1, 1, [](Operands x) { return std::sqrt(x[0]); }},
    {"exp", kArithmetic, 1, 1, [](Operands x) { return std::exp(x[0]); }},
    {"expm1", kArithmetic, 1, 1, [](Operands x) { return std::expm1(x[0]); }},
    {"ln", kArithmetic, 1, 1, [](Operands x) { return std::log(x[0]); }},
    {"ln1p", kArithmetic, 1, 1, [](Operands x) { return std::log1p(x[0]); }},
    {"log10", kArithmetic, 1, 1, [](Operands x) { return std::log10(x[0]); }},
    {"floor", kArithmetic, 1, 1, [](Operands x) { return std::floor(x[0]); }},
    {"ceil", kArithmetic, 1, 1, [](Operands x) { return std::ceil(x[0]); }},
    {"round", kArithmetic, 1, 1, round_of},
    {"rint", kArithmetic, 1, 1, [](Operands x) { return std::rint(x[0]); }},
    {"sin", kArithmetic, 1, 1, [](Operands x) { return std::sin(x[0]); }},
    {"cos", kArithmetic, 1, 1, [](Operands x) { return std::cos(x[0]); }},
    {"tan", kArithmetic, 1, 1, [](Operands x) { return std::tan(x[0]); }},
    {"asin", kArithmetic, 1, 1, [](Operands x) { return std::asin(x[0]); }},
    {"acos", kArithmetic, 1, 1, [](Operands x) { return std::acos(x[0]); }},
    {"atan", kArithmetic, 1, 1, [](Operands x) { return std::atan(x[0]); }},
    {"sinh", kArithmetic, 1, 1, [](Operands x) { return std::sinh(x[0]); }},
    {"cosh", kArithmetic, 1, 1, [](Operands x) { return std::cosh(x[0]); }},
    {"tanh", kArithmetic, 1, 1, [](Operands x) { return std::tanh(x[0]); }},
    {"erf", kArithmetic, 1, 1, [](Operands x) { return std::erf(x[0]); }},
    {"stdNormalCDF", kArithmetic, 1, 1,
     [](Operands x) { return std::erfc(-x[0] / std::numbers::sqrt2) / 2; }},
    {"min", kAggregate, 1, kAny, [](Operands x) { return *std::min_element(x.begin(), x.end()); }},
    {"max", kAggregate, 1, kAny, [](Operands x) { return *std::max_element(x.begin(), x.end()); }},
    {"sum", kAggregate, 1, kAny, sum_of},
    {"avg", kAggregate, 1, kAny,
     [](Operands x) { return sum_of(x) / static_cast<double>(x.size()); }},
    {"median", kAggregate, 1, kAny, median_of},
    {"product", kAggregate, 1, kAny,
     [](Operands x) { return std::accumulate(x.begin(), x.end(), 1.0, std::multiplies<>()); }},
    {"lessThan", kTest, 2, 2, [](Operands x) { return truth(x[0] < x[1]); }},
    {"lessOrEqual", kTest, 2, 2, [](Operands x) { return truth(x[0] <= x[1]); }},
    {"greaterThan", kTest, 2, 2, [](Operands x) { return truth(x[0] > x[1]); }},
    {"greaterOrEqual", kTest, 2, 2, [](Operands x) { return truth(x[0] >= x[1]); }},
    {"not", kTest, 1, 1, [](Operands x) { return truth(x[0] == 0); }},
    {"and", kTest, 2, kAny, [](Operands x) { return truth(std::ranges::count(x, 0.0) == 0); }},
    {"or", kTest, 2, kAny,
     [](Operands x) { return truth(std::ranges::count(x, 0.0) < std::ssize(x)); }},
    {"equal", kEquality, 2, 2, [](Operands x) { return truth(x[0] == x[1]); }},
    {"notEqual", kEquality, 2, 2, [](Operands x) { return truth(x[0] != x[1]); }},
    {"isIn", kEquality, 2, kAny, [](Operands x) { return truth(is_among_rest(x)); }},
    {"isNotIn", kEquality, 2, kAny, [](Operands x) { return truth(!is_among_rest(x)); }},
    {"isMissing", kPresence, 1, 1, [](Operands x) { return truth(is_missing(x[0])); }},
    {"isNotMissing", kPresence, 1, 1, [](Operands x) { return truth(!is_missing(x[0])); }},
});

// What an Apply gives in place of its function's result.
struct Fallbacks {
  double for_missing_operand;
  double for_missing_result;
  bool invalid_is_missing;

  Fallbacks(const Element& element, DataType type, Compilation& compilation)
      : for_missing_operand(compilation.optional_literal(element, "mapMissingTo", type)),
        for_missing_result(compilation.optional_literal(element, "defaultValue", type)),
        // A result that is no number cannot be kept as it is.
        invalid_is_missing(element.choice<bool>(
            "invalidValueTreatment",
            {{"returnInvalid", false}, {"asIs", false}, {"asMissing", true}}, "returnInvalid")) {}

  [[nodiscard]] double or_default(double value) const {
    return is_missing(value) ? for_missing_result : value;
  }
};

struct Application {
  const BuiltIn* function;
  std::vector<Formula> operands;
  Fallbacks fallbacks;

  void operator()(Sheet& sheet, Selection rows, double* out) const {
    const Sheet::Scratch scratch(sheet);
    const std::size_t count = operands.size();
    double* columns = sheet.spare(kMissing, count);
    for (std::size_t i = 0; i < count; ++i)
      operands[i].compute(sheet, rows, columns + i * sheet.rows());
    auto* values = sheet.arena().allocate<double>(count);
    for (const Row row : rows) {
      std::size_t present = 0;
      for (std::size_t i = 0; i < count; ++i) {
        values[present] = columns[i * sheet.rows() + row];
        present += is_missing(values[present]) && function->family != kPresence ? 0 : 1;
      }
      out[row] = fallbacks.or_default(result({values, present}));
    }
  }

  [[nodiscard]] double result(Operands present) const {
    if (present.size() < operands.size() && (function->family != kAggregate || present.empty() ||
                                             !is_missing(fallbacks.for_missing_operand))) {
      return fallbacks.for_missing_operand;
    }
    const double value = function->compute(present);
    const bool divides_by_zero = function->name == "/" && present[1] == 0;
    if (!std::isnan(value) && !divides_by_zero) return value;
    if (fallbacks.invalid_is_missing) return kMissing;
    throw_invalid("function " + in_quotes(function->name) + " of the model has an invalid result");
  }
};

// Each branch is computed only for its own rows.
Formula compile_if(const Element& element, Scope& scope, std::optional<DataType> wanted) {
  const std::vector<const Element*> parts = element.other_children();
  if (parts.size() < 2 || parts.size() > 3) element.malformed("needs two or three operands for if");
  Formula condition = compile_formula(*parts[0], scope, DataType::kBoolean);
  if (condition.type == DataType::kString) element.malformed("has a string for a condition");
  std::vector<Formula> branches;
  for (std::size_t i = 1; i < parts.size(); ++i)
    branches.push_back(compile_formula(*parts[i], scope, wanted));
  DataType type = branches.front().type;
  if (type != branches.back().type) {
    if (type == DataType::kString || branches.back().type == DataType::kString)
      element.malformed("has a string in one branch and a number in the other");
    type = DataType::kDouble;
  }
  scope.compilation().widen(2);
  return {type, [condition = std::move(condition), branches = std::move(branches),
                 fallbacks = Fallbacks(element, type, scope.compilation())](
                    Sheet& sheet, Selection rows, double* out) {
            const Sheet::Scratch scratch(sheet);
            double* holds = sheet.spare();
            condition.compute(sheet, rows, holds);
            for (const Row row : rows)
              out[row] = is_missing(holds[row]) ? fallbacks.for_missing_operand : kMissing;
            for (std::size_t i = 0; i < branches.size(); ++i) {
              const auto takes = [&](Row row) {
                return !is_missing(holds[row]) && (holds[row] != 0) == (i == 0);
              };
              branches[i].compute(sheet, keep_rows(rows, sheet.arena(), takes), out);
            }
            for (const Row row : rows) out[row] = fallbacks.or_default(out[row]);
          }};
}

}  // namespace

Formula compile_apply(const Element& element, Scope& scope, std::optional<DataType> wanted) {
  const std::string_view name = element.string("function");
  if (name == "if") return compile_if(element, scope, wanted);
  const auto* function = std::ranges::find(kBuiltIns, name, &BuiltIn::name);
  if (function == kBuiltIns.end()) element.refuse_value("function");

  const bool is_numeric = function->family == kArithmetic || function->family == kAggregate;
  std::vector<Formula> operands;
  for (const Element* part : element.other_children()) {
    const bool follows_first = !is_numeric && !operands.empty();
    operands.push_back(compile_formula(
        *part, scope, follows_first ? std::optional(operands.front().type) : std::nullopt));
    const bool is_string = operands.back().type == DataType::kString;
    if (is_string && function->family != kEquality && function->family != kPresence)
      element.refuse("function " + in_quotes(name) + " of a string");
    if (is_string != (operands.front().type == DataType::kString))
      element.malformed("compares a string with a number");
  }
  if (operands.size() < function->least || operands.size() > function->most)
    element.malformed("has the wrong number of operands for " + in_quotes(name));
  scope.compilation().widen(operands.size());
  const DataType type = is_numeric ? DataType::kDouble : DataType::kBoolean;
  return {type, Application{function, std::move(operands), {element, type, scope.compilation()}}};
}

}  // namespace weir::engine::models
