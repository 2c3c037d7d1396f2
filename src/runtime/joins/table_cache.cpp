#include "runtime/joins/table_cache.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <utility>

#include "engine/selection.h"
#include "pg/nodes.h"
#include "pg/transaction.h"
#include "runtime/steps/common_work.h"

namespace weir::runtime {
namespace {

std::map<std::string, std::weak_ptr<TableCache>> on_offer;

std::vector<pg::KeyType> key_types(const plan::Lookup& lookup) {
  std::vector<pg::KeyType> types;
  for (const plan::Lookup::Key& key : lookup.keys) types.push_back(key.type);
  return types;
}

std::vector<engine::Layout> output_layouts(const plan::Lookup& lookup, const plan::Plan& plan) {
  std::vector<engine::Layout> layouts;
  for (const auto& output : lookup.outputs) layouts.push_back(plan.columns[output.column].layout());
  return layouts;
}

// A null key matches nothing.
engine::Selection without_nulls(std::span<const engine::Column> keys, engine::Selection rows,
                                engine::Arena& arena) {
  for (const engine::Column& key : keys) {
    rows = engine::non_null_rows(key, rows, arena);
  }
  return rows;
}

}  // namespace

TableCache::TableCache(const plan::Lookup& lookup, const Context& context)
    : key_count_(lookup.keys.size()),
      keys_(key_types(lookup), &memory_),
      rows_(output_layouts(lookup, *context.plan), &memory_),
      dependencies_(context.dependencies) {}

// Unlike the query, its plan has the policies of row security in it.
std::string TableCache::name_for(const plan::Lookup& lookup, const plan::PlannedSelect& select,
                                 const Context& context) {
  const PlannedStmt& statement = *select.statement;
  std::string name =
      common_name(statement.planTree, context) + common_name(statement.subplans, context);
  for (const RangeTblEntry* entry : pg::each<RangeTblEntry>(statement.rtable))
    name += " " + std::to_string(entry->relid);
  for (const pg::KeyType& key : key_types(lookup))
    name += "," + std::to_string(key.equality) + " " + std::to_string(key.value.collation);
  return name;
}

std::shared_ptr<TableCache> TableCache::offered(const std::string& name) {
  const auto found = on_offer.find(name);
  std::shared_ptr<TableCache> cache = found == on_offer.end() ? nullptr : found->second.lock();
  return cache && cache->is_current() && !cache->dependencies_.have_changed() ? cache : nullptr;
}

void TableCache::offer(const std::string& name, const std::shared_ptr<TableCache>& cache) {
  std::erase_if(on_offer, [](const auto& entry) { return entry.second.expired(); });
  on_offer[name] = cache;
}

bool TableCache::load(const plan::PlannedSelect& select, std::size_t most_bytes,
                      engine::Arena& arena) {
  if (!select.is_mutable) watch_.emplace(tables_read_by(*select.statement));
  pg::call(pg::push_latest_snapshot);
  Cursor cursor(select.statement);
  const engine::Arena::Mark mark = arena.mark();
  for (engine::Batch batch; bytes() <= most_bytes && (batch = cursor.fetch(arena)).rows > 0;) {
    add(batch, arena);
    arena.rewind(mark);
  }
  cursor.close();
  pg::call(PopActiveSnapshot);
  return bytes() <= most_bytes;
}

void TableCache::add(const engine::Batch& batch, engine::Arena& arena) {
  const std::span<const engine::Column> keys = batch.columns.first(key_count_);
  const engine::Selection rows = without_nulls(keys, batch.selection, arena);
  auto* groups = arena.allocate<engine::GroupId>(batch.rows);
  const std::size_t before = rows_.size();
  keys_.insert(keys, rows, groups, arena);
  rows_.append(batch.columns.subspan(key_count_), rows);
  if (keys_.size() == rows_.size()) return;

  if (is_unique()) {
    first_.resize(before);
    std::iota(first_.begin(), first_.end(), 0);
    last_ = first_;
  }
  first_.resize(keys_.size(), kNoRow);
  last_.resize(keys_.size(), kNoRow);
  next_.resize(rows_.size(), kNoRow);
  for (auto index = static_cast<Index>(before); const engine::Row row : rows) {
    const Index last = std::exchange(last_[groups[row]], index);
    (last == kNoRow ? first_[groups[row]] : next_[last]) = index++;
  }
}

void TableCache::find(std::span<const engine::Column> keys, engine::Selection rows, Index* matches,
                      engine::Arena& arena) {
  static_assert(engine::kNoGroup == kNoRow);
  const engine::Selection known = without_nulls(keys, rows, arena);
  if (known.size() < rows.size()) {
    for (const engine::Row row : rows) matches[row] = kNoRow;
  }
  keys_.find(keys, known, matches, arena);
  if (is_unique()) return;
  for (const engine::Row row : known) {
    if (matches[row] != kNoRow) matches[row] = first_[matches[row]];
  }
}

}  // namespace weir::runtime
