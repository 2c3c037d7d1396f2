#include "engine/models/formula.h"

#include <algorithm>
#include <map>

namespace weir::engine::models {
namespace {

constexpr std::size_t kMaxMapColumns = 64;

// A function of one field, with the element's mapMissingTo for a missing value.
template <typename Map>
Formula of_field(const Element& element, Scope& scope, Slot slot, DataType type, Map map) {
  const double for_missing = scope.compilation().optional_literal(element, "mapMissingTo", type);
  return {type,
          [slot, for_missing, map = std::move(map)](Sheet& sheet, Selection rows, double* out) {
            const double* in = sheet[slot];
            for (const Row row : rows) out[row] = is_missing(in[row]) ? for_missing : map(in[row]);
          }};
}

Formula compile_constant(const Element& element, Scope& scope, std::optional<DataType> wanted) {
  const std::string_view text = element.text();
  const bool is_empty = without_spaces(text).empty();
  const DataType type = data_type_of(
      element,
      wanted.value_or(is_empty || parse_number(text) ? DataType::kDouble : DataType::kString));
  const bool is_string = type == DataType::kString;
  const double value =
      element.flag("missing", false) || (is_empty && !is_string)
          ? kMissing
          : scope.compilation().literal(element, is_string ? text : without_spaces(text), type);
  return {type, [value](Sheet& /*sheet*/, Selection rows, double* out) {
            for (const Row row : rows) out[row] = value;
          }};
}

Formula compile_norm_continuous(const Element& element, Scope& scope) {
  enum class Beyond : std::uint8_t { kExtrapolate, kMissingValue, kClamp };
  const auto beyond = element.choice<Beyond>("outliers",
                                             {{"asIs", Beyond::kExtrapolate},
                                              {"asMissingValues", Beyond::kMissingValue},
                                              {"asExtremeValues", Beyond::kClamp}},
                                             "asIs");
  std::vector<double> from;
  std::vector<double> to;
  for (const Element* point : element.children("LinearNorm")) {
    if (!from.empty() && point->number("orig") <= from.back())
      point->malformed("is not in ascending order");
    from.push_back(point->number("orig"));
    to.push_back(point->number("norm"));
  }
  if (from.size() < 2) element.malformed("needs two LinearNorm elements");
  return of_field(
      element, scope, scope.numeric_field(element), DataType::kDouble,
      [beyond, from = std::move(from), to = std::move(to)](double x) {
        if (beyond != Beyond::kExtrapolate && (x < from.front() || x > from.back())) {
          if (beyond == Beyond::kMissingValue) return kMissing;
          return x < from.front() ? to.front() : to.back();
        }
        const auto i = std::lower_bound(from.begin() + 1, from.end() - 1, x) - from.begin();
        return to[i - 1] + (x - from[i - 1]) / (from[i] - from[i - 1]) * (to[i] - to[i - 1]);
      });
}

Formula compile_norm_discrete(const Element& element, Scope& scope) {
  element.allow_only("method", "indicator");
  const Symbol field = scope.field(element);
  const double value = scope.compilation().literal(element, element.string("value"), field.type);
  return of_field(element, scope, field.slot, DataType::kDouble,
                  [value](double x) { return x == value ? 1.0 : 0.0; });
}

Formula compile_discretize(const Element& element, Scope& scope, DataType type) {
  Compilation& compilation = scope.compilation();
  std::vector<std::pair<Interval, double>> bins;
  for (const Element* bin : element.children("DiscretizeBin")) {
    bins.emplace_back(Interval(bin->child("Interval")),
                      compilation.literal(*bin, bin->string("binValue"), type));
  }
  const double otherwise = compilation.optional_literal(element, "defaultValue", type);
  return of_field(element, scope, scope.numeric_field(element), type,
                  [bins = std::move(bins), otherwise](double x) {
                    for (const auto& [interval, value] : bins) {
                      if (interval.contains(x)) return value;
                    }
                    return otherwise;
                  });
}

// A column's name may have the prefix of a namespace, which the tree does not keep.
double table_cell(const Element& row, std::string_view column, DataType type, Scope& scope) {
  const Element& cell = row.child(column.substr(column.find(':') + 1));
  return scope.compilation().literal(cell, cell.text(), type);
}

Formula compile_map_values(const Element& element, Scope& scope, DataType type) {
  using Key = std::vector<std::uint64_t>;
  const std::vector<const Element*> pairs = element.children("FieldColumnPair");
  if (pairs.size() > kMaxMapColumns)
    element.past_limit("a MapValues of more than " + std::to_string(kMaxMapColumns) + " fields");
  std::vector<Symbol> fields;
  fields.reserve(pairs.size());
  for (const Element* pair : pairs) {
    fields.push_back(scope.field(*pair));
    pair->skip_attributes({"column"});
  }
  const std::string_view output = element.string("outputColumn");
  std::map<Key, double> table;
  if (const Element* rows = element.find_child("InlineTable")) {
    for (const Element* row : rows->children("row")) {
      Key key;
      for (std::size_t i = 0; i < pairs.size(); ++i)
        key.push_back(key_of(table_cell(*row, pairs[i]->string("column"), fields[i].type, scope)));
      table.emplace(std::move(key), table_cell(*row, output, type, scope));
      static_cast<void>(row->other_children());  // the table's other columns
    }
  }
  const double for_missing = scope.compilation().optional_literal(element, "mapMissingTo", type);
  const double otherwise = scope.compilation().optional_literal(element, "defaultValue", type);
  return {type, [fields = std::move(fields), table = std::move(table), for_missing, otherwise](
                    Sheet& sheet, Selection rows, double* out) {
            Key key(fields.size());
            for (const Row row : rows) {
              bool is_complete = true;
              for (std::size_t i = 0; i < fields.size(); ++i) {
                const double value = sheet[fields[i].slot][row];
                is_complete = is_complete && !is_missing(value);
                key[i] = key_of(value);
              }
              const auto found = table.find(key);
              out[row] = found == table.end() ? otherwise : found->second;
              if (!is_complete) out[row] = for_missing;
            }
          }};
}

}  // namespace

Formula compile_formula(const Element& element, Scope& scope, std::optional<DataType> wanted) {
  const Compilation::Level level(scope.compilation(), element);
  const std::string_view name = element.name();
  if (name == "Constant") return compile_constant(element, scope, wanted);
  if (name == "Apply") return compile_apply(element, scope, wanted);
  if (name == "NormContinuous") return compile_norm_continuous(element, scope);
  if (name == "NormDiscrete") return compile_norm_discrete(element, scope);
  if (name == "FieldRef") {
    const Symbol field = scope.field(element);
    return of_field(element, scope, field.slot, field.type, [](double x) { return x; });
  }
  if (name != "Discretize" && name != "MapValues") element.refuse();
  const DataType type = data_type_of(element, wanted.value_or(DataType::kString));
  return name == "Discretize" ? compile_discretize(element, scope, type)
                              : compile_map_values(element, scope, type);
}

Formula converted(Formula formula, DataType type, const Element& field) {
  const DataType from = formula.type;
  if (from == type || (from != DataType::kString && type == DataType::kDouble))
    return {type, std::move(formula.compute)};
  return {
      type, [compute = std::move(formula.compute), from, type,
             name = std::string(field.find("name").value_or(""))](Sheet& sheet, Selection rows,
                                                                  double* out) {
        compute(sheet, rows, out);
        Strings& strings = sheet.strings();
        for (const Row row : rows) {
          if (is_missing(out[row])) continue;
          const double value =
              from == DataType::kString || type == DataType::kString
                  ? value_of_text(text_of_value(out[row], from, strings), type, strings)
                  : as_type(out[row], type);
          if (is_stray(value) ||
              (type == DataType::kInteger && !is_missing(value) && value != std::floor(value)) ||
              (type == DataType::kBoolean && value != 0 && value != 1)) {
            throw_invalid("value " + in_quotes(text_of_value(out[row], from, strings)) +
                          " is not of the type of field " + in_quotes(name) + " of the model");
          }
          out[row] = value;
        }
      }};
}

Symbol compile_derived_field(const Element& field, Scope& scope) {
  field.skip_attributes({"name", "displayName"});
  // A list of its values matters only where it gives their order.
  if (field.find("optype") != "ordinal") field.skip_children({"Value"});
  const std::optional<DataType> stated =
      field.find("dataType") ? std::optional(data_type_of(field)) : std::nullopt;
  Formula formula = compile_formula(field.next_child("an expression"), scope, stated);
  if (stated) formula = converted(std::move(formula), *stated, field);
  const Slot slot = scope.compilation().new_slot();
  scope.add_step([compute = std::move(formula.compute), slot](Sheet& sheet, Selection rows) {
    compute(sheet, rows, sheet[slot]);
  });
  return {slot, formula.type};
}

}  // namespace weir::engine::models
