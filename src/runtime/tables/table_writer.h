// Writes columns to a result or state table, through the table access method. Nothing else may
// write a result table, for this is where its changes are logged (result_log.h).
#pragma once

#include <span>

#include "engine/batch.h"
#include "plan/layout.h"

extern "C" {
#include "access/skey.h"
#include "storage/itemptr.h"
}

namespace weir::runtime {

// Finds the table, and makes sure that it is as the layout says. Raises.
Oid find_table(const char* storage, const plan::TableLayout& layout);

// One of plan::Plan::tables, and one of its indexes. These raise.
Oid find_state_table(const char* storage, int table);
Oid find_state_index(const char* storage, int table, int index);

// A row's place in the low 48 bits of a word. No valid one is 0.
std::uint64_t pack_place(const ItemPointerData& place);
ItemPointerData unpack_place(std::uint64_t packed);

// Writes the rows and their index entries. If there are `places`, by row, a row with a valid one
// replaces the row that is there, and each is set to where its row now is.
void write_rows(Oid table, std::span<const engine::Column> columns, engine::Selection rows,
                ItemPointerData* places);

void erase_row(Relation table, ItemPointerData place);  // raises, and leaves the command counter
void erase_rows(Oid table, std::span<const ItemPointerData> places);
void erase_rows(Oid table, std::span<const std::uint64_t> packed_places);

// Deletes the rows that a btree of the table finds for these keys, and returns their number.
std::size_t erase_rows(Oid table, Oid index, std::initializer_list<ScanKeyData> keys);

}  // namespace weir::runtime
