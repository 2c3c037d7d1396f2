#include "runtime/windows/pane_table.h"

#include <algorithm>
#include <numeric>

#include "engine/selection.h"

namespace weir::runtime {
namespace {

using engine::GroupId;

constexpr int kPanesSearched = 16;

template <typename T>
std::vector<T> of_series(const plan::Panes& panes, T plan::GroupKey::*member) {
  std::vector<T> values;
  for (const plan::GroupKey& key : panes.keys) {
    if (key.column != panes.pane) values.push_back(key.*member);
  }
  return values;
}

}  // namespace

PaneTable::PaneTable(const plan::Panes& panes, Context& context)
    : panes_(panes),
      plan_(*context.plan),
      key_columns_(of_series(panes, &plan::GroupKey::column)),
      series_(of_series(panes, &plan::GroupKey::type), &memory_) {
  for (const plan::AggregateCall& call : panes.aggregates)
    aggregates_.push_back(pg::make_aggregate(call.aggref, context.workspace, &memory_));
}

const GroupId* PaneTable::locate(const engine::Batch& batch, engine::Arena& arena) {
  const std::span keys(arena.allocate<engine::Column>(key_columns_.size()), key_columns_.size());
  std::ranges::transform(key_columns_, keys.begin(),
                         [&](int column) { return batch.columns[column]; });
  auto* groups = arena.allocate<GroupId>(batch.rows);
  series_.insert(keys, batch.selection, groups, arena);
  newest_.resize(series_.size());

  const engine::Word* panes = batch.columns[panes_.pane].values;
  const Newest* newest = newest_.data();
  engine::for_each_row(batch.selection, [&](std::size_t row) {
    const auto pane = static_cast<int64>(panes[row]);
    const Newest known = newest[groups[row]];
    groups[row] = known.pane == pane ? known.group : find_or_add(groups[row], pane);
  });
  for (const auto& aggregate : aggregates_) aggregate->grow(size());
  return groups;
}

GroupId PaneTable::find_or_add(GroupId series, int64 pane) {
  Newest& newest = newest_[series];
  GroupId group = pane > newest.pane ? engine::kNoGroup : newest.group;
  for (int left = kPanesSearched; group != engine::kNoGroup && left > 0; --left) {
    if (places_[group].pane == pane) return group;
    group = places_[group].older;
  }
  places_.push_back({pane, series, newest.group});
  group = static_cast<GroupId>(size() - 1);
  newest = {pane, group};
  return group;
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

engine::Batch PaneTable::rows(std::span<const GroupId> groups, engine::Arena& arena) {
  const auto count = static_cast<engine::Row>(groups.size());
  const engine::Batch batch{count, blank_columns(plan_, arena), engine::all_rows(count)};
  const std::span series(arena.allocate<GroupId>(count), count);
  std::ranges::transform(groups, series.begin(),
                         [&](GroupId group) { return places_[group].series; });
  for (std::size_t i = 0; i < key_columns_.size(); ++i)
    batch.columns[key_columns_[i]] = series_.keys(i, series, arena);
  auto* panes = arena.allocate<engine::Word>(count);
  std::ranges::transform(groups, panes, [&](GroupId group) { return places_[group].pane; });
  batch.columns[panes_.pane] = {panes};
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
