#include "engine/models/model.h"

#include <algorithm>
#include <array>
#include <utility>

#include "engine/models/jsonb_writer.h"

namespace weir::engine::models {
namespace {

constexpr std::size_t kMostRowsAtOnce = 256;
constexpr std::size_t kNumbersAtOnce = std::size_t{1} << 20U;

void write_value(double value, DataType type, const Strings& strings, JsonbWriter& out) {
  if (is_missing(value)) return out.null();
  if (type == DataType::kString) return out.text(strings.text(value));
  if (type == DataType::kBoolean) return out.boolean(value != 0);
  if (std::isinf(value)) throw_invalid("a result of the model is infinite");
  out.number(value);
}

}  // namespace

Model::Model(std::string_view utf8, const Recode& recode) {
  const Document document(utf8, recode);
  const Element& root = document.root();
  if (root.name() != "PMML") root.malformed("is not PMML, which a document must begin with");
  if (!root.string("version").starts_with("4.")) root.refuse_value("version");
  root.skip_attributes({"x-baseVersion"});
  root.skip_children({"Header", "MiningBuildTask"});
  Compilation compilation(root.child("DataDictionary"), strings_);
  const Element* global = root.find_child("TransformationDictionary");
  scorer_ = compile_model(root.next_child("a model"), compilation, {}, global);
  slots_ = compilation.slots();
  rows_at_once_ =
      std::clamp<std::size_t>(kNumbersAtOnce / (compilation.width() + 1), 1, kMostRowsAtOnce);
  compilation.check_unused();
  if (const std::vector<const Element*> more = root.other_children(); !more.empty())
    root.refuse("a second model, " + std::string(more.front()->name()) + ",");
  root.check_all_read();

  inputs_ = std::move(compilation.inputs);
  for (const Scorer::Output& each : std::exchange(scorer_.outputs, {})) {
    if (each.is_final) {
      outputs_.push_back(
          {std::string(each.definition->string("name")), each.symbol.type, each.symbol.slot});
    }
  }
  std::ranges::sort(outputs_, is_earlier_key, &Field::name);
  for (const Field& output : outputs_) output_keys_.emplace_back(output.name);

  const Target& target = *scorer_.target;
  for (std::size_t place = 0; place < target.classes.size(); ++place)
    classes_.push_back({text_of_value(target.classes[place], target.type, strings_), place});
  std::ranges::sort(classes_, is_earlier_key, &ClassKey::text);
  for (const ClassKey& each : classes_) class_keys_.emplace_back(each.text);
}

void Model::score(Sheet& sheet, std::span<Word> results, Arena& arena) const {
  const Scores scores(sheet, *scorer_.target);
  scorer_.score(sheet, all_rows(sheet.rows()), scores);
  JsonbWriter out;
  for (Row row = 0; row < sheet.rows(); ++row) {
    write_result(sheet, scores, row, out);
    results[row] = out.take(arena);
  }
}

void Model::write_result(Sheet& sheet, const Scores& scores, Row row, JsonbWriter& out) const {
  const Target& target = *scorer_.target;
  const std::span<const double> shares = scores.shares(row);
  double value = scores.values[row];
  double share = kMissing;
  if (target.purpose != Purpose::kRegression && !is_missing(value)) {
    share = shares[static_cast<std::size_t>(value)];
    value = target.classes[static_cast<std::size_t>(value)];
  }
  const bool clusters = target.purpose == Purpose::kClustering;

  std::array<std::string_view, 3> keys{"value"};
  std::size_t count = 1;
  if (!outputs_.empty()) keys[count++] = "outputs";
  if (!is_missing(share)) keys[count++] = clusters ? "distance" : "probabilities";
  out.begin_object(std::span(keys).first(count));
  write_value(value, target.type, sheet.strings(), out);
  if (!outputs_.empty()) {
    out.begin_object(output_keys_);
    for (const Field& each : outputs_)
      write_value(sheet[each.slot][row], each.type, sheet.strings(), out);
    out.end_object();
  }
  if (!is_missing(share) && clusters) {
    out.number(share);
  } else if (!is_missing(share)) {
    out.begin_object(class_keys_);
    for (const ClassKey& each : classes_)
      write_value(shares[each.place], DataType::kDouble, sheet.strings(), out);
    out.end_object();
  }
  out.end_object();
}

}  // namespace weir::engine::models
