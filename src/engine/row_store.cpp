#include "engine/row_store.h"

#include <algorithm>
#include <stdexcept>

#include "engine/hashing.h"

namespace weir::engine {
namespace {

// With more, work that is done once for each entry and batch would no longer pay.
constexpr std::size_t kMostEntries = kBatchRows / 2;

// A by-reference value with its header.
std::string_view whole_value(Layout layout, Word value) {
  const char* start = to_pointer(value);
  if (layout.kind == Layout::Kind::kFixed) return {start, layout.width};
  const std::string_view bytes = payload(value);
  return {start, static_cast<std::size_t>(bytes.data() - start) + bytes.size()};
}

}  // namespace

RowStore::RowStore(std::span<const Layout> layouts, std::pmr::memory_resource* memory)
    : bytes_(memory) {
  columns_.reserve(layouts.size());
  for (const Layout layout : layouts) columns_.emplace_back(layout, memory);
}

std::string_view RowStore::keep(std::string_view bytes) {
  auto* copy = static_cast<char*>(bytes_.allocate(bytes.size(), sizeof(Word)));
  return {copy, bytes.copy(copy, bytes.size())};
}

void RowStore::append_value(Stored& column, Word value) {
  if (column.layout.kind == Layout::Kind::kWord) return column.values.push_back(value);
  const std::string_view bytes = whole_value(column.layout, value);
  const std::uint64_t hash = column.coded ? hash_bytes(bytes) : 0;
  if (column.coded) {
    const GroupId known = column.code_of.find(hash, [&](GroupId code) {
      return whole_value(column.layout, column.values[code]) == bytes;
    });
    if (known != kNoGroup) return column.codes.push_back(static_cast<std::uint16_t>(known));
    if (column.values.size() == kMostEntries) {
      std::pmr::vector<Word> plain(column.values.get_allocator());
      for (const std::uint16_t code : column.codes) plain.push_back(column.values[code]);
      column.values.swap(plain);
      column.codes.clear();
      column.codes.shrink_to_fit();

      column.coded = false;
    }
  }
  const std::string_view copy = keep(bytes);
  if (column.coded) {
    column.codes.push_back(static_cast<std::uint16_t>(column.values.size()));
    column.code_of.add(hash, column.codes.back());
  }
  column.values.push_back(to_word(copy.data()));
}

void RowStore::append(std::span<const Column> columns, Selection rows) {
  if (rows.size() >= kNoRow - size_) throw std::length_error("too many rows in memory");
  for (std::size_t i = 0; i < columns_.size(); ++i) {
    Stored& stored = columns_[i];
    if (stored.layout.kind == Layout::Kind::kWord && columns[i].nulls == nullptr) {
      stored.values.resize(size_ + rows.size());
      for (Word* value = stored.values.data() + size_; const Row row : rows)
        *value++ = columns[i].values[row];
      continue;
    }
    for (std::size_t index = size_; const Row row : rows) {
      ++index;
      if (!columns[i].is_null(row)) {
        append_value(stored, columns[i].values[row]);
        continue;
      }
      stored.nulls.resize(index);
      stored.nulls.back() = true;
      stored.coded ? stored.codes.push_back(0) : stored.values.push_back(0);
    }
  }
  size_ += rows.size();
}

Column RowStore::fetch(std::size_t column, const Index* indexes, Selection rows, Row length,
                       Arena& arena) const {
  const Stored& stored = columns_[column];
  auto* values = arena.filled<Word>(length, 0);
  const auto is_missing = [&](Row row) { return indexes[row] == kNoRow; };
  if (!stored.coded && stored.nulls.empty() && std::ranges::none_of(rows, is_missing)) {
    for (const Row row : rows) values[row] = stored.values[indexes[row]];
    return {values};
  }
  auto* nulls = arena.filled<std::uint8_t>(length, 0);
  bool any_null = false;
  for (const Row row : rows) {
    const Index index = indexes[row];
    const bool is_null = index == kNoRow || (index < stored.nulls.size() && stored.nulls[index]);
    nulls[row] = is_null ? 1 : 0;
    any_null = any_null || is_null;
  }
  Column result{values, any_null ? nulls : nullptr};
  if (!stored.coded) {
    for (const Row row : rows) values[row] = nulls[row] != 0 ? 0 : stored.values[indexes[row]];
  } else if (!stored.values.empty()) {
    auto* codes = arena.filled<std::uint16_t>(length, 0);
    for (const Row row : rows) codes[row] = nulls[row] != 0 ? 0 : stored.codes[indexes[row]];
    for (const Row row : rows) values[row] = stored.values[codes[row]];
    result.codes = codes;
    result.dictionary = stored.values;
  }
  return result;
}

}  // namespace weir::engine
