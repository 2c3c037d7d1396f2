#include "engine/column_ops.h"

#include <algorithm>
#include <numeric>

namespace weir::engine {
namespace {

template <typename T>
const T* gather_array(const T* array, std::span<const Row> rows, Arena& arena) {
  if (array == nullptr) return nullptr;
  T* result = arena.allocate<T>(rows.size());
  for (std::size_t i = 0; i < rows.size(); ++i) result[i] = array[rows[i]];
  return result;
}

}  // namespace

Column gather(const Column& column, std::span<const Row> rows, Arena& arena) {
  return {.values = gather_array(column.values, rows, arena),
          .nulls = gather_array(column.nulls, rows, arena),
          .codes = gather_array(column.codes, rows, arena),
          .dictionary = column.dictionary};
}

Batch repeat_rows(const Batch& batch, std::span<const Row> rows, Arena& arena) {
  const auto count = static_cast<Row>(rows.size());
  const std::span columns(arena.filled(batch.columns.size(), Column{}), batch.columns.size());
  for (std::size_t i = 0; i < columns.size(); ++i) {
    if (batch.columns[i].values != nullptr) columns[i] = gather(batch.columns[i], rows, arena);
  }
  Weight* weights = nullptr;
  if (batch.weights != nullptr) {
    weights = arena.allocate<Weight>(count);
    for (Row i = 0; i < count; ++i) weights[i] = batch.weights[rows[i]];
  }
  return {count, columns, all_rows(count), weights};
}

Column concatenate(std::span<const Column> parts, std::span<const Row> lengths, Arena& arena) {
  if (parts.size() == 1) return parts.front();
  const std::size_t rows = std::accumulate(lengths.begin(), lengths.end(), std::size_t{0});
  auto* values = arena.allocate<Word>(rows);
  std::uint8_t* nulls = nullptr;
  std::size_t start = 0;
  for (std::size_t i = 0; i < parts.size(); ++i) {
    std::copy_n(parts[i].values, lengths[i], values + start);
    if (parts[i].nulls != nullptr) {
      if (nulls == nullptr) nulls = arena.filled<std::uint8_t>(rows, 0);
      std::copy_n(parts[i].nulls, lengths[i], nulls + start);
    }
    start += lengths[i];
  }
  return {.values = values, .nulls = nulls};
}

Column constant_column(Word value, bool is_null, Row rows, Arena& arena) {
  if (is_null) {
    return {.values = arena.filled<Word>(rows, 0), .nulls = arena.filled<std::uint8_t>(rows, 1)};
  }
  return {.values = arena.filled(rows, value),
          .codes = arena.filled<std::uint16_t>(rows, 0),
          .dictionary = {arena.filled(1, value), 1}};
}

}  // namespace weir::engine
