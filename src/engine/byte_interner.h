// Numbers values by their bytes, from 0 in order of appearance, and keeps one copy of each.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory_resource>
#include <string>
#include <string_view>
#include <vector>

#include "engine/arena.h"
#include "engine/batch.h"
#include "engine/hash_index.h"
#include "engine/value_bytes.h"

namespace weir::engine {

// If a method throws, the interner must be discarded.
class ByteInterner {
 public:
  // Allocates nothing until the first value.
  ByteInterner(Layout layout, std::pmr::memory_resource* memory)
      : layout_(layout), index_(memory), ends_(memory), bytes_(memory) {}

  // Sets ids[row] to the number of values[row] for each of the rows, none of which is null.
  void insert(const Word* values, Selection rows, Word* ids, Arena& arena);

  // The same, but an unknown value gives kNoGroup.
  void find(const Word* values, Selection rows, Word* ids, Arena& arena) const;

  // A copy, in the arena, of the value with this number.
  Word value(Word id, Arena& arena) const { return value_from_bytes(layout_, bytes(id), arena); }

  [[nodiscard]] std::size_t size() const { return ends_.size(); }

 private:
  template <typename Missing>
  void look_up(const Word* values, Selection rows, Word* ids, Arena& arena, Missing missing) const;

  [[nodiscard]] std::string_view bytes(Word id) const {
    const std::size_t start = id == 0 ? 0 : ends_[id - 1];
    return {bytes_.data() + start, ends_[id] - start};
  }

  Layout layout_;
  HashIndex index_;
  std::pmr::vector<std::size_t> ends_;  // by id, where its bytes end
  std::pmr::string bytes_;
};

}  // namespace weir::engine
