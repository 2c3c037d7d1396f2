// Sorts groups roughly as a btree would sort their keys, without asking the server. Words count as
// signed integers and all else as bytes. That is exact for integers, times, UUIDs and text in the C
// collation, and keeps most neighbours together in other collations. It is for speed alone.
#pragma once

#include <functional>
#include <span>

#include "engine/arena.h"
#include "engine/batch.h"

namespace weir::engine {

// Fewer keys than this that begin alike will share a page in any order, and are left as they are.
inline constexpr std::size_t kFewestSortedTies = 16;

// Row i of the result is one column of the key of groups[i]. There are at most kBatchRows.
using KeysOf = std::function<Column(std::size_t column, std::span<const GroupId> groups)>;

// Nulls come last. The arena is rewound after each call of `keys_of`.
void sort_by_keys(std::span<GroupId> groups, std::span<const Layout> layouts, const KeysOf& keys_of,
                  Arena& arena);

// By ranks[i] for groups[i], and then by number. The ranks are sorted with them.
void sort_by_ranks(std::span<GroupId> groups, std::span<std::uint32_t> ranks);

}  // namespace weir::engine
