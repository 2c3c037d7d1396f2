#include "runtime/group_cache.h"

#include <algorithm>
#include <utility>

#include "engine/value_bytes.h"
#include "stream/numbers.h"

namespace weir::runtime {
namespace {

using engine::GroupId;
using engine::Row;
using Method = pg::AggregateMethod;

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
    TableInput input{inputs[i].inputs, inputs[i].rows, groups, {}, weights};
    if (input.rows.empty()) continue;
    const Row length = input.rows.back() + 1;
    if (has_ids_ && (call.distinct || call.in_table)) {
      auto* ids = arena.filled<engine::Word>(length, 0);
      for (const Row row : input.rows) ids[row] = ids_[groups[row]];
      input.group_ids = {ids};
    }
    if (call.distinct) {
      input = call.distinct->select(input, arena);
      if (input.rows.empty()) continue;
    }
    if (call.in_table) {
      call.in_table->add(input, arena);
    } else {
      call.aggregate->update({inputs[i].arguments, input.rows, groups, input.weights}, arena);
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
  return calls_[call].in_table->finish(groups, ids_, direct, arena);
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
