#include "runtime/group_cache.h"

#include <algorithm>
#include <utility>

#include "catalog/schema.h"
#include "engine/value_bytes.h"

namespace weir::runtime {
namespace {

using engine::GroupId;
using engine::Row;

constexpr std::uint8_t kStateVersion = 1;

}  // namespace

GroupCache::GroupCache(std::span<const CompiledCall> calls, Context& context)
    : compiled_(calls),
      grouping_(*context.plan->grouping),
      has_ids_(context.layout->has_group_ids()),
      table_(context.layout->result, context, &memory_) {
  const plan::TableLayout* next_distinct = context.layout->distinct.begin();
  for (int number = 0; const plan::AggregateCall& planned : grouping_.aggregates) {
    Call& call = calls_.emplace_back();
    if (!planned.distinct.empty()) {
      call.distinct = std::make_unique<DistinctFilter>(*next_distinct++, context, &memory_);
    }
    if (planned.aggref == nullptr) {
      call.aggregate = pg::make_latest_value(context.plan->columns[planned.column], &memory_);
    } else if (planned.method != pg::AggregateMethod::kReplay) {
      call.aggregate = pg::make_aggregate(planned.aggref, context.workspace, &memory_);
    } else {
      call.retained = std::make_unique<RetainedInputs>(planned, number, calls[number].arguments,
                                                       context, &memory_);
    }
    ++number;
  }
}

void GroupCache::check(std::size_t call, const CallInput& input, engine::Arena& arena) {
  if (calls_[call].retained) calls_[call].retained->check(input.arguments, input.rows, arena);
}

const GroupId* GroupCache::touch(std::span<const engine::Column> keys, engine::Selection rows,
                                 engine::Arena& arena) {
  auto* groups = arena.allocate<GroupId>(rows.back() + 1);
  const KeyedTable::Located located = table_.locate(keys, rows, groups, arena);
  if (table_.size() > hidden_.size()) {
    hidden_.resize(table_.size(), plan::Hidden::kByCondition);
    is_changed_.resize(table_.size());
    for (Call& call : calls_) {
      if (call.aggregate) call.aggregate->grow(table_.size());
    }
    if (has_ids_) {
      ids_.resize(table_.size());
      pg::call([&] {
        for (const Row row : located.created) ids_[groups[row]] = catalog::next_id();
      });
    }
    for (const KeyedTable::Loaded& row : located.loaded) load(row);
  }
  if (changed_.size() == table_.size()) return groups;
  for (const Row row : rows) {
    if (std::exchange(is_changed_[groups[row]], 1) == 0) changed_.push_back(groups[row]);
  }
  return groups;
}

void GroupCache::load(const KeyedTable::Loaded& row) {
  hidden_[row.group] = row.hidden;
  engine::ByteReader in(row.state);
  if (in.fixed<std::uint8_t>() != kStateVersion) throw engine::CorruptData("unknown state version");
  if (has_ids_) ids_[row.group] = static_cast<int64>(in.varint());
  for (int i = 0; i < grouping_.aggregates.size(); ++i) {
    if (in.fixed<pg::AggregateMethod>() != grouping_.aggregates[i].method) {
      throw engine::CorruptData("a state belongs to another aggregate");
    }
    if (calls_[i].aggregate) calls_[i].aggregate->load(row.group, in);
  }
  if (in.remaining() > 0) throw engine::CorruptData("a state is too long");
}

engine::Column GroupCache::states(std::span<const GroupId> groups, engine::Arena& arena) {
  auto* states = arena.allocate<engine::Word>(groups.size());
  std::string state;
  for (std::size_t row = 0; row < groups.size(); ++row) {
    state.clear();
    engine::ByteWriter out(state);
    out.fixed(kStateVersion);
    if (has_ids_) out.varint(ids_[groups[row]]);
    for (int i = 0; i < grouping_.aggregates.size(); ++i) {
      out.fixed(grouping_.aggregates[i].method);
      if (calls_[i].aggregate) calls_[i].aggregate->save(groups[row], out);
    }
    if (state.size() > engine::kMaxPayloadBytes)
      throw std::length_error("a group's state exceeds 1 GB");
    states[row] = engine::value_from_bytes({engine::Layout::Kind::kVarlena}, state, arena);
  }
  return {states};
}

void GroupCache::update(std::span<const CallInput> inputs, const GroupId* groups,
                        const engine::Weight* weights, engine::Arena& arena) {
  for (std::size_t i = 0; i < calls_.size(); ++i) {
    Call& call = calls_[i];
    engine::Selection rows = inputs[i].rows;
    if (rows.empty()) continue;
    engine::Column ids;
    if (call.distinct || call.retained) {
      if (weights != nullptr) throw std::logic_error("this aggregate takes no weighted rows");
      auto* values = arena.filled<engine::Word>(rows.back() + 1, 0);
      for (const Row row : rows) values[row] = ids_[groups[row]];
      ids.values = values;
    }
    if (call.distinct) rows = call.distinct->select(ids, inputs[i].inputs, rows, arena);
    if (call.retained) {
      call.retained->add(ids, inputs[i].inputs, rows);
    } else {
      call.aggregate->update({inputs[i].arguments, rows, groups, weights}, arena);
    }
  }
}

std::vector<GroupId> GroupCache::take_changed(engine::Arena& arena) {
  for (Call& call : calls_) {
    if (call.distinct) call.distinct->flush(arena);
    if (call.retained) call.retained->flush(arena);
  }
  // Groups were numbered as their rows were inserted, so this is about the order of the pages.
  std::vector<GroupId> changed(changed_.begin(), changed_.end());
  std::ranges::sort(changed);
  for (const GroupId group : changed) is_changed_[group] = 0;
  changed_.clear();
  return changed;
}

engine::Column GroupCache::finish(std::size_t call, std::span<const GroupId> groups,
                                  const engine::Batch& keys, engine::Arena& arena) {
  if (calls_[call].aggregate) return calls_[call].aggregate->finish(groups, arena);
  const auto direct = evaluate_all(compiled_[call].direct_arguments, keys, keys.selection, arena);
  auto* values = arena.allocate<engine::Word>(groups.size());
  auto* nulls = arena.allocate<std::uint8_t>(groups.size());
  for (const Row row : keys.selection) {
    const NullableDatum value =
        calls_[call].retained->finish(ids_[groups[row]], direct, row, arena);
    values[row] = value.value;
    nulls[row] = value.isnull ? 1 : 0;
  }
  return {values, nulls};
}

bool GroupCache::has_moved() const {
  return table_.has_moved() || std::ranges::any_of(calls_, [](const Call& call) {
           return call.distinct && call.distinct->has_moved();
         });
}

std::size_t GroupCache::bytes() const {
  std::size_t bytes = memory_.bytes();
  for (const Call& call : calls_) bytes += call.aggregate ? call.aggregate->other_bytes() : 0;
  return bytes;
}

}  // namespace weir::runtime
