#include <algorithm>

#include "engine/aggregates/typed_aggregate.h"
#include "engine/selection.h"
#include "engine/value_bytes.h"
#include "pg/nodes.h"
#include "pg/synopsis/sketch_types.h"
#include "pg/synopsis/synopsis.h"
#include "pg/synopsis/value_parts.h"
#include "pg/text_form.h"
#include "pg/utf8.h"

extern "C" {
#include "catalog/pg_type.h"
#include "utils/builtins.h"
}

namespace weir::pg {
namespace {

using engine::Column;
using engine::Row;

void check_kept_type(const Synopsis& synopsis, const ValueType& type) {
  if (is_storable(type)) return;
  ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
          errmsg("weir.%s() cannot keep values of type %s", synopsis.name.data(),
                 format_type_be(type.type)),
          errhint("Cast the value to a named type, or use to_jsonb()."));
}

bool is_constant(const Column& column) {
  return column.dictionary.size() == 1 && column.nulls == nullptr;
}

}  // namespace

std::vector<Oid> argument_types(const Aggref* aggref) {
  std::vector<Oid> types(list_length(aggref->aggargtypes));
  for (int i = 0; Oid & type : types) type = list_nth_oid(aggref->aggargtypes, i++);
  return types;
}

SynopsisCall::SynopsisCall(const Synopsis& synopsis, std::span<const Oid> types, Oid collation)
    : synopsis_(synopsis) {
  call_in(own_.get(), [&] {
    for (const Oid type : types) types_.push_back(value_type(type, -1, collation));
    const auto feeds = [&](auto... any) { return ((synopsis.feed == any) || ...); };
    if (feeds(SketchFeed::kHashes, SketchFeed::kHashedValues)) hash_.emplace(types_[0]);
    if (feeds(SketchFeed::kOrderedValues)) key_.emplace(types_[1]);
    if (feeds(SketchFeed::kSketches)) merged_kind_ = &kind_of_sketch_type(types[0]);
    if (feeds(SketchFeed::kHashedValues, SketchFeed::kTexts, SketchFeed::kOrderedValues))
      check_kept_type(synopsis, types_[0]);
  });
}

double SynopsisCall::parameter(std::size_t argument, NullableDatum value) const {
  if (value.isnull) {
    const char* name = synopsis_.kind->rules[argument - synopsis_.inputs()].name;
    throw engine::SketchError(engine::SketchError::Cause::kParameter,
                              std::string(name) + " must not be null");
  }
  const Oid type = types()[argument].base;
  if (type == INTERVALOID)
    return static_cast<double>(span_of_interval(value.value)) / USECS_PER_SEC;
  if (type == FLOAT8OID) return DatumGetFloat8(value.value);
  return static_cast<double>(static_cast<int64>(sign_extend(types()[argument], value.value)));
}

void SynopsisCall::check_parameter(std::size_t argument, NullableDatum value) const {
  synopsis_.kind->rules[argument - synopsis_.inputs()].check(parameter(argument, value));
}

void SynopsisCall::check_fields(std::size_t argument, const Expr* value) const {
  const bool is_key = key_ && argument == 1;
  if (!(is_key || hash_) || !IsA(value, RowExpr) || as<RowExpr>(value)->row_typeid != RECORDOID)
    return;
  for (const Expr* field : each<Expr>(as<RowExpr>(value)->args)) {
    check_fields(argument, field);
    call_in(scratch_.get(), [&] {
      const ValueType type = value_type_of(field);
      is_key ? OrderKey::check_field(type) : ValueHash::check(type);
    });
  }
}

engine::SketchParameters SynopsisCall::parameters_at(std::span<const Column> arguments,
                                                     Row row) const {
  engine::SketchParameters parameters = synopsis_.kind->usual();
  for (std::size_t i = synopsis_.inputs(); i < arguments.size(); ++i) {
    const bool is_null = arguments[i].is_null(row);
    parameters[i - synopsis_.inputs()] =
        parameter(i, {is_null ? 0 : arguments[i].values[row], is_null});
  }
  return parameters;
}

// Sees to it that each row's group has a sketch, with the row's parameters.
void SynopsisCall::provide(engine::SketchPtr* sketches, const engine::AggregateInput& input,
                           std::pmr::memory_resource* memory) const {
  const bool vary = !std::ranges::all_of(input.arguments.subspan(synopsis_.inputs()), is_constant);
  engine::SketchParameters parameters = parameters_at(input.arguments, input.rows.front());
  for (const Row row : input.rows) {
    if (vary) parameters = parameters_at(input.arguments, row);
    engine::SketchPtr& sketch = sketches[input.groups[row]];
    if (!sketch) {
      sketch = engine::make_sketch({synopsis_.kind, parameters, family_}, memory);
    } else if (sketch->parameters() != parameters) {
      engine::check_parameters(*sketch, parameters);
    }
  }
}

void SynopsisCall::update(engine::SketchPtr* sketches, const engine::AggregateInput& input,
                          std::pmr::memory_resource* memory, engine::Arena& arena) {
  engine::AggregateInput counted = input;
  for (std::size_t i = key_ ? 1 : 0; i < synopsis_.inputs(); ++i)
    counted.rows = engine::non_null_rows(input.arguments[i], counted.rows, arena);
  if (input.weights != nullptr) {
    counted.rows =
        engine::keep_rows(counted.rows, arena, [&](Row row) { return input.weights[row] != 0; });
  }
  if (counted.rows.empty()) return;
  values_ = input.arguments[0];

  if (merged_kind_ != nullptr) {
    engine::for_each_input<false>(counted, nullptr, [&](Row row, engine::Weight weight) {
      const auto later = read_sketch(engine::payload(values_.values[row]), *merged_kind_);
      for (; weight > 0; --weight) {
        check_for_interrupts();
        engine::merge_sketch(sketches[input.groups[row]], *later, memory);
      }
    });
    return;
  }

  engine::SketchInput given{.order = order(), .values = this};
  for (std::size_t i = 0; i < synopsis_.inputs(); ++i) given.words[i] = input.arguments[i].values;
  if (hash_ && family_.empty()) {
    family_ =
        call_in(scratch_.get(), [&] { return hash_->family(values_.values[counted.rows[0]]); });
  }
  if (hash_) given.hashes = hash_->of(values_, counted.rows, scratch_.get(), arena);
  if (key_) given.keys = key_->of(input.arguments[1], counted.rows, scratch_.get(), arena);
  provide(sketches, counted, memory);
  synopsis_.kind->update(sketches, counted, given);
}

std::optional<std::string_view> SynopsisCall::of(Row row) {
  if (values_.is_null(row)) return std::nullopt;
  const ValueType& type = types_[0];
  const bool as_utf8 = synopsis_.feed == SketchFeed::kTexts;
  if (!as_utf8 && !type.stored_as_text)
    return engine::value_bytes(type.layout(), values_.values[row]);
  scratch_.reset();
  return call_in(scratch_.get(), [&]() -> const char* {
    const char* text = to_text_form(type, values_.values[row]);
    return as_utf8 ? to_utf8(text) : text;
  });
}

std::optional<engine::Word> SynopsisCall::result(engine::Sketch* sketch, engine::Arena& arena) {
  const engine::SketchKind* kind = merged_kind_ != nullptr ? merged_kind_ : synopsis_.kind;
  if (sketch != nullptr && sketch->shape().kind != kind)
    throw engine::CorruptData("a sketch is of the wrong kind");
  scratch_.reset();
  return synopsis_.result(sketch, types_[0], scratch_.get(), arena);
}

}  // namespace weir::pg
