#include "engine/aggregates/row_deque.h"

#include "engine/value_bytes.h"

namespace weir::engine {
namespace {

std::size_t size_of_copy(Layout layout, Word value) {
  return value_bytes(layout, value).size() +
         (layout.kind == Layout::Kind::kVarlena ? kVarlenaHeaderBytes : 0);
}

}  // namespace

void RowDeque::restart(std::int64_t number) {
  drop_before(end_);
  words_.shrink_to_fit();
  begin_ = end_ = number;
}

void RowDeque::add_null_row() {
  words_.resize(words_.size() + stride());
  ++end_;
}

void RowDeque::set_in_last(std::size_t column, Word value) {
  const Layout layout = layouts_[column];
  if (layout.kind != Layout::Kind::kWord) {
    const std::string_view bytes = value_bytes(layout, value);
    auto* copy = static_cast<char*>(
        words_.get_allocator().resource()->allocate(size_of_copy(layout, value)));
    if (layout.kind == Layout::Kind::kVarlena) {
      write_varlena(copy, bytes);
    } else {
      bytes.copy(copy, bytes.size());
    }
    value = to_word(copy);
  }
  Word* row = words_.data() + place_of(end_ - 1);
  row[column] = value;
  row[layouts_.size() + column / kBits] |= Word{1} << (column % kBits);
}

void RowDeque::drop_before(std::int64_t number) {
  for (; begin_ < number; ++begin_) {
    for (std::size_t column = 0; column < layouts_.size(); ++column) {
      if (layouts_[column].kind == Layout::Kind::kWord) continue;
      if (const std::optional<Word> value = at(begin_, column)) {
        words_.get_allocator().resource()->deallocate(std::bit_cast<void*>(*value),
                                                      size_of_copy(layouts_[column], *value));
      }
    }
  }
  const std::size_t dropped = place_of(begin_);
  if (2 * dropped >= words_.size())
    words_.erase(words_.begin(), words_.begin() + static_cast<std::ptrdiff_t>(dropped));
}

Column RowDeque::column(std::size_t column, std::int64_t first, Row count, Arena& arena) const {
  auto* values = arena.allocate<Word>(count);
  auto* nulls = arena.allocate<std::uint8_t>(count);
  for (Row row = 0; row < count; ++row) {
    const std::optional<Word> value = at(first + row, column);
    values[row] = value.value_or(0);
    nulls[row] = value ? 0 : 1;
  }
  return {values, nulls};
}

}  // namespace weir::engine
