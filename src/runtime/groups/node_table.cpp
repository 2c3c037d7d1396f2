#include "runtime/groups/node_table.h"

#include <algorithm>
#include <array>
#include <optional>

#include "catalog/schema.h"
#include "engine/seal.h"
#include "engine/value_bytes.h"
#include "pg/guessed_row.h"
#include "pg/rows.h"
#include "runtime/tables/table_writer.h"
#include "stream/numbers.h"

extern "C" {
#include "common/hashfn.h"
#include "utils/fmgroids.h"
#include "utils/snapmgr.h"
}

namespace weir::runtime {
namespace {

enum Column { kId = 1, kNode };

using Place = engine::NodeStore::Place;

// A root is replaced at every step, and an old snapshot anywhere keeps all of its versions, which
// the index would have to walk. So a process remembers where it wrote a node. That is only a guess.
ItemPointerData& last_written(Oid table, int64 id) {
  static std::array<ItemPointerData, 8192> places;
  return places[hash_combine(murmurhash32(table), murmurhash32(id)) % places.size()];
}

// Raises and throws.
Place read_row(pg::RowView row, std::string& bytes) {
  const NullableDatum stored = row.tuple == nullptr ? pg::kNull : row.at(kNode);
  if (stored.isnull) throw engine::CorruptData("a tree's node is missing");
  bytea* node = DatumGetByteaPP(stored.value);
  bytes = engine::unsealed(pg::bytes_of(PointerGetDatum(node)));
  if (PointerGetDatum(node) != stored.value) pfree(node);
  return pack_place(row.tuple->t_self);
}

// Raises and throws.
std::optional<Place> read_guess(Oid table_id, Snapshot snapshot, int64 id, std::string& bytes) {
  const ItemPointerData guess = last_written(table_id, id);
  if (!ItemPointerIsValid(&guess)) return std::nullopt;
  Relation table = table_open(table_id, AccessShareLock);
  std::optional<Place> place;
  pg::visit_guessed_row(table, guess, snapshot, [&](pg::RowView row) {
    if (row.number(kId) == id) place = read_row(row, bytes);
  });
  table_close(table, NoLock);
  return place;
}

}  // namespace

NodeTable::NodeTable(const char* storage, Snapshot snapshot) : snapshot_(snapshot) {
  pg::call([&] {
    table_ = catalog::internal_relation(catalog::storage_relation_name(storage, "nodes"));
    index_ = catalog::internal_relation(catalog::storage_relation_name(storage, "nodes$key"));
  });
}

NodeTable::NodeTable(const char* storage, int number) : snapshot_(SnapshotSelf) {
  pg::call([&] {
    table_ = find_state_table(storage, number);
    index_ = find_state_index(storage, number, 0);
  });
}

Place NodeTable::read(std::int64_t id, std::string& bytes) {
  return pg::call([&] {
    CHECK_FOR_INTERRUPTS();
    if (const auto place = read_guess(table_, snapshot_, id, bytes)) return *place;
    pg::OrderedScan scan(table_, index_,
                         {pg::index_key(kId, BTEqualStrategyNumber, F_INT8EQ, Int64GetDatum(id))},
                         snapshot_);
    const Place place = read_row(scan.next(), bytes);
    scan.end();
    return place;
  });
}

std::int64_t NodeTable::new_id() { return pg::call(stream::next_id); }

void NodeTable::write(std::span<const Node> nodes) {
  engine::Arena arena;
  while (!nodes.empty()) {
    const engine::Selection rows =
        engine::all_rows(std::min<std::size_t>(nodes.size(), engine::kBatchRows));
    auto* ids = arena.allocate<engine::Word>(rows.size());
    auto* values = arena.allocate<engine::Word>(rows.size());
    auto* pointers = arena.allocate<ItemPointerData>(rows.size());
    for (const engine::Row row : rows) {
      if (nodes[row].bytes.size() > engine::kMaxPayloadBytes)
        throw std::length_error("an aggregate's inputs from one event exceed 1 GB");
      ids[row] = nodes[row].id;
      values[row] = engine::sealed_value(nodes[row].bytes, arena);
      pointers[row] = unpack_place(nodes[row].place);
    }
    write_rows(table_, std::array{engine::Column{ids}, engine::Column{values}}, rows, pointers);
    for (const engine::Row row : rows) last_written(table_, nodes[row].id) = pointers[row];
    nodes = nodes.subspan(rows.size());
    arena.reset();
  }
}

void NodeTable::erase(std::span<const Place> places) { erase_rows(table_, places); }

}  // namespace weir::runtime
