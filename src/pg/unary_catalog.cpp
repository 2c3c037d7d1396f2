// test/integration/test_unary_kernels.py checks each of these against the server.
#include "pg/unary_catalog.h"

#include <charconv>

#include "engine/kernels/jsonb_kernels.h"
#include "engine/kernels/like_kernel.h"
#include "engine/kernels/once_per_period.h"
#include "engine/kernels/regex_kernels.h"
#include "engine/kernels/text_casts.h"
#include "pg/constants.h"
#include "pg/kernel_catalog.h"
#include "pg/nodes.h"
#include "pg/time_zones.h"

extern "C" {
#include "catalog/pg_type.h"
#include "datatype/timestamp.h"
#include "mb/pg_wchar.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
}

namespace weir::pg {
namespace {

using engine::UnaryKernel;

// A call in which all arguments but one are constants, and not null.
struct Shape {
  const FunctionUse& use;
  const engine::Expressions& arguments;
  std::size_t varying;

  [[nodiscard]] engine::Word word(std::size_t i) const { return arguments[i]->constant().value(); }
  [[nodiscard]] std::string text(std::size_t i) const {
    return std::string(engine::payload(word(i)));
  }
  [[nodiscard]] std::string lower_text(std::size_t i) const {
    std::string lower = text(i);
    for (char& each : lower) each = static_cast<char>(pg_ascii_tolower(each));
    return lower;
  }
  [[nodiscard]] engine::CalendarInterval interval(std::size_t i) const {
    Interval value;
    std::memcpy(&value, engine::to_pointer(word(i)), sizeof value);
    return {value.month, value.day, value.time};
  }
  [[nodiscard]] engine::ZoneSource zone() const {
    return zone_of_type(call([&] {
      Oid* types = nullptr;
      int count = 0;
      get_func_signature(use.function, &types, &count);
      return types[varying];
    }));
  }
};

UnaryKernel pattern_kernel(const Shape& shape) {
  const Oid function = shape.use.function;
  const Oid collation = shape.use.collation;
  if (!OidIsValid(collation) || !call([&] { return get_collation_isdeterministic(collation); }))
    return {};
  if (function == F_SUBSTRING_TEXT_TEXT) return engine::regex_substring_kernel(shape.text(1));
  if (function == F_TEXTREGEXEQ || function == F_TEXTREGEXNE)
    return engine::regex_test_kernel(shape.text(1), function == F_TEXTREGEXNE);
  const bool is_utf8 = GetDatabaseEncoding() == PG_UTF8;
  if (!is_utf8 && pg_database_encoding_max_length() > 1) return {};
  return engine::like_kernel(shape.text(1), function == F_TEXTNLIKE || function == F_BPCHARNLIKE,
                             is_utf8);
}

UnaryKernel path_kernel(const Shape& shape) {
  std::vector<engine::JsonStep> path;
  for (const engine::ExpressionPtr& element :
       compile_elements(each<Expr>(shape.use.arguments)[1])) {
    const std::optional<engine::Word> word = element->constant();
    if (!word) return {};
    const std::string_view key = engine::payload(*word);
    engine::JsonStep& step = path.emplace_back(engine::JsonStep{std::string(key)});
    int32 index = 0;
    const auto [end, error] = std::from_chars(key.begin(), key.end(), index);
    if (error == std::errc() && end == key.end()) step.index = index;
  }
  if (path.empty()) return {};
  return engine::jsonb_path_kernel(path, shape.use.function == F_JSONB_EXTRACT_PATH_TEXT);
}

UnaryKernel kernel_of_first(const Shape& shape) {
  switch (const Oid function = shape.use.function) {
    case F_TIMESTAMP_PL_INTERVAL:
    case F_TIMESTAMPTZ_PL_INTERVAL:
      return engine::add_interval_kernel(shape.interval(1), false, shape.zone());
    case F_TIMESTAMP_MI_INTERVAL:
    case F_TIMESTAMPTZ_MI_INTERVAL:
      return engine::add_interval_kernel(shape.interval(1), true, shape.zone());
    case F_DATE_TIMESTAMP:
    case F_DATE_TIMESTAMPTZ:
      return engine::local_date_kernel(shape.zone());
    case F_TIMESTAMP_TIMESTAMPTZ:
      return engine::local_time_kernel(shape.zone());
    case F_TIMESTAMPTZ_TIMESTAMP:
      return engine::utc_time_kernel(zone_of_type(shape.use.result_type));
    case F_TEXTLIKE:
    case F_TEXTNLIKE:
    case F_BPCHARLIKE:
    case F_BPCHARNLIKE:
    case F_TEXTREGEXEQ:
    case F_TEXTREGEXNE:
    case F_SUBSTRING_TEXT_TEXT:
      return pattern_kernel(shape);
    case F_JSONB_OBJECT_FIELD:
    case F_JSONB_OBJECT_FIELD_TEXT:
      return engine::jsonb_path_kernel({{.key = shape.text(1)}}, function != F_JSONB_OBJECT_FIELD);
    case F_JSONB_ARRAY_ELEMENT:
    case F_JSONB_ARRAY_ELEMENT_TEXT:
      return engine::jsonb_path_kernel({{.index = DatumGetInt32(shape.word(1))}},
                                       function != F_JSONB_ARRAY_ELEMENT);
    case F_JSONB_EXTRACT_PATH:
    case F_JSONB_EXTRACT_PATH_TEXT:
      return path_kernel(shape);
    case F_BOOL_JSONB:
      return engine::jsonb_boolean_kernel();
    case F_INT2_JSONB:
    case F_INT4_JSONB:
    case F_INT8_JSONB:
    case F_FLOAT8_JSONB:
    case F_NUMERIC_JSONB:
      return engine::jsonb_number_kernel(call([&] { return scalar_of(shape.use.result_type); }));
    default:
      return {};
  }
}

UnaryKernel with_field(const Shape& shape, const engine::ZoneSource& zone,
                       UnaryKernel (*make)(engine::TimeField, engine::ZoneSource)) {
  const std::optional<engine::TimeField> field = engine::time_field_named(shape.lower_text(0));
  return field && zone ? make(*field, zone) : nullptr;
}

UnaryKernel kernel_of_second(const Shape& shape) {
  switch (const Oid function = shape.use.function) {
    case F_DATE_TRUNC_TEXT_TIMESTAMP:
    case F_DATE_TRUNC_TEXT_TIMESTAMPTZ:
      return with_field(shape, shape.zone(), engine::date_trunc_kernel);
    case F_DATE_TRUNC_TEXT_TIMESTAMPTZ_TEXT:
      return with_field(shape, zone_named(shape.text(2)), engine::date_trunc_kernel);
    case F_DATE_PART_TEXT_TIMESTAMP:
    case F_DATE_PART_TEXT_TIMESTAMPTZ:
      return with_field(shape, shape.zone(), engine::date_part_kernel);
    case F_EXTRACT_TEXT_TIMESTAMP:
    case F_EXTRACT_TEXT_TIMESTAMPTZ:
      return with_field(shape, shape.zone(), engine::extract_kernel);
    case F_DATE_BIN_INTERVAL_TIMESTAMP_TIMESTAMP:
    case F_DATE_BIN_INTERVAL_TIMESTAMPTZ_TIMESTAMPTZ:
      return engine::date_bin_kernel(shape.interval(0), DatumGetInt64(shape.word(2)));
    case F_TIMEZONE_TEXT_TIMESTAMP:
    case F_TIMEZONE_TEXT_TIMESTAMPTZ: {
      const engine::ZoneSource zone = zone_named(shape.text(0));
      if (!zone) return {};
      return function == F_TIMEZONE_TEXT_TIMESTAMP ? engine::utc_time_kernel(zone)
                                                   : engine::local_time_kernel(zone);
    }
    default:
      return {};
  }
}

// How long to_char() gives the same text. Letters that only look like a field make that shorter.
std::optional<int64> steady_length_of_format(std::string_view lower) {
  const auto has = [&](std::initializer_list<std::string_view> fields) {
    return std::ranges::any_of(fields, [&](auto field) { return lower.find(field) != lower.npos; });
  };
  if (has({"ms", "us", "ff", "tz", "of"})) return std::nullopt;
  if (has({"ss"})) return engine::kSecond;
  if (has({"mi"})) return engine::kMinute;
  return has({"hh", "am", "pm", ".m."}) ? engine::kHour : engine::kDay;
}

// For the functions of a time that have to build each result in memory.
std::optional<int64> steady_length(const Shape& shape) {
  const Oid function = shape.use.function;
  if (shape.varying == 0 &&
      (function == F_TO_CHAR_TIMESTAMP_TEXT || function == F_TO_CHAR_TIMESTAMPTZ_TEXT)) {
    return steady_length_of_format(shape.lower_text(1));
  }
  if (shape.varying == 1 &&
      (function == F_EXTRACT_TEXT_TIMESTAMP || function == F_EXTRACT_TEXT_TIMESTAMPTZ)) {
    const std::optional<engine::TimeField> field = engine::time_field_named(shape.lower_text(0));
    if (field) return engine::steady_length(*field);
  }
  return std::nullopt;
}

}  // namespace

bool specialize(const FunctionUse& use, const engine::Expressions& arguments,
                engine::FunctionPtr& function) {
  const auto varies = [](const engine::ExpressionPtr& each) { return !each->constant(); };
  if (std::ranges::count_if(arguments, varies) != 1) return false;
  const auto varying =
      static_cast<std::size_t>(std::ranges::find_if(arguments, varies) - arguments.begin());
  if (varying > 1) return false;

  const Shape shape{use, arguments, varying};
  UnaryKernel kernel = varying == 0 ? kernel_of_first(shape) : kernel_of_second(shape);
  const bool has_kernel = kernel != nullptr;
  if (has_kernel)
    function = engine::make_unary_function(std::move(kernel), varying, std::move(function));
  if (const std::optional<int64> length = steady_length(shape))
    function = engine::once_per_period(std::move(function), varying, *length, shape.zone());
  return has_kernel;
}

bool specialize(const CoerceViaIO& cast, engine::FunctionPtr& function) {
  const Oid from = call([&] { return exprType(as(cast.arg)); });
  const Oid to = cast.resulttype;
  if (from != TEXTOID && from != VARCHAROID) return false;
  if (to != INT2OID && to != INT4OID && to != INT8OID && to != FLOAT8OID && to != NUMERICOID)
    return false;
  function = engine::make_unary_function(
      engine::text_cast_kernel(call([&] { return scalar_of(to); })), 0, std::move(function));
  return true;
}

}  // namespace weir::pg
