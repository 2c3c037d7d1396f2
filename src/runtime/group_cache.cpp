#include "runtime/group_cache.h"

#include <algorithm>
#include <utility>

#include "engine/value_bytes.h"
#include "runtime/retained_inputs.h"
#include "stream/numbers.h"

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
  const plan::TableLayout* next_values = context.layout->values.begin();
  for (int number = 0; const plan::AggregateCall& planned : grouping_.aggregates) {
    Call& call = calls_.emplace_back();
    if (!planned.distinct.empty()) {
      call.distinct = std::make_unique<DistinctFilter>(*next_values++, context, &memory_);
    }
    if (planned.aggref == nullptr) {
      call.aggregate = pg::make_latest_value(context.plan->columns[planned.column], &memory_);
    } else if (planned.method == pg::AggregateMethod::kCounts) {
      const auto make = planned.direct_arguments == NIL ? make_mode : make_percentile;
      call.in_table = make(planned, *next_values++, context, &memory_);
    } else if (planned.method != pg::AggregateMethod::kReplay) {
      call.aggregate = pg::make_aggregate(planned.aggref, context.workspace, &memory_);
    } else {
      call.in_table = std::make_unique<RetainedInputs>(planned, number, calls[number].arguments,
                                                       context, &memory_);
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
    if (has_ids_) {
      ids_.resize(table_.size());
      pg::call([&] {
        for (const Row row : located.created) ids_[groups[row]] = stream::next_id();
      });
    }
    for (const KeyedTable::Loaded& row : located.loaded) load(row);
  }
  changed_.add(groups, rows, table_.size());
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
    const Call& call = calls_[i];
    call.aggregate ? call.aggregate->load(row.group, in) : call.in_table->load(row.group, in);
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
      const Call& call = calls_[i];
      call.aggregate ? call.aggregate->save(groups[row], out)
                     : call.in_table->save(groups[row], out);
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
    if (call.distinct || call.in_table) {
      if (weights != nullptr) throw std::logic_error("this aggregate takes no weighted rows");
      auto* values = arena.filled<engine::Word>(rows.back() + 1, 0);
      for (const Row row : rows) values[row] = ids_[groups[row]];
      ids.values = values;
    }
    if (call.distinct) rows = call.distinct->select(ids, inputs[i].inputs, rows, arena);
    if (call.in_table) {
      call.in_table->add(inputs[i].inputs, rows, groups, ids, arena);
    } else {
      call.aggregate->update({inputs[i].arguments, rows, groups, weights}, arena);
    }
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
  auto* values = arena.allocate<engine::Word>(groups.size());
  auto* nulls = arena.allocate<std::uint8_t>(groups.size());
  for (const Row row : keys.selection) {
    const NullableDatum value =
        calls_[call].in_table->finish(groups[row], ids_[groups[row]], direct, row, arena);
    values[row] = value.value;
    nulls[row] = value.isnull ? 1 : 0;
  }
  return {values, nulls};
}

bool GroupCache::has_moved() const {
  return table_.has_moved() || std::ranges::any_of(calls_, [](const Call& call) {
           return (call.distinct && call.distinct->has_moved()) ||
                  (call.in_table && call.in_table->has_moved());
         });
}

std::size_t GroupCache::bytes() const {
  std::size_t bytes = memory_.bytes();
  for (const Call& call : calls_) bytes += call.aggregate ? call.aggregate->other_bytes() : 0;
  return bytes;
}

}  // namespace weir::runtime
