#include "engine/column_ops.h"
#include "pg/compat.h"
#include "pg/rows.h"
#include "runtime/group_results.h"
#include "runtime/sinks.h"

extern "C" {
#include "utils/lsyscache.h"
}

namespace weir::runtime {
namespace {

using engine::Column;
using engine::GroupId;

// A replayed aggregate's value can be as large as all its inputs, so few are in memory at a time.
constexpr std::size_t kReplayedAtOnce = 64;

class GroupSink final : public Sink {
 public:
  explicit GroupSink(Context& context)
      : Sink(context, "aggregate"), grouping_(*context.plan->grouping), results_(context) {
    for (const plan::GroupKey& key : grouping_.keys) {
      keys_.push_back(compile(key.expression));
      note_key(key.type);
    }
    description_.state = "a row for each group";
    for (const plan::AggregateCall& call : grouping_.aggregates) {
      calls_.push_back({call.filter == nullptr ? nullptr : compile(call.filter),
                        compile(call.inputs), compile(call.arguments),
                        compile(call.direct_arguments)});
      if (call.aggref != nullptr) note_call(call);
    }
    if (grouping_.sets.size() > 1) {
      description_.what += " in " + std::to_string(grouping_.sets.size()) + " grouping sets";
    }
  }

  void describe(std::vector<Description>& lines) const override {
    lines.push_back(description_);
    results_.describe(lines);
  }

  void begin_step() override {
    if (cache_ && cache_->has_moved()) discard();
  }

  void push(const engine::Batch& batch, engine::Arena& arena) override {
    // All that an event can make fail, short of a transition function, comes before any change.
    const std::span<const Column> keys = evaluate_all(keys_, batch, batch.selection, arena);
    const std::span inputs(arena.filled(calls_.size(), CallInput{}), calls_.size());
    for (std::size_t i = 0; i < calls_.size(); ++i) {
      inputs[i] = evaluate(calls_[i], batch, arena);
      cache().check(i, inputs[i], arena);
    }

    touched = true;
    for (int set = 0; set < grouping_.sets.size(); ++set) {
      const engine::Arena::Mark mark = arena.mark();
      const GroupId* groups =
          cache().touch(keys_in(set, keys, batch.rows, arena), batch.selection, arena);
      cache().update(inputs, groups, batch.weights, arena);
      arena.rewind(mark);
    }
    if (cached_bytes() > state_memory_bytes()) release_cache(arena);
  }

  void seed(engine::Arena& arena) override {
    for (int set = 0; set < grouping_.sets.size(); ++set) {
      if (bms_is_empty(grouping_.sets[set]))
        cache().touch(keys_in(set, {}, 1, arena), engine::all_rows(1), arena);
    }
  }

  void retry_groups(engine::Arena& arena) override {
    flush(arena);
    const plan::TableLayout& layout = context_.layout->result;
    const Oid table = cache().table().oid();
    pg::call([&] {
      Relation relation = table_open(table, AccessShareLock);
      TableScanDesc scan = table_beginscan(relation, SnapshotSelf, 0, nullptr);
      TupleTableSlot* row = table_slot_create(relation, nullptr);
      while (table_scan_getnextslot(scan, ForwardScanDirection, row)) {
        CHECK_FOR_INTERRUPTS();
        slot_getallattrs(row);
        const auto hidden =
            static_cast<plan::Hidden>(DatumGetInt16(row->tts_values[layout.hidden_column]));
        if (hidden == plan::Hidden::kByError) retry_group(*row, arena);
      }
      ExecDropSingleTupleTableSlot(row);
      table_endscan(scan);
      table_close(relation, NoLock);
    });
  }

  void flush(engine::Arena& arena) override {
    if (!cache_) return;
    each_chunk(cache_->take_changed(arena),
               context_.layout->has_inputs ? kReplayedAtOnce : engine::kBatchRows, arena,
               [&](std::span<const GroupId> groups) {
                 changed |= results_.write(*cache_, groups, arena);
               });
  }

  void discard() override { cache_.reset(); }

  [[nodiscard]] std::size_t cached_bytes() const override { return cache_ ? cache_->bytes() : 0; }

  void release_cache(engine::Arena& arena) override {
    flush(arena);
    discard();
  }

 private:
  void note_call(const plan::AggregateCall& call) {
    const std::string name = pg::call([&] { return get_func_name(call.aggref->aggfnoid); });
    description_.what.append(description_.what == "aggregate" ? " " : ", ").append(name);
    if (call.method != pg::AggregateMethod::kKernel) description_.fallbacks.push_back(name);
    for (const pg::KeyType& type : call.distinct) note_key(type);
    const auto add_state = [&](const std::string& state) {
      if (description_.state.find(state) == std::string::npos) description_.state += state;
    };
    if (!call.distinct.empty() || call.method == pg::AggregateMethod::kCounts)
      add_state(", each distinct input of " + name);
    if (call.method == pg::AggregateMethod::kReplay)
      add_state(", every input of " + name + " (read again when its group changes)");
  }

  GroupCache& cache() {
    if (!cache_) cache_ = std::make_unique<GroupCache>(calls_, context_);
    return *cache_;
  }

  static CallInput evaluate(const CompiledCall& call, const engine::Batch& batch,
                            engine::Arena& arena) {
    const engine::Selection rows =
        call.filter ? call.filter->select(batch, batch.selection, arena) : batch.selection;
    const engine::Batch inputs{batch.rows, evaluate_all(call.inputs, batch, rows, arena), rows};
    return {rows, inputs.columns, evaluate_all(call.arguments, inputs, rows, arena)};
  }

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
    return {columns, static_cast<std::size_t>(context_.layout->result.key_columns.size())};
  }

  // Raises and throws.
  void retry_group(const TupleTableSlot& row, engine::Arena& arena) {
    const plan::TableLayout& layout = context_.layout->result;
    const engine::Arena::Mark mark = arena.mark();
    const auto count = static_cast<std::size_t>(layout.key_columns.size());
    const std::span keys(arena.allocate<Column>(count), count);
    for (std::size_t i = 0; const int column : layout.key_columns) {
      const bool is_null = row.tts_isnull[column];
      const engine::Word value =
          is_null ? 0
                  : pg::import_value(layout.columns[column].type, row.tts_values[column], arena);
      keys[i++] = engine::constant_column(value, is_null, 1, arena);
    }
    // If it fails again, that is news.
    cache().hidden(*cache().touch(keys, engine::all_rows(1), arena)) = plan::Hidden::kByCondition;
    arena.rewind(mark);
  }

  const plan::Grouping& grouping_;
  engine::Expressions keys_;
  std::vector<CompiledCall> calls_;
  GroupResults results_;
  std::unique_ptr<GroupCache> cache_;
};

}  // namespace

std::unique_ptr<Sink> make_group_sink(Context& context) {
  return std::make_unique<GroupSink>(context);
}

}  // namespace weir::runtime
