#include "runtime/row_image.h"

#include <cmath>

#include "engine/hashing.h"
#include "engine/packed_rows.h"
#include "engine/value_bytes.h"
#include "pg/memory.h"

extern "C" {
#include "catalog/pg_type_d.h"
#include "utils/float.h"
}

namespace weir::runtime {

using engine::Row;

namespace {

// `convert` may raise, and leave garbage.
template <typename Convert>
engine::Column converted(const engine::Column& column, engine::Selection rows, engine::Arena& arena,
                         Convert convert) {
  auto* values = arena.filled<engine::Word>(rows.empty() ? 0 : rows.back() + 1, 0);
  const pg::OwnedContext garbage("pg_weir row images");
  pg::call_in(garbage.get(), [&] {
    for (const Row row : rows) {
      if (!column.is_null(row)) values[row] = convert(column.values[row]);
    }
  });
  return {values, column.nulls};
}

}  // namespace

RowImages::RowImages(std::vector<pg::ValueType> types) : types_(std::move(types)) {
  for (const pg::ValueType& type : types_) layouts_.push_back(type.stored_layout());
}

Datum with_plain_nan(const pg::ValueType& type, Datum value) {
  if (type.base == FLOAT8OID && std::isnan(DatumGetFloat8(value)))
    return Float8GetDatum(get_float8_nan());
  if (type.base == FLOAT4OID && std::isnan(DatumGetFloat4(value)))
    return Float4GetDatum(get_float4_nan());
  return value;
}

void RowImages::append(std::size_t column, NullableDatum value, std::string& image) const {
  engine::ByteWriter out(image);
  out.varint(value.isnull ? 1 : 0);
  const pg::ValueType& type = types_[column];
  if (!value.isnull) pg::save_value(type, with_plain_nan(type, value.value), out);
}

const std::string_view* RowImages::write(std::span<const engine::Column> columns,
                                         engine::Selection rows, engine::Arena& arena) const {
  const std::span stored(arena.allocate<engine::Column>(types_.size()), types_.size());
  for (std::size_t i = 0; i < types_.size(); ++i) {
    const pg::ValueType& type = types_[i];
    stored[i] = columns[i];
    if (type.stored_as_text) {
      stored[i] = converted(columns[i], rows, arena, [&](Datum value) {
        return engine::value_from_bytes(layouts_[i], engine::payload(pg::to_stored(type, value)),
                                        arena);
      });
    } else if (type.base == FLOAT4OID || type.base == FLOAT8OID) {
      stored[i] = converted(columns[i], rows, arena, [&](Datum value) {
        return pg::sign_extend(type, with_plain_nan(type, value));
      });
    }
  }
  return engine::pack_rows(layouts_, stored, rows, arena);
}

std::span<engine::Column> RowImages::read(std::span<const std::string_view> images,
                                          engine::Arena& arena) const {
  const std::span<engine::Column> columns = engine::unpack_rows(layouts_, images, arena);
  for (std::size_t i = 0; i < types_.size(); ++i) {
    if (!types_[i].stored_as_text) continue;
    columns[i] = converted(columns[i], engine::all_rows(images.size()), arena, [&](Datum text) {
      return pg::import_value(types_[i], pg::from_stored(types_[i], text), arena);
    });
  }
  return columns;
}

engine::GroupId ImageSet::insert(std::string_view image) {
  const std::uint64_t hash = engine::hash_bytes(image);
  engine::GroupId id = index_.find(hash, [&](engine::GroupId known) {
    return engine::same_bytes(entries_[known].image, image);
  });
  if (id != engine::kNoGroup) return id;
  id = entries_.size();
  auto* copy = static_cast<char*>(bytes_.allocate(image.size() + 1, 1));
  entries_.push_back({{copy, image.copy(copy, image.size())}, static_cast<int64>(hash)});
  index_.add(hash, id);
  return id;
}

}  // namespace weir::runtime
