// An array of numbers, all zero at first, that is a hash table for as long as that is smaller. A
// sketch of a few rows so takes little room, in memory and when stored.
#pragma once

#include <algorithm>
#include <memory_resource>
#include <type_traits>
#include <utility>
#include <vector>

#include "engine/bytes.h"
#include "engine/hashing.h"

namespace weir::engine {

template <typename T>
class Cells {
 public:
  using Index = std::uint32_t;

  Cells(Index size, std::pmr::memory_resource* memory)
      : size_(size), indexes_(memory), values_(memory) {}

  [[nodiscard]] Index size() const { return size_; }

  // How many cells have been written to, while it is a hash table.
  [[nodiscard]] Index touched() const { return touched_; }

  // The reference is good until the next call.
  T& operator[](Index index) { return is_array_ ? values_[index] : insert(index); }

  [[nodiscard]] T get(Index index) const {
    return is_array_ ? values_[index] : values_.empty() ? T{} : values_[slot_of(index)];
  }

  // Calls visit(index, value) for each cell that is not zero, in any order.
  template <typename Visit>
  void for_each(Visit visit) const {
    for (Index slot = 0; slot < values_.size(); ++slot) {
      if (values_[slot] != T{}) visit(is_array_ ? slot : indexes_[slot], values_[slot]);
    }
  }

  // The number of cells that are not zero. Then those, each after the number of zeros before it,
  // or all the cells if most are in use. Equal arrays give equal bytes.
  void save(ByteWriter& out) const {
    Index used = 0;
    for_each([&](Index, T) { ++used; });
    out.varint(used);
    if (is_mostly_used(used)) {
      for (Index index = 0; index < size_; ++index) write(get(index), out);
      return;
    }
    std::vector<Index> indexes;
    indexes.reserve(used);
    for_each([&](Index index, T) { indexes.push_back(index); });
    if (!is_array_) std::sort(indexes.begin(), indexes.end());
    for (Index next = 0; const Index index : indexes) {
      out.varint(index - std::exchange(next, index + 1));
      write(get(index), out);
    }
  }

  template <typename IsValid>
  void load(ByteReader& in, IsValid is_valid) {
    const std::uint64_t used = in.varint();
    const bool has_all = is_mostly_used(used);
    std::uint64_t found = 0;
    for (std::uint64_t next = 0; has_all ? next < size_ : found < used; ++next) {
      const std::uint64_t gap = has_all ? 0 : in.varint();
      const T value = read(in);
      if (gap >= size_ - next || !is_valid(value)) throw CorruptData("a cell is out of range");
      next += gap;
      if (value == T{}) continue;
      (*this)[static_cast<Index>(next)] = value;
      ++found;
    }
    if (found != used) throw CorruptData("the number of cells is wrong");
  }

 private:
  static constexpr Index kFree = ~Index{0};
  static constexpr bool kIsCount = std::is_same_v<T, std::int64_t>;

  static void write(T value, ByteWriter& out) {
    if constexpr (kIsCount) {
      out.varint(value);
    } else {
      out.fixed(value);
    }
  }

  static T read(ByteReader& in) { return kIsCount ? static_cast<T>(in.varint()) : in.fixed<T>(); }

  [[nodiscard]] bool is_mostly_used(std::uint64_t used) const { return used > size_ / 4 * 3; }

  // The hash depends on the capacity, or copying a table to a smaller one would crowd it.
  [[nodiscard]] std::size_t slot_of(Index index) const {
    const std::size_t mask = indexes_.size() - 1;
    std::size_t slot = hash_word(index, mask << 32U) >> 32U & mask;
    while (indexes_[slot] != index && indexes_[slot] != kFree) slot = (slot + 1) & mask;
    return slot;
  }

  T& insert(Index index) {
    if (touched_ >= indexes_.size() / 2) grow();
    if (is_array_) return values_[index];
    const std::size_t slot = slot_of(index);
    touched_ += std::exchange(indexes_[slot], index) == kFree ? 1 : 0;
    return values_[slot];
  }

  void grow() {
    const std::size_t capacity = std::max<std::size_t>(2 * indexes_.size(), 8);
    Cells larger(size_, values_.get_allocator().resource());
    larger.is_array_ = capacity * (sizeof(Index) + sizeof(T)) >= size_ * sizeof(T);
    larger.values_.resize(larger.is_array_ ? size_ : capacity);
    larger.indexes_.resize(larger.is_array_ ? 0 : capacity, kFree);
    for_each([&](Index index, T value) { larger[index] = value; });
    *this = std::move(larger);
  }

  Index size_;
  Index touched_ = 0;
  bool is_array_ = false;
  std::pmr::vector<Index> indexes_;  // by slot
  std::pmr::vector<T> values_;       // by slot, or by index
};

}  // namespace weir::engine
