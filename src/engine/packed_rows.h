// Columns to a string of bytes for each row, and back. Equal values give equal bytes.
//
//   row    for each column, 1 if it is null, or else 0 and the value
//   value  kWord: a signed varint; kFixed: the bytes; kVarlena: the length (varint), the payload
#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "engine/arena.h"
#include "engine/batch.h"

namespace weir::engine {

// By row; in the arena.
const std::string_view* pack_rows(std::span<const Layout> layouts, std::span<const Column> columns,
                                  Selection rows, Arena& arena);

// Row i of the result, which is all in the arena, is rows[i]. Throws CorruptData.
std::span<Column> unpack_rows(std::span<const Layout> layouts,
                              std::span<const std::string_view> rows, Arena& arena);

// One value of a packed row, which is put in the arena; or nothing for a null. Throws CorruptData.
std::optional<Word> unpack_value(std::span<const Layout> layouts, std::string_view row,
                                 std::size_t column, Arena& arena);

}  // namespace weir::engine
