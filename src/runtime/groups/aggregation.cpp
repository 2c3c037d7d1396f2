// GROUP BY. Each row changes its group in each grouping set, in memory, and a group that has
// changed is written once, when the operator is flushed. Below another operator it then also takes
// back the group's old row, and passes on the new, if they differ.

#include <algorithm>

#include "engine/column_ops.h"
#include "engine/selection.h"
#include "plan/closing.h"
#include "plan/columns.h"
#include "runtime/feed.h"
#include "runtime/groups/group_changes.h"
#include "runtime/groups/group_deadlines.h"
#include "runtime/groups/group_results.h"
#include "runtime/groups/heir.h"
#include "runtime/operators.h"
#include "runtime/tables/stored_keys.h"

extern "C" {
#include "utils/lsyscache.h"
}

namespace weir::runtime {
namespace {

using engine::Column;
using engine::GroupId;
using engine::Row;
using Groups = std::span<const GroupId>;

// Their states lie scattered and are read several times, so they should stay in the processor's
// cache.
constexpr std::size_t kWrittenAtOnce = 512;

// A replayed aggregate's value can be as large as all its inputs, so few are in memory at a time.
constexpr std::size_t kReplayedAtOnce = 64;

class Aggregation final : public Operator, public Heir {
 public:
  Aggregation(const plan::Grouping& grouping, Operator* next, Context& context)
      : Operator(context, "aggregate"),
        grouping_(grouping),
        layout_(context.layout->groups[grouping.number]),
        next_(next),
        deadlines_(grouping),
        results_(grouping, context) {
    for (const plan::GroupKey& key : grouping_.keys) {
      keys_.push_back(compile(key.expression));
      note_key(key.type);
    }
    description_.state = "a row for each group" + deadlines_.describe(next != nullptr);
    for (const plan::AggregateCall& call : grouping_.aggregates) {
      calls_.push_back(compile(call));
      if (call.aggref != nullptr) note_call(call);
    }
    if (grouping_.sets.size() > 1) {
      description_.what += " in " + std::to_string(grouping_.sets.size()) + " grouping sets";
    }
  }

  [[nodiscard]] Operator* next() const override { return next_; }

  void describe(std::vector<Description>& lines) const override {
    lines.push_back(description_);
    if (next_ == nullptr) results_.describe(lines);
  }

  void begin_step() override { time_ = plan::closes_when_told(grouping_) ? engine::Time{} : now(); }

  void push(const engine::Batch& batch, engine::Arena& arena) override {
    // All that an event can make fail, short of a transition function, comes before any change.
    const std::span<const Column> keys = evaluate_all(keys_, batch, batch.selection, arena);
    const std::span inputs(arena.filled(calls_.size(), CallInput{}), calls_.size());
    for (std::size_t i = 0; i < calls_.size(); ++i) {
      if (bms_is_member(static_cast<int>(i), left_out_)) continue;
      inputs[i] = calls_[i].evaluate(batch, arena);
      cache().check(i, inputs[i], arena);
    }

    context_.touched = true;
    for (int set = 0; set < grouping_.sets.size(); ++set) {
      const engine::Arena::Mark mark = arena.mark();
      const GroupId* groups =
          cache().touch(keys_in(set, keys, batch.rows, arena), batch.selection, arena);
      deadlines_.apply(cache(), batch, groups, inputs, context_, arena);
      cache().update(inputs, batch, groups, arena);
      arena.rewind(mark);
    }
    keep_within_memory(arena);
  }

  void seed(engine::Arena& arena) override {
    for (int set = 0; set < grouping_.sets.size(); ++set) {
      if (!bms_is_empty(grouping_.sets[set])) continue;
      cache().keep_for_ever(*cache().touch(keys_in(set, {}, 1, arena), engine::all_rows(1), arena));
    }
  }

  void retry_groups(engine::Arena& arena) override {
    flush(arena);
    const auto retry = [&](std::span<const Column> keys, engine::Selection rows) {
      const GroupId* groups = cache().touch(keys, rows, arena);
      // If it fails again, that is news.
      for (const Row row : rows) cache().hidden(groups[row]) = plan::Hidden::kByCondition;
      flush(arena);
      keep_within_memory(arena);
    };
    each_failed_key(layout_.table, context_, arena, retry);
  }

  [[nodiscard]] const plan::Grouping& grouping() const override { return grouping_; }
  void leave_out(const Bitmapset* calls) override { left_out_ = calls; }
  engine::ExpressionPtr compile_test(Expr* condition) override { return compile(condition); }

  void revise(std::span<const Column> keys, engine::Selection rows, engine::Arena& arena,
              const Revise& change) override {
    change(cache(), cache().touch(keys, rows, arena));
    release_cache(arena);
  }

  void advance(engine::Time time, engine::Arena& arena) override {
    if (!plan::closes_when_told(grouping_)) return settle_due(time, arena);
    flush(arena);  // so that all close from the table, in the order of their deadlines
    settle_due({engine::kNever, engine::kNever}, arena);
    time_ = {};
  }

  engine::Alarm alarm() override {
    return deadlines_.alarm(layout_.table, cached_table(), context_);
  }

  void flush(engine::Arena& arena) override {
    if (!cache_) return;
    const std::size_t at_once = next_ == nullptr ? kWrittenAtOnce : engine::kBatchRows / 2;
    std::vector<GroupId> changed = cache_->take_changed(arena);
    // Windows are passed on in the order in which they came.
    if (!deadlines_.closes()) cache_->table().sort_for_writing(changed, arena);
    each_chunk(changed, layout_.replays ? kReplayedAtOnce : at_once, arena,
               [&](Groups groups) { write(groups, arena); });
    if (cache_->is_stale()) discard();
  }

  void discard() override { cache_.reset(); }

  [[nodiscard]] std::size_t cached_bytes() const override { return cache_ ? cache_->bytes() : 0; }

 private:
  void settle_due(engine::Time time, engine::Arena& arena) {
    time_ = time;
    const auto settle = [&](std::span<const Column> keys, engine::Selection rows) {
      cache().touch(keys, rows, arena);
      flush(arena);
      keep_within_memory(arena);
    };
    for (int which = 0; const plan::Deadline& deadline : grouping_.deadlines) {
      flush(arena);
      each_due_key(layout_.table, cached_table(), which++, deadline.horizon.at(time), context_,
                   arena, settle);
    }
  }

  void keep_within_memory(engine::Arena& arena) {
    if (cached_bytes() > state_memory_bytes()) release_cache(arena);
  }

  engine::Selection shown_among(Groups groups, engine::Arena& arena) {
    return engine::keep_rows(engine::all_rows(groups.size()), arena, [&](Row row) {
      return cache_->hidden(groups[row]) == plan::Hidden::kNo;
    });
  }

  void write(Groups groups, engine::Arena& arena) {
    if (next_ != nullptr) return write_and_pass_on(groups, arena);
    context_.changed = context_.changed || !shown_among(groups, arena).empty();
    const GroupRows written = store(groups, arena);
    context_.changed |= !written.rows.selection.empty();
    if (deadlines_.closes()) cache_->retire(written.groups.size());
  }

  void write_and_pass_on(Groups groups, engine::Arena& arena) {
    GroupCache& cache = *cache_;
    if (plan::has_fixed_rows(grouping_)) {
      groups = engine::keep_rows(groups, arena,
                                 [&](GroupId id) { return cache.hidden(id) != plan::Hidden::kNo; });
      if (groups.empty()) return;
    }
    const engine::Selection shown = shown_among(groups, arena);
    const GroupRows before{
        groups,
        {static_cast<Row>(groups.size()),
         cache.table().read(groups, shown, grouping_.outputs.size(), arena), shown}};
    const Column ids = grouping_.output_id_column >= 0 ? cache.ids(groups, arena) : Column{};
    const GroupRows after = store(groups, arena);
    pass_on(*next_, changes_of(grouping_, before, after, ids, *context_.plan, arena), context_,
            arena);
    if (!deadlines_.closes()) return;
    auto* done = arena.allocate<GroupId>(after.rows.selection.size());
    cache.remove({done, std::ranges::transform(after.rows.selection, done, [&](Row row) {
                          return after.groups[row];
                        }).out});
  }

  // Returns those that are neither gone nor waiting for their windows to close.
  GroupRows store(Groups groups, engine::Arena& arena) {
    const GroupDeadlines::Fates fates = deadlines_.sort_out(*cache_, groups, time_, arena);
    cache_->remove(fates.gone);
    if (!fates.open.empty()) results_.write(*cache_, fates.open, true, arena);
    if (fates.others.empty()) return {};
    return {fates.others, results_.write(*cache_, fates.others, false, arena)};
  }

  void note_call(const plan::AggregateCall& call) {
    const std::string name = pg::call([&] { return get_func_name(call.aggref->aggfnoid); });
    description_.what.append(description_.what == "aggregate" ? " " : ", ").append(name);
    if (pg::call([&] { return pg::choose_aggregate_method(call.aggref); }) !=
        pg::AggregateMethod::kKernel) {
      description_.fallbacks.push_back(name);
    }
    for (const pg::KeyType& type : call.distinct) note_key(type);
    const auto add_state = [&](const std::string& state) {
      if (description_.state.find(state) == std::string::npos) description_.state += state;
    };
    if (!call.distinct.empty() || call.method == pg::AggregateMethod::kCounts)
      add_state(", each distinct input of " + name);
    if (pg::call([&] { return plan::is_replayed(call); })) {
      add_state(", every input of " + name + " (read again when its group changes)");
    } else if (call.method == pg::AggregateMethod::kTree) {
      add_state(", a tree of the inputs of " + name);
    }
  }

  GroupCache& cache() {
    if (!cache_) cache_ = std::make_unique<GroupCache>(grouping_, calls_, context_);
    return *cache_;
  }

  KeyedTable* cached_table() { return cache_ ? &cache_->table() : nullptr; }

  // The table's key in one grouping set: the keys that are not in it are null.
  std::span<const Column> keys_in(int set, std::span<const Column> keys, engine::Row rows,
                                  engine::Arena& arena) const {
    const int count = grouping_.keys.size();
    if (grouping_.sets.size() == 1 && bms_num_members(grouping_.sets[0]) == count) return keys;
    auto* columns = arena.filled(count + 1, engine::constant_column(0, true, rows, arena));
    for (int i = 0; i < count; ++i) {
      if (bms_is_member(i, grouping_.sets[set])) columns[i] = keys[i];
    }
    columns[count] = engine::constant_column(set, false, rows, arena);
    return {columns, static_cast<std::size_t>(layout_.table.key_columns.size())};
  }

  const plan::Grouping& grouping_;
  const plan::GroupLayout& layout_;
  Operator* next_;
  engine::Expressions keys_;
  std::vector<CompiledCall> calls_;
  GroupDeadlines deadlines_;
  GroupResults results_;
  std::unique_ptr<GroupCache> cache_;
  const Bitmapset* left_out_ = nullptr;
  engine::Time time_;  // as last told
};

}  // namespace

OperatorPtr make_aggregation(const plan::Grouping& grouping, Operator* next, Context& context) {
  return std::make_unique<Aggregation>(grouping, next, context);
}

}  // namespace weir::runtime
