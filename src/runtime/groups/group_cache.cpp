#include "runtime/groups/group_cache.h"

#include <algorithm>
#include <utility>

#include "engine/seal.h"
#include "engine/value_bytes.h"
#include "runtime/groups/group_state.h"
#include "runtime/groups/initial_value.h"
#include "stream/numbers.h"

namespace weir::runtime {

using engine::GroupId;
using engine::Row;
using Method = pg::AggregateMethod;

GroupCache::GroupCache(const plan::Grouping& grouping, std::span<const CompiledCall> calls,
                       Context& context)
    : compiled_(calls),
      grouping_(grouping),
      layout_(context.layout->groups[grouping.number]),
      table_(layout_.table, context, &memory_) {
  const plan::TableLayout* next_values = layout_.values.begin();
  for (int number = 0; const plan::AggregateCall& planned : grouping_.aggregates) {
    Call& call = calls_.emplace_back();
    if (!planned.distinct.empty()) {
      call.distinct = std::make_unique<DistinctFilter>(*next_values++, context, &memory_);
    }

    if (planned.merges) check_initial_value(planned.aggref);
    if (planned.aggref == nullptr) {
      call.aggregate = pg::make_latest_value(context.plan->columns[planned.column], &memory_);
    } else if (planned.method == Method::kKernel || planned.method == Method::kTransition) {
      call.aggregate = pg::make_aggregate(planned.aggref, context.workspace, &memory_);
    } else {
      const auto* counts = planned.method == Method::kCounts ? next_values++ : nullptr;
      call.in_table = make_table_aggregate(
          {grouping_, planned, number, calls[number].arguments, counts, context, &memory_});
    }
    ++number;
  }
}

void GroupCache::check(std::size_t call, const CallInput& input, engine::Arena& arena) {
  if (calls_[call].in_table) calls_[call].in_table->check(input.arguments, input.rows, arena);
}

const GroupId* GroupCache::touch(std::span<const engine::Column> keys, engine::Selection rows,
                                 engine::Arena& arena) {
  auto* groups = arena.allocate<GroupId>(rows.back() + 1);
  const KeyedTable::Located located = table_.locate(keys, rows, groups, arena);
  if (table_.size() > hidden_.size()) {
    hidden_.resize(table_.size(), plan::Hidden::kByCondition);

    for (Call& call : calls_) {
      call.aggregate ? call.aggregate->grow(table_.size()) : call.in_table->grow(table_.size());
    }
    if (layout_.has_ids) ids_.resize(table_.size());
    if (grouping_.retracts) rows_.resize(table_.size());
    for (const KeyedTable::Loaded& row : located.loaded) load(row);
  }
  if (layout_.has_ids && (retired_ > 0 || !located.created.empty())) {
    pg::call([&] {
      for (const Row row : retired_ > 0 ? rows : located.created) {
        if (ids_[groups[row]] == 0) ids_[groups[row]] = stream::next_id();
      }
    });
  }
  changed_.add(groups, rows, table_.size());
  return groups;
}

void GroupCache::load(const KeyedTable::Loaded& row) {
  hidden_[row.group] = row.hidden;
  GroupStateReader state(row.state, grouping_, layout_);
  if (layout_.has_ids) ids_[row.group] = state.id;
  if (grouping_.retracts) rows_[row.group] = state.rows;
  for (const Call& call : calls_) load(call, row.group, state.next());
  if (!state.at_end()) throw engine::CorruptData("a state is too long");
}

void GroupCache::load(const Call& call, GroupId group, std::string_view saved) {
  engine::ByteReader in(saved);
  call.aggregate ? call.aggregate->load(group, in) : call.in_table->load(group, in);
  if (in.remaining() > 0) throw engine::CorruptData("an aggregate's state is too long");
}

void GroupCache::forget(Call& call, GroupId group, int64 id) {
  if (call.distinct) call.distinct->forget(id);
  call.aggregate ? call.aggregate->reset(group) : call.in_table->forget(group, id);
}

void GroupCache::set_state(GroupId group, std::size_t call, std::string_view saved) {
  forget(calls_[call], group, layout_.has_ids ? ids_[group] : 0);
  load(calls_[call], group, saved);
}

void GroupCache::forget(GroupId group) {
  const int64 id = layout_.has_ids ? std::exchange(ids_[group], 0) : 0;
  for (Call& call : calls_) forget(call, group, id);
  if (grouping_.retracts) rows_[group] = 0;
}

void GroupCache::restart(GroupId group) {
  forget(group);
  if (layout_.has_ids) ids_[group] = pg::call(stream::next_id);
}

void GroupCache::remove(std::span<const GroupId> groups) {
  table_.erase(groups);
  for (const GroupId group : groups) {
    forget(group);
    hidden_[group] = plan::Hidden::kByCondition;
  }
  retire(groups.size());
}

engine::Column GroupCache::partial_state(std::size_t call, std::span<const GroupId> groups,
                                         engine::Arena& arena) {
  return calls_[call].aggregate ? engine::save_states(*calls_[call].aggregate, groups, arena)
                                : calls_[call].in_table->partial_states(groups, arena);
}

engine::Column GroupCache::ids(std::span<const GroupId> groups, engine::Arena& arena) const {
  auto* ids = arena.allocate<engine::Word>(groups.size());
  std::ranges::transform(groups, ids, [&](GroupId group) { return ids_[group]; });
  return {ids};
}

engine::Column GroupCache::states(std::span<const GroupId> groups, engine::Arena& arena) {
  auto* states = arena.allocate<engine::Word>(groups.size());
  std::string state;
  std::string part;
  for (std::size_t row = 0; row < groups.size(); ++row) {
    state.clear();
    engine::ByteWriter out(state);
    out.fixed(kGroupStateVersion);
    if (layout_.has_ids) out.varint(ids_[groups[row]]);
    if (grouping_.retracts) {
      if (rows_[groups[row]] < 0)
        throw engine::CorruptData("more rows have left a group than came");
      out.varint(rows_[groups[row]]);
    }
    for (int i = 0; i < grouping_.aggregates.size(); ++i) {
      part.clear();
      engine::ByteWriter saved(part);
      const Call& call = calls_[i];
      call.aggregate ? call.aggregate->save(groups[row], saved)
                     : call.in_table->save(groups[row], saved);
      out.fixed(grouping_.aggregates[i].method);
      out.sized(part);
    }
    if (state.size() > engine::kMaxPayloadBytes)
      throw std::length_error("a group's state exceeds 1 GB");
    states[row] = engine::sealed_value(state, arena);
  }
  return {states};
}

void GroupCache::update(std::span<const CallInput> inputs, const engine::Batch& batch,
                        const GroupId* groups, engine::Arena& arena) {
  if (grouping_.retracts) {
    for (const Row row : batch.selection)
      rows_[groups[row]] += batch.weights == nullptr ? 1 : batch.weights[row];
  }
  engine::Column ids;
  if (layout_.has_ids) {
    auto* values = arena.filled<engine::Word>(batch.rows, 0);
    for (const Row row : batch.selection) values[row] = ids_[groups[row]];
    ids.values = values;
  }
  const engine::Word* row_ids =
      grouping_.id_column >= 0 ? batch.columns[grouping_.id_column].values : nullptr;
  for (int i = 0; Call & call : calls_) {
    const bool merges = grouping_.aggregates[i].merges;
    const CallInput& input = inputs[i++];
    if (input.rows.empty()) continue;
    TableInput rows{input.inputs, input.rows, groups, ids, batch.weights, row_ids};
    if (call.distinct) rows = call.distinct->select(rows, arena);
    if (rows.rows.empty()) continue;
    if (call.in_table) {
      call.in_table->add(rows, arena);
      continue;
    }
    const engine::AggregateInput added{input.arguments, rows.rows, groups, rows.weights};
    merges ? call.aggregate->merge(added, arena) : call.aggregate->update(added, arena);
  }
}

std::vector<GroupId> GroupCache::take_changed(engine::Arena& arena) {
  for (Call& call : calls_) {
    if (call.distinct) call.distinct->flush(arena);
    if (call.in_table) call.in_table->flush(arena);
  }
  return changed_.take();
}

engine::Column GroupCache::finish(std::size_t call, std::span<const GroupId> groups,
                                  const engine::Batch& keys, engine::Arena& arena) {
  if (calls_[call].aggregate) return calls_[call].aggregate->finish(groups, arena);
  const auto direct = evaluate_all(compiled_[call].direct_arguments, keys, keys.selection, arena);
  return calls_[call].in_table->finish(groups, ids_, direct, arena);
}

std::size_t GroupCache::bytes() const {
  std::size_t bytes = memory_.bytes();
  for (const Call& call : calls_) bytes += call.aggregate ? call.aggregate->other_bytes() : 0;
  return bytes;
}

}  // namespace weir::runtime
