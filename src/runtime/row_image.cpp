#include "runtime/row_image.h"

#include <cmath>

#include "engine/hashing.h"
#include "engine/typed_aggregate.h"
#include "engine/value_bytes.h"
#include "pg/column_filler.h"
#include "pg/memory.h"

extern "C" {
#include "catalog/pg_type_d.h"
#include "utils/float.h"
}

namespace weir::runtime {

using engine::Row;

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
  auto* images = arena.allocate<std::string_view>(rows.empty() ? 0 : rows.back() + 1);
  std::string image;
  const pg::OwnedContext garbage("pg_weir row images");
  pg::call_in(garbage.get(), [&] {
    for (const Row row : rows) {
      image.clear();
      for (std::size_t i = 0; i < types_.size(); ++i)
        append(i, {columns[i].values[row], columns[i].is_null(row)}, image);
      char* copy = arena.allocate<char>(image.size());
      images[row] = {copy, image.copy(copy, image.size())};
    }
  });
  return images;
}

std::span<engine::Column> RowImages::read(std::span<const std::string_view> images,
                                          engine::Arena& arena) const {
  pg::ColumnFiller filler(types_.size(), images.size(), arena);
  const pg::OwnedContext garbage("pg_weir row images");
  pg::call_in(garbage.get(), [&] {
    for (Row row = 0; row < images.size(); ++row) {
      engine::ByteReader in(images[row]);
      for (std::size_t i = 0; i < types_.size(); ++i) {
        if (!engine::load_flag(in))
          filler.set(i, row, types_[i], {pg::load_value(types_[i], in), false});
      }
      if (in.remaining() > 0) throw engine::CorruptData("a row's image is too long");
    }
  });
  return filler.columns();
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
