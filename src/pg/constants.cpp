#include "pg/constants.h"

#include "pg/error.h"
#include "pg/nodes.h"
#include "pg/value_type.h"

extern "C" {
#include "utils/array.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
}

namespace weir::pg {
namespace {

engine::ExpressionPtr compile_value(const ValueType& type, Datum value, engine::Arena& arena) {
  const engine::Word word = call([&] { return import_value(type, value, arena); });
  if (type.by_value) return engine::make_constant(word);
  const Size size = call([&] { return datumGetSize(word, false, type.length); });
  return engine::make_constant_bytes({engine::to_pointer(word), size});
}

struct Elements {
  ValueType type;
  Datum* values = nullptr;
  bool* nulls = nullptr;
  int count = 0;
};

// Raises.
Elements elements_of(Datum value) {
  ArrayType* array = DatumGetArrayTypeP(value);
  Elements elements{value_type(ARR_ELEMTYPE(array))};
  int16 length = 0;
  bool by_value = false;
  char alignment = 0;
  get_typlenbyvalalign(elements.type.type, &length, &by_value, &alignment);
  deconstruct_array(array, elements.type.type, length, by_value, alignment, &elements.values,
                    &elements.nulls, &elements.count);
  return elements;
}

template <typename Item, typename Convert>
engine::FunctionPtr search_among(const engine::Expressions& elements, bool negated,
                                 Convert convert) {
  engine::InList<Item> list{.items = {}, .negated = negated};
  for (const engine::ExpressionPtr& element : elements) {
    if (const std::optional<engine::Word> value = element->constant()) {
      list.items.emplace_back(convert(*value));
    } else {
      list.has_null = true;
    }
  }
  return engine::make_in_list(std::move(list));
}

}  // namespace

engine::ExpressionPtr compile_constant(const Const* constant) {
  if (constant->constisnull) return engine::make_null();
  engine::Arena arena;
  return compile_value(call([&] { return value_type(constant->consttype); }), constant->constvalue,
                       arena);
}

engine::Expressions compile_elements(const Expr* array) {
  engine::Expressions compiled;
  if (!IsA(array, Const) || as<Const>(array)->constisnull) return compiled;
  const Elements elements = call([&] { return elements_of(as<Const>(array)->constvalue); });
  engine::Arena arena;
  for (int i = 0; i < elements.count; ++i) {
    compiled.push_back(elements.nulls[i] ? engine::make_null()
                                         : compile_value(elements.type, elements.values[i], arena));
  }
  return compiled;
}

engine::FunctionPtr compile_in_list(const engine::Signature& comparison, bool any,
                                    const engine::Expressions& elements) {
  if (comparison.operation != (any ? engine::Operation::kEqual : engine::Operation::kNotEqual)) {
    return nullptr;
  }
  if (engine::is_integer(comparison.left)) {
    return search_among<engine::Word>(elements, !any, [](engine::Word word) { return word; });
  }
  if (comparison.left == engine::Scalar::kBytes) {
    return search_among<std::string>(elements, !any, engine::payload);
  }
  return nullptr;
}

}  // namespace weir::pg
