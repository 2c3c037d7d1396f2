// Rows kept in memory beyond their batch, by column, to be fetched again in any order.
#pragma once

#include <cstdint>
#include <memory_resource>
#include <span>
#include <string_view>

#include <vector>

#include "engine/arena.h"
#include "engine/batch.h"
#include "engine/hash_index.h"

namespace weir::engine {

class RowStore {
 public:
  using Index = std::uint32_t;
  static constexpr Index kNoRow = ~Index{0};

  RowStore(std::span<const Layout> layouts, std::pmr::memory_resource* memory);

  // Copies the rows, which get the next indexes.
  void append(std::span<const Column> columns, Selection rows);

  [[nodiscard]] std::size_t size() const { return size_; }

  // A column of `length` rows in which each of `rows` is the stored row indexes[row], or null for
  // kNoRow. By-reference values point into the store, and come with a dictionary if they are few.
  Column fetch(std::size_t column, const Index* indexes, Selection rows, Row length,
               Arena& arena) const;

 private:
  struct Stored {
    Stored(Layout layout, std::pmr::memory_resource* memory)
        : layout(layout),
          coded(layout.kind != Layout::Kind::kWord),
          nulls(memory),
          values(memory),
          codes(memory),
          code_of(memory) {}

    Layout layout;
    bool coded;                    // `values` is a dictionary, and a row has a code
    std::pmr::vector<bool> nulls;  // as far as the last null
    std::pmr::vector<Word> values;
    std::pmr::vector<std::uint16_t> codes;
    HashIndex code_of;
  };

  void append_value(Stored& column, Word value);
  std::string_view keep(std::string_view bytes);

  std::pmr::monotonic_buffer_resource bytes_;
  std::vector<Stored> columns_;
  std::size_t size_ = 0;
};

}  // namespace weir::engine
