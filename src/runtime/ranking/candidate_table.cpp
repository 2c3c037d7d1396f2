#include "runtime/ranking/candidate_table.h"

#include <array>

#include "catalog/schema.h"
#include "engine/hashing.h"
#include "engine/seal.h"
#include "pg/rows.h"
#include "runtime/tables/table_writer.h"

extern "C" {
#include "utils/fmgroids.h"
#include "utils/snapmgr.h"
}

namespace weir::runtime {
namespace {

using Owner = CandidateTable::Owner;
using Place = CandidateTable::Place;

enum Column { kOwner = 1, kKey, kImage };

// It comes before the image.
constexpr char kRowVersion = 1;
constexpr std::size_t kBytesAtOnce = std::size_t{1} << 20U;

int64 number_of(Owner owner) {
  return 2 * owner.group + (owner.part == CandidateTable::Part::kReserve ? 1 : 0);
}

ScanKeyData equals(Column column, int64 value) {
  return pg::index_key(static_cast<AttrNumber>(column), BTEqualStrategyNumber, F_INT8EQ,
                       Int64GetDatum(value));
}

Place place_of(Owner owner, const ItemPointerData& pointer) {
  return pack_place(pointer) |
         (owner.part == CandidateTable::Part::kReserve ? CandidateTable::kInReserve : 0);
}

// It is in the current memory context. Raises and throws.
std::string_view image_in(pg::RowView row) {
  const std::string_view stored = engine::unsealed(pg::bytes_of(row.at(kImage).value));
  if (!stored.starts_with(kRowVersion))
    throw engine::CorruptData("a preference's row has an unknown version");
  return stored.substr(1);
}

}  // namespace

CandidateTable::CandidateTable(const char* storage, int number) {
  pg::call([&] {
    table_ = find_state_table(storage, number);
    index_ = find_state_index(storage, number, 0);
  });
}

void CandidateTable::write(Owner owner, std::span<const engine::Candidate* const> rows) {
  engine::Arena arena;
  std::string stored;
  while (!rows.empty()) {
    const std::size_t most = std::min<std::size_t>(rows.size(), engine::kBatchRows);
    auto* keys = arena.allocate<engine::Word>(most);
    auto* images = arena.allocate<engine::Word>(most);
    auto* pointers = arena.filled(most, ItemPointerData{});
    engine::Row count = 0;
    for (std::size_t bytes = 0; count < most && bytes < kBytesAtOnce; ++count) {
      const engine::Candidate& row = *rows[count];
      keys[count] = row.leaves != engine::kNever ? ~static_cast<engine::Word>(row.leaves)
                                                 : engine::hash_bytes(row.image);
      images[count] = engine::sealed_value(stored.assign(1, kRowVersion).append(row.image), arena);
      bytes += stored.size();
    }
    const std::array columns{engine::Column{arena.filled<engine::Word>(count, number_of(owner))},
                             engine::Column{keys}, engine::Column{images}};
    write_rows(table_, columns, engine::all_rows(count), pointers);
    for (engine::Row i = 0; i < count; ++i) rows[i]->place = place_of(owner, pointers[i]);
    rows = rows.subspan(count);
    arena.reset();
  }
}

void CandidateTable::erase(std::span<const Place> places) {
  if (!places.empty()) erase_rows(table_, places);
}

void CandidateTable::erase_all(Owner owner) {
  erase_rows(table_, index_, {pg::call([&] { return equals(kOwner, number_of(owner)); })});
}

bool CandidateTable::erase_one(Owner owner, std::string_view image) {
  const pg::OwnedContext garbage("pg_weir preference");
  const Place place = pg::call_in(garbage.get(), [&] {
    Place found = kNowhere;
    const auto hash = static_cast<int64>(engine::hash_bytes(image));
    pg::scan_in_order(
        {table_, index_, {equals(kOwner, number_of(owner)), equals(kKey, hash)}, SnapshotSelf},
        [&](pg::RowView row) {
          if (image_in(row) == image) found = place_of(owner, row.tuple->t_self);
          return found == kNowhere;
        });
    return found;
  });
  if (place != kNowhere) erase(std::array{place});
  return place != kNowhere;
}

void CandidateTable::read(Owner owner,
                          const std::function<void(std::span<engine::Candidate>)>& visit) const {
  pg::OwnedContext garbage("pg_weir preference");
  pg::OrderedScan scan = pg::call([&] {
    return pg::OrderedScan(table_, index_, {equals(kOwner, number_of(owner))}, SnapshotSelf);
  });
  std::vector<engine::Candidate> rows;
  for (bool has_more = true; has_more; rows.clear()) {
    garbage.reset();
    pg::call([&] {
      CHECK_FOR_INTERRUPTS();
      for (std::size_t bytes = 0; rows.size() < engine::kBatchRows && bytes < kBytesAtOnce;) {
        const pg::RowView row = scan.next();
        has_more = row.tuple != nullptr;
        if (!has_more) break;
        MemoryContext outer = MemoryContextSwitchTo(garbage.get());
        const std::string_view image = image_in(row);
        MemoryContextSwitchTo(outer);
        rows.push_back({.image = std::string(image), .place = place_of(owner, row.tuple->t_self)});
        bytes += image.size();
      }
    });
    if (!rows.empty()) visit(rows);
  }
  pg::call([&] { scan.end(); });
}

}  // namespace weir::runtime
