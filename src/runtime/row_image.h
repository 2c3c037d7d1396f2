// A row as one string of bytes, by which a row that leaves by value is matched with the one that
// came. It needs no equality operator, and tells 1.0 from 1.00. Images and their hashes are stored,
// in the form of engine/packed_rows.h; each value there is what pg::save_value() writes.
#pragma once

#include <memory_resource>
#include <span>
#include <string>
#include <vector>

#include "engine/hash_index.h"
#include "pg/value_type.h"

namespace weir::runtime {

class RowImages {
 public:
  explicit RowImages(std::vector<pg::ValueType> types);

  [[nodiscard]] std::size_t columns() const { return types_.size(); }

  // By row; in the arena.
  const std::string_view* write(std::span<const engine::Column> columns, engine::Selection rows,
                                engine::Arena& arena) const;

  // Row i of the result, which is in the arena, is images[i].
  std::span<engine::Column> read(std::span<const std::string_view> images,
                                 engine::Arena& arena) const;

  // Adds one value to an image. Raises and throws.
  void append(std::size_t column, NullableDatum value, std::string& image) const;

 private:
  std::vector<pg::ValueType> types_;
  std::vector<engine::Layout> layouts_;
};

// Numbers images from 0, in order of appearance, and keeps a copy of each.
class ImageSet {
 public:
  explicit ImageSet(std::pmr::memory_resource* memory)
      : bytes_(memory), index_(memory), entries_(memory) {}

  engine::GroupId insert(std::string_view image);

  [[nodiscard]] std::size_t size() const { return entries_.size(); }
  [[nodiscard]] std::string_view image(engine::GroupId id) const { return entries_[id].image; }
  [[nodiscard]] int64 hash(engine::GroupId id) const { return entries_[id].hash; }

 private:
  struct Entry {
    std::string_view image;
    int64 hash = 0;
  };

  std::pmr::monotonic_buffer_resource bytes_;
  engine::HashIndex index_;
  std::pmr::vector<Entry> entries_;
};

// The value, unless it is a floating-point NaN: then the one NaN that a restore gives back.
Datum with_plain_nan(const pg::ValueType& type, Datum value);

}  // namespace weir::runtime
