// A stored learner is a version, its Setup, its number of rows, its labels, and then what its
// algorithm writes. Numbers are little-endian doubles.
#include "engine/models/learner.h"

#include <algorithm>

#include "engine/models/model_error.h"
#include "engine/seal.h"

namespace weir::engine::models {
namespace {

constexpr std::uint8_t kLearnerVersion = 1;

[[noreturn]] void throw_limit(const std::string& message) {
  throw ModelError(ModelError::Kind::kLimit, message);
}

bool has_labels(Algorithm algorithm) {
  return algorithm == Algorithm::kLogisticRegression || algorithm == Algorithm::kHoeffdingTree;
}

void check_number(double value) {
  if (std::abs(value) <= kMaxMagnitude) return;
  throw_invalid("cannot learn from " + number_text(value) + ", which is not between -" +
                number_text(kMaxMagnitude) + " and " + number_text(kMaxMagnitude));
}

void check_label(std::string_view label, DataType type) {
  if (label.size() > kMaxLabelBytes)
    throw_limit("a label has more than " + std::to_string(kMaxLabelBytes) + " bytes");
  const auto is_control = [](unsigned char byte) {
    return byte < ' ' && byte != '\t' && byte != '\n' && byte != '\r';
  };
  if (std::ranges::any_of(label, is_control) || label.find("\xEF\xBF\xBE") != label.npos ||
      label.find("\xEF\xBF\xBF") != label.npos) {
    throw_invalid("a label has a character that XML does not allow");
  }
  if (type == DataType::kInteger && !(std::abs(parse_number(label).value_or(kMissing)) < 0x1p53))
    throw_invalid("label " + std::string(label) + " is too large, unless it is cast to text");
}

}  // namespace

Learner& Learner::make(const Setup& setup, std::pmr::memory_resource* memory) {
  if (setup.features == 0) throw_invalid("cannot learn from an empty array of features");
  if (setup.features > kMaxFeatures)
    throw_limit("cannot learn from more than " + std::to_string(kMaxFeatures) + " features");
  switch (setup.algorithm) {
    case Algorithm::kLinearRegression:
      return *new_linear_regression(setup, memory);
    case Algorithm::kLogisticRegression:
      return *new_logistic_regression(setup, memory);
    case Algorithm::kKMeans:
      return *new_kmeans(setup, memory);
    case Algorithm::kHoeffdingTree:
      return *new_hoeffding_tree(setup, memory);
    case Algorithm::kDrift:
      return *new_drift_detector(setup, memory);
  }
  throw CorruptData("a learner is of an unknown kind");
}

void Learner::require_same(const Setup& setup) const {
  if (setup.features != setup_.features) {
    throw_invalid("a row has " + std::to_string(setup.features) +
                  " features, and earlier ones had " + std::to_string(setup_.features));
  }
  if (setup != setup_) throw_invalid("a learner's parameter must be the same for all its rows");
}

std::size_t Learner::place_of(std::string_view label) {
  const auto found = std::find(labels_.begin(), labels_.end(), label);
  if (found != labels_.end()) return found - labels_.begin();
  check_label(label, setup_.label_type);
  if (labels_.size() == kMaxLabels)
    throw_limit("cannot learn more than " + std::to_string(kMaxLabels) + " classes");
  labels_.emplace_back(label);
  return labels_.size() - 1;
}

void Learner::add(const Setup& setup, const Example& example) {
  require_same(setup);
  for (const double value : example.features) check_number(value);
  check_number(example.number);
  const double target =
      has_labels(setup_.algorithm) ? static_cast<double>(place_of(example.label)) : example.number;
  ++rows_;
  learn(example.features, target);
}

void Learner::merge(const Learner& later) {
  require_same(later.setup_);
  if ((rows_ + later.rows_) >> 62U != 0) throw_limit("a learner has too many rows");
  merge_state(later);
  rows_ += later.rows_;
}

void Learner::merge_state(const Learner& /*later*/) {
  throw_invalid("this kind of learner cannot be merged");
}

std::string Learner::save() const {
  std::string bytes;
  ByteWriter out(bytes);
  out.fixed(kLearnerVersion);
  out.fixed(setup_.algorithm);
  out.varint(setup_.features);
  out.fixed(setup_.parameter);
  out.fixed(setup_.label_type);
  out.varint(rows_);
  out.varint(labels_.size());
  for (const std::pmr::string& label : labels_) out.sized(label);
  save_state(out);
  seal(bytes);
  return bytes;
}

Learner& Learner::load(std::string_view saved, std::pmr::memory_resource* memory) try {
  ByteReader in(unsealed(saved));
  if (in.fixed<std::uint8_t>() != kLearnerVersion)
    throw CorruptData("a learner has an unknown version");
  const Setup setup{in.fixed<Algorithm>(), in.varint(), in.fixed<double>(), in.fixed<DataType>()};
  Learner& learner = make(setup, memory);
  learner.rows_ = in.varint();
  const std::uint64_t labels = in.varint();
  for (std::uint64_t i = 0; i < labels; ++i) {
    if (learner.place_of(in.sized()) != i) throw CorruptData("a learner repeats a label");
  }
  if (learner.rows_ == 0 || learner.rows_ >> 62U != 0 || setup.label_type > DataType::kBoolean ||
      has_labels(setup.algorithm) != (labels > 0)) {
    throw CorruptData("a learner's header makes no sense");
  }
  learner.load_state(in);
  if (in.remaining() != 0) throw CorruptData("a learner is too long");
  return learner;
} catch (const ModelError& error) {
  throw CorruptData(error.what());
}

void Learner::write_numbers(std::span<const double> numbers, ByteWriter& out) {
  out.sized({reinterpret_cast<const char*>(numbers.data()), numbers.size_bytes()});
}

void Learner::read_numbers(ByteReader& in, Numbers& numbers, std::size_t unit, std::size_t least,
                           std::size_t most) {
  const std::string_view bytes = in.sized();
  const std::size_t units = bytes.size() / (unit * sizeof(double));
  if (bytes.size() % (unit * sizeof(double)) != 0 || units < least || units > most)
    throw CorruptData("a learner has a table of the wrong size");
  numbers.resize(units * unit);
  bytes.copy(reinterpret_cast<char*>(numbers.data()), bytes.size());
  if (!std::ranges::all_of(numbers, [](double value) { return std::isfinite(value); }))
    throw CorruptData("a learner has a number that is not finite");
}

}  // namespace weir::engine::models
