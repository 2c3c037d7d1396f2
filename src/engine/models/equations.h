// Linear equations, and the ways from their sums to a prediction. Both of PMML's elements for
// regression come down to these.
#pragma once

#include "engine/models/scorer.h"

namespace weir::engine::models {

struct Factor {
  enum class Kind : std::uint8_t {
    kPower,           // the field to the power of `value`
    kIndicator,       // whether the field is `value`
    kIndicatorOrZero  // the same, but 0 and not missing if the field is missing
  };
  Kind kind;
  Slot slot;
  double value;
};

struct Equation {
  struct Term {
    double coefficient;
    std::vector<Factor> factors;
  };
  double intercept = 0;
  std::vector<Term> terms = {};
  std::size_t place = 0;  // of its class
};

enum class Link : std::uint8_t {
  kNone,
  kSoftmax,
  kSimplemax,
  kExp,
  kLogit,
  kProbit,
  kCloglog,
  kLoglog,
  kCauchit,
};

// `attribute` is the one of `model` that names the link, for refusing one that does not fit.
Scorer make_regression(const Element& model, std::string_view attribute, Link link,
                       std::vector<Equation> equations, const Target& target, Scope& scope);

}  // namespace weir::engine::models
