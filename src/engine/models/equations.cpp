#include "engine/models/equations.h"

#include <algorithm>
#include <numbers>

#include "engine/selection.h"

namespace weir::engine::models {
namespace {

double inverse_link(Link link, double y) {
  switch (link) {
    case Link::kExp:
      return std::exp(y);
    case Link::kSoftmax:
    case Link::kLogit:
      return 1 / (1 + std::exp(-y));
    case Link::kProbit:
      return std::erfc(-y / std::numbers::sqrt2) / 2;
    case Link::kCloglog:
      return -std::expm1(-std::exp(y));
    case Link::kLoglog:
      return std::exp(-std::exp(-y));
    case Link::kCauchit:
      return 0.5 + std::atan(y) / std::numbers::pi;
    default:
      return y;
  }
}

void multiply_by(const Factor& factor, const Sheet& sheet, Selection rows, double* product) {
  const double* x = sheet[factor.slot];
  if (factor.kind != Factor::Kind::kPower) {
    const double for_missing = factor.kind == Factor::Kind::kIndicator ? kMissing : 0;
    for (const Row row : rows)
      product[row] *=
          is_missing(x[row]) ? for_missing : static_cast<double>(x[row] == factor.value);
  } else if (factor.value == 1) {
    for_each_row(rows, [&](std::size_t row) { product[row] *= x[row]; });
  } else {
    for (const Row row : rows)
      product[row] *= is_missing(x[row]) ? kMissing : std::pow(x[row], factor.value);
  }
}

bool lacks_a_field(const Equation& equation, const Sheet& sheet, Row row) {
  return std::ranges::any_of(equation.terms, [&](const Equation::Term& term) {
    return std::ranges::any_of(term.factors, [&](const Factor& factor) {
      return factor.kind != Factor::Kind::kIndicatorOrZero && is_missing(sheet[factor.slot][row]);
    });
  });
}

void evaluate_equation(const Equation& equation, Sheet& sheet, Selection rows, double* sum) {
  const Sheet::Scratch scratch(sheet);
  double* product = sheet.spare();
  for_each_row(rows, [&](std::size_t row) { sum[row] = equation.intercept; });
  for (const Equation::Term& term : equation.terms) {
    for_each_row(rows, [&](std::size_t row) { product[row] = term.coefficient; });
    for (const Factor& factor : term.factors) multiply_by(factor, sheet, rows, product);
    for_each_row(rows, [&](std::size_t row) { sum[row] += product[row]; });
  }
  for (const Row row : rows) {
    if (!std::isfinite(sum[row]) && !lacks_a_field(equation, sheet, row))
      throw_invalid("a regression equation of the model has no finite value");
  }
}

// Turns the sums of the equations into the probabilities of their classes, but for a last division.
void to_probabilities(Link link, bool is_ordinal, std::span<double> y) {
  if (link == Link::kSimplemax) return;
  if (link == Link::kSoftmax) {
    const double greatest = *std::max_element(y.begin(), y.end());
    for (double& each : y) each = std::exp(each - greatest);
    return;
  }
  // The last class has what the others leave. The equations of an ordinal target are cumulative.
  double so_far = 0;
  for (double& each : y.first(y.size() - 1)) {
    each = inverse_link(link, each) - (is_ordinal ? so_far : 0);
    if (y.size() == 2) each = std::clamp(each, 0.0, 1.0);
    so_far += each;
  }
  y.back() = 1 - so_far;
}

struct Classifier {
  Link link;
  bool is_ordinal;
  std::vector<Equation> equations;

  void operator()(Sheet& sheet, Selection rows, const Scores& scores) const {
    const std::size_t count = equations.size();
    double* sums = sheet.spare(kMissing, count);
    for (std::size_t i = 0; i < count; ++i)
      evaluate_equation(equations[i], sheet, rows, sums + i * sheet.rows());
    const std::span<double> y(sheet.arena().allocate<double>(count), count);
    for (const Row row : rows) {
      for (std::size_t i = 0; i < count; ++i) y[i] = sums[i * sheet.rows() + row];
      if (std::ranges::any_of(y, is_missing)) continue;
      to_probabilities(link, is_ordinal, y);
      std::ranges::fill(scores.shares(row), 0.0);
      for (std::size_t i = 0; i < count; ++i) scores.shares(row)[equations[i].place] = y[i];
      if (link == Link::kSoftmax || link == Link::kSimplemax) scores.normalize(row);
      scores.choose_likeliest(row);
    }
  }
};

}  // namespace

Scorer make_regression(const Element& model, std::string_view attribute, Link link,
                       std::vector<Equation> equations, const Target& target, Scope& scope) {
  if (target.purpose == Purpose::kRegression) {
    if (equations.size() != 1) model.malformed("needs exactly one equation to predict a number");
    if (link == Link::kSimplemax) model.refuse_value(attribute);
    return {[link, equation = std::move(equations.front())](Sheet& sheet, Selection rows,
                                                            const Scores& scores) {
      evaluate_equation(equation, sheet, rows, scores.values);
      if (link == Link::kNone) return;
      for (const Row row : rows) scores.values[row] = inverse_link(link, scores.values[row]);
    }};
  }
  if (equations.size() < 2) model.malformed("needs an equation for each of two classes or more");
  std::vector<bool> is_taken(target.classes.size());
  for (const Equation& equation : equations) {
    if (is_taken[equation.place]) model.malformed("has two equations for one class");
    is_taken[equation.place] = true;
  }
  if (link == Link::kExp) model.refuse_value(attribute);
  if (link > Link::kExp && equations.size() > 2 && !target.is_ordinal)
    model.refuse(std::string(attribute) + "=" + in_quotes(model.string(attribute)) +
                 " with more than two unordered classes");
  scope.compilation().widen(equations.size());
  return {Classifier{link, target.is_ordinal, std::move(equations)}};
}

}  // namespace weir::engine::models
