#include "engine/models/pmml_writer.h"

#include "engine/models/model_error.h"

namespace weir::engine::models {
namespace {

std::string finite_text(double number) {
  if (!std::isfinite(number)) throw_invalid("the model that was learnt has a number out of range");
  return number_text(number);
}

std::string_view name_of_label_type(DataType type) {
  if (type == DataType::kInteger) return "integer";
  return type == DataType::kBoolean ? "boolean" : "string";
}

}  // namespace

PmmlWriter::Attribute::Attribute(std::string_view name, double number)
    : name(name), value(finite_text(number)) {}

PmmlWriter::PmmlWriter(const Learner& learner) : features_(learner.setup().features) {
  open("PMML", {{"xmlns", "http://www.dmg.org/PMML-4_4"}, {"version", "4.4"}});
  open("Header");
  leaf("Application", {{"name", "pg_weir"}});
  close();
  open("DataDictionary");
  for (std::size_t i = 0; i < features_; ++i)
    leaf("DataField", {{"name", feature(i)}, {"optype", "continuous"}, {"dataType", "double"}});
  if (!learner.labels().empty()) {
    open("DataField", {{"name", "target"},
                       {"optype", "categorical"},
                       {"dataType", name_of_label_type(learner.setup().label_type)}});
    for (const std::pmr::string& label : learner.labels()) leaf("Value", {{"value", label}});
    close();
  } else if (learner.setup().algorithm == Algorithm::kLinearRegression) {
    leaf("DataField", {{"name", "target"}, {"optype", "continuous"}, {"dataType", "double"}});
  }
  close();
}

void PmmlWriter::start_tag(std::string_view name, Attributes attributes) {
  text_.append("<").append(name);
  for (const Attribute& each : attributes) {
    text_.append(" ").append(each.name).append("=\"");
    for (const char c : each.value) {
      if (c == '<' || c == '&' || c == '"' || c == '\t' || c == '\n' || c == '\r') {
        text_.append("&#").append(std::to_string(c)).append(";");
      } else {
        text_.push_back(c);
      }
    }
    text_.push_back('"');
  }
}

void PmmlWriter::open(std::string_view name, Attributes attributes) {
  start_tag(name, attributes);
  text_.append(">\n");
  open_.push_back(name);
}

void PmmlWriter::close() {
  text_.append("</").append(open_.back()).append(">\n");
  open_.pop_back();
}

void PmmlWriter::leaf(std::string_view name, Attributes attributes) {
  start_tag(name, attributes);
  text_.append("/>\n");
}

void PmmlWriter::array(std::span<const double> numbers) {
  text_.append("<Array type=\"real\">");
  for (const double& number : numbers)
    text_.append(&number == numbers.data() ? "" : " ").append(finite_text(number));
  text_.append("</Array>\n");
}

void PmmlWriter::mining_schema(bool has_target) {
  open("MiningSchema");
  for (std::size_t i = 0; i < features_; ++i) leaf("MiningField", {{"name", feature(i)}});
  if (has_target) leaf("MiningField", {{"name", "target"}, {"usageType", "target"}});
  close();
}

void PmmlWriter::regression_table(std::span<const double> weights, const std::pmr::string* label) {
  if (label == nullptr) {
    open("RegressionTable", {{"intercept", weights.back()}});
  } else {
    open("RegressionTable", {{"intercept", weights.back()}, {"targetCategory", *label}});
  }
  for (std::size_t i = 0; i + 1 < weights.size(); ++i)
    leaf("NumericPredictor", {{"name", feature(i)}, {"coefficient", weights[i]}});
  close();
}

std::string PmmlWriter::finish() {
  while (!open_.empty()) close();
  text_.pop_back();
  return std::move(text_);
}

}  // namespace weir::engine::models
