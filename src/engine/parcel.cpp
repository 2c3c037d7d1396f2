#include "engine/parcel.h"

#include "engine/selection.h"
#include "engine/value_bytes.h"

namespace weir::engine {

template <typename T>
T* Parcel::zeros(std::size_t count) {
  T* array = allocate<T>(count);
  std::fill_n(array, count, T{});
  return array;
}

Word Parcel::put_value(Word value, Layout layout) {
  if (layout.kind == Layout::Kind::kWord) return value;
  // With its header, if it has one.
  const std::string_view bytes = value_bytes(layout, value);
  return to_word(put(std::span(to_pointer(value), bytes.data() + bytes.size())).data());
}

Column Parcel::put(const Column& column, Layout layout, Selection rows, Row length) {
  Word* values = zeros<Word>(length);
  Column seen{as_seen(values)};
  if (column.nulls != nullptr) {
    auto* nulls = zeros<std::uint8_t>(length);
    for_each_row(rows, [&](std::size_t row) { nulls[row] = column.nulls[row]; });
    seen.nulls = as_seen(nulls);
  }
  if (column.codes == nullptr || column.dictionary.size() > rows.size()) {
    for (const Row row : rows) {
      if (!column.is_null(row)) values[row] = put_value(column.values[row], layout);
    }
    return seen;
  }

  Word* entries = allocate<Word>(column.dictionary.size());
  std::ranges::transform(column.dictionary, entries,
                         [&](Word entry) { return put_value(entry, layout); });
  auto* codes = zeros<std::uint16_t>(length);
  for (const Row row : rows) {
    if (column.is_null(row)) continue;
    codes[row] = column.codes[row];
    values[row] = entries[codes[row]];
  }
  seen.codes = as_seen(codes);
  seen.dictionary = {as_seen(entries), column.dictionary.size()};
  return seen;
}

}  // namespace weir::engine
