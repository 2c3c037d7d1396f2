#include "engine/packed_rows.h"

#include "engine/bytes.h"
#include "engine/value_bytes.h"
#include "engine/varint.h"

namespace weir::engine {
namespace {

using Kind = Layout::Kind;

char* put_value(char* out, Layout layout, Word value) {
  if (layout.kind == Kind::kWord) return put_varint(out, (value << 1U) ^ (0 - (value >> 63U)));
  const std::string_view bytes = value_bytes(layout, value);
  if (layout.kind == Kind::kVarlena) out = put_varint(out, bytes.size());
  return out + bytes.copy(out, bytes.size());
}

// At least as many as the rows take.
std::size_t bytes_for(Layout layout, const Column& column, Selection rows) {
  std::size_t bytes = rows.size() * (1 + kLongestVarint + layout.width);
  if (layout.kind != Kind::kVarlena) return bytes;
  for (const Row row : rows) bytes += column.is_null(row) ? 0 : payload(column.values[row]).size();
  return bytes;
}

template <typename Read>
Column read_column(std::span<ByteReader> rows, Arena& arena, Read read) {
  auto* values = arena.allocate<Word>(rows.size());
  auto* nulls = arena.allocate<std::uint8_t>(rows.size());
  unsigned flags = 0;
  for (std::size_t row = 0; row < rows.size(); ++row) {
    ByteReader in = rows[row];
    const auto flag = in.fixed<std::uint8_t>();
    values[row] = flag == 0 ? read(in) : 0;
    nulls[row] = flag;
    flags |= flag;
    rows[row] = in;
  }
  if (flags > 1) throw CorruptData("a stored row is damaged");
  return {values, flags == 0 ? nullptr : nulls};
}

}  // namespace

const std::string_view* pack_rows(std::span<const Layout> layouts, std::span<const Column> columns,
                                  Selection rows, Arena& arena) {
  auto* packed = arena.allocate<std::string_view>(rows.empty() ? 0 : rows.back() + 1);
  std::size_t bytes = 1;
  for (std::size_t i = 0; i < layouts.size(); ++i) bytes += bytes_for(layouts[i], columns[i], rows);
  char* out = arena.allocate<char>(bytes);
  for (const Row row : rows) {
    const char* start = out;
    for (std::size_t i = 0; i < layouts.size(); ++i) {
      const bool is_null = columns[i].is_null(row);
      *out++ = is_null ? 1 : 0;
      if (!is_null) out = put_value(out, layouts[i], columns[i].values[row]);
    }
    packed[row] = {start, static_cast<std::size_t>(out - start)};
  }
  return packed;
}

std::span<Column> unpack_rows(std::span<const Layout> layouts,
                              std::span<const std::string_view> rows, Arena& arena) {
  const std::span readers(arena.allocate<ByteReader>(rows.size()), rows.size());
  for (std::size_t row = 0; row < rows.size(); ++row) std::construct_at(&readers[row], rows[row]);
  const std::span columns(arena.allocate<Column>(layouts.size()), layouts.size());
  for (std::size_t i = 0; i < layouts.size(); ++i) {
    const Layout layout = layouts[i];
    const auto word = [](ByteReader& in) { return static_cast<Word>(in.signed_varint()); };
    const auto reference = [&](ByteReader& in) {
      return value_from_bytes(
          layout, layout.kind == Kind::kFixed ? in.raw(layout.width) : in.sized(), arena);
    };
    columns[i] = layout.kind == Kind::kWord ? read_column(readers, arena, word)
                                            : read_column(readers, arena, reference);
  }
  for (const ByteReader& in : readers) {
    if (in.remaining() > 0) throw CorruptData("a stored row is too long");
  }
  return columns;
}

std::optional<Word> unpack_value(std::span<const Layout> layouts, std::string_view row,
                                 std::size_t column, Arena& arena) {
  ByteReader in(row);
  for (std::size_t i = 0;; ++i) {
    const Layout layout = layouts[i];
    if (in.fixed<std::uint8_t>() != 0) {
      if (i == column) return std::nullopt;
    } else if (layout.kind == Kind::kWord) {
      const auto value = static_cast<Word>(in.signed_varint());
      if (i == column) return value;
    } else {
      const std::string_view bytes =
          layout.kind == Kind::kFixed ? in.raw(layout.width) : in.sized();
      if (i == column) return value_from_bytes(layout, bytes, arena);
    }
  }
}

}  // namespace weir::engine
