#include "pg/row_codec.h"

#include "pg/memory.h"

namespace weir::pg {
namespace {

// The values for the stored texts, except where `nulls` says that there is none.
const engine::Word* parse_all(const ValueType& type, std::span<const engine::Word> texts,
                              const std::uint8_t* nulls, engine::Arena& arena) {
  auto* values = arena.filled<engine::Word>(texts.size(), 0);
  OwnedContext garbage("pg_weir decoding");
  call_in(garbage.get(), [&] {
    for (std::size_t i = 0; i < texts.size(); ++i) {
      if (nulls != nullptr && nulls[i] != 0) continue;
      CHECK_FOR_INTERRUPTS();
      values[i] = import_value(type, from_stored(type, texts[i]), arena);
      garbage.reset();
    }
  });
  return values;
}

}  // namespace

void detail::append_converted(engine::BatchBuilder& builder, std::size_t column,
                              const ValueType& type, Datum value) {
  const engine::Word stored = to_stored(type, value);
  builder.append(column, stored);
  pfree(DatumGetPointer(stored));  // a text or a detoasted value, so a copy either way
}

engine::Column decode_column(const engine::BatchDecoder& decoder, std::size_t column,
                             const ValueType& type, engine::Arena& arena) {
  engine::Column result = decoder.decode(column, type.stored_layout(), arena);
  if (!type.stored_as_text) return result;

  const engine::Row rows = decoder.rows();
  if (result.codes == nullptr) {
    result.values = parse_all(type, {result.values, rows}, result.nulls, arena);
    return result;
  }
  result.dictionary = {parse_all(type, result.dictionary, nullptr, arena),
                       result.dictionary.size()};
  auto* values = arena.allocate<engine::Word>(rows);
  for (engine::Row row = 0; row < rows; ++row) {
    values[row] = result.is_null(row) ? 0 : result.dictionary[result.codes[row]];
  }
  result.values = values;
  return result;
}

}  // namespace weir::pg
