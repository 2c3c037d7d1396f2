#include "runtime/pane_table.h"

#include <algorithm>
#include <numeric>

namespace weir::runtime {
namespace {

using engine::GroupId;

std::vector<pg::KeyType> types_of(const plan::Panes& panes) {
  std::vector<pg::KeyType> types;
  std::ranges::transform(panes.keys, std::back_inserter(types), &plan::GroupKey::type);
  return types;
}

}  // namespace

PaneTable::PaneTable(const plan::Panes& panes, Context& context)
    : panes_(panes), plan_(*context.plan), types_(types_of(panes)), keys_(types_, &memory_) {
  for (const plan::AggregateCall& call : panes.aggregates)
    aggregates_.push_back(pg::make_aggregate(call.aggref, context.workspace, &memory_));
}

const GroupId* PaneTable::locate(const engine::Batch& batch, engine::Arena& arena) {
  const std::span keys(arena.allocate<engine::Column>(types_.size()), types_.size());
  std::ranges::transform(panes_.keys, keys.begin(),
                         [&](const plan::GroupKey& key) { return batch.columns[key.column]; });
  auto* groups = arena.allocate<GroupId>(batch.rows);
  keys_.insert(keys, batch.selection, groups, arena);
  for (const auto& aggregate : aggregates_) aggregate->grow(size());
  return groups;
}

void PaneTable::update(const engine::Batch& batch, std::span<const CallInput> inputs,
                       engine::Arena& arena) {
  const GroupId* groups = locate(batch, arena);
  for (std::size_t i = 0; i < inputs.size(); ++i)
    aggregates_[i]->update({inputs[i].arguments, inputs[i].rows, groups}, arena);
}

void PaneTable::merge(const engine::Batch& batch, engine::Arena& arena) {
  const GroupId* groups = locate(batch, arena);
  for (std::size_t i = 0; const plan::AggregateCall& call : panes_.aggregates)
    aggregates_[i++]->merge({batch.columns.subspan(call.column, 1), batch.selection, groups},
                            arena);
}

engine::Column PaneTable::key(int column, std::span<const GroupId> groups,
                              engine::Arena& arena) const {
  const plan::GroupKey* key = std::ranges::find(panes_.keys, column, &plan::GroupKey::column);
  return keys_.keys(key - panes_.keys.begin(), groups, arena);
}

engine::Batch PaneTable::rows(std::span<const GroupId> groups, engine::Arena& arena) {
  const auto count = static_cast<engine::Row>(groups.size());
  const engine::Batch batch{count, blank_columns(plan_, arena), engine::all_rows(count)};
  for (const plan::GroupKey& each : panes_.keys)
    batch.columns[each.column] = key(each.column, groups, arena);
  for (std::size_t i = 0; const plan::AggregateCall& call : panes_.aggregates)
    batch.columns[call.column] = engine::save_states(*aggregates_[i++], groups, arena);
  return batch;
}

std::vector<GroupId> PaneTable::all_groups() const {
  std::vector<GroupId> groups(size());
  std::iota(groups.begin(), groups.end(), 0);
  return groups;
}

std::size_t PaneTable::bytes() const {
  std::size_t bytes = memory_.bytes();
  for (const auto& aggregate : aggregates_) bytes += aggregate->other_bytes();
  return bytes;
}

}  // namespace weir::runtime
