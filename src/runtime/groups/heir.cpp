#include "runtime/groups/heir.h"

#include <algorithm>

#include "catalog/schema.h"
#include "engine/seal.h"
#include "pg/column_filler.h"
#include "pg/compat.h"
#include "pg/rows.h"
#include "pg/table_refill.h"
#include "runtime/groups/group_state.h"
#include "runtime/tables/key_probe.h"

extern "C" {
#include "access/detoast.h"
#include "access/heapam.h"
#include "nodes/makefuncs.h"
#include "utils/fmgroids.h"
}

namespace weir::runtime {
namespace {

using engine::Column;
using engine::GroupId;
using engine::Row;

// Rows are moved in batches of about this many bytes, or fewer.
constexpr std::size_t kBytesAtOnce = std::size_t{1} << 20U;

// Raises.
Oid table_named(const char* storage, const char* purpose) {
  return catalog::internal_relation(catalog::storage_relation_name(storage, purpose));
}

// Gathers rows of a table in the arena.
class RowBatch {
 public:
  RowBatch(const plan::TableLayout& layout, engine::Arena& arena)
      : layout_(layout), filler_(layout.columns.size(), engine::kBatchRows, arena) {}

  // Raises and throws.
  void add(pg::RowView row) {
    for (int i = 0; i < layout_.columns.size(); ++i) {
      const pg::ValueType& type = layout_.columns[i].type;
      const NullableDatum value = row.at(i + 1);
      filler_.set(i, rows_, type, value);
      if (type.length == -1 && !value.isnull) bytes_ += toast_raw_datum_size(value.value);
    }
    ++rows_;
  }

  [[nodiscard]] bool is_full() const {
    return rows_ == engine::kBatchRows || bytes_ > kBytesAtOnce;
  }
  [[nodiscard]] Row rows() const { return rows_; }
  [[nodiscard]] std::span<Column> columns() const { return filler_.columns(); }

 private:
  const plan::TableLayout& layout_;
  pg::ColumnFiller filler_;
  Row rows_ = 0;
  std::size_t bytes_ = 0;
};

// `next` raises, and gives a row with no tuple at the end.
template <typename Next, typename Visit>
void each_batch(const plan::TableLayout& layout, engine::Arena& arena, Next next, Visit visit) {
  const engine::Arena::Mark mark = arena.mark();
  bool has_more = true;
  while (has_more) {
    RowBatch batch(layout, arena);
    pg::call([&] {
      while (has_more && !batch.is_full()) {
        CHECK_FOR_INTERRUPTS();
        const pg::RowView row = next();
        has_more = row.tuple != nullptr;
        if (has_more) batch.add(row);
      }
    });
    if (batch.rows() > 0) visit(batch);
    arena.rewind(mark);
  }
}

// Null if the call has no such table.
const plan::TableLayout* values_of(const plan::Grouping& grouping, const plan::GroupLayout& layout,
                                   int call) {
  const auto has_values = [](const plan::AggregateCall& each) {
    return !each.distinct.empty() || each.method == pg::AggregateMethod::kCounts;
  };
  if (!has_values(grouping.aggregates[call])) return nullptr;
  return &layout.values[std::ranges::count_if(grouping.aggregates.span().first(call), has_values)];
}

ScanKeyData is_equal(AttrNumber column, int64 value) {
  return pg::index_key(column, BTEqualStrategyNumber, F_INT8EQ, Int64GetDatum(value));
}

// A group keeps the ID that it has in the new query, which rows above it may have too.
struct Ids {
  int64 before = 0;
  int64 after = 0;
};

class Transfer {
 public:
  Transfer(const plan::Inheritance& inheritance, const plan::Bequest& bequest,
           const char* old_storage, const Context& context, engine::Arena& arena)
      : bequest_(bequest),
        old_storage_(old_storage),
        context_(context),
        arena_(arena),
        from_(pg::call([&] {
                return plan::make_layout(*inheritance.old_plan);
              })->groups[bequest.from->number]),
        to_(context.layout->groups[bequest.to->number]) {}

  void run(Heir& heir) {
    engine::ExpressionPtr test;
    if (bequest_.conditions != NIL) {
      test = heir.compile_test(
          pg::call([&] { return expression_planner(make_ands_explicit(bequest_.conditions)); }));
    }
    Snapshot snapshot = pg::call([] { return RegisterSnapshot(GetActiveSnapshot()); });
    TableScanDesc scan = pg::call([&] {
      Relation table = table_open(table_named(old_storage_, from_.table.purpose), AccessShareLock);
      return table_beginscan(table, snapshot, 0, nullptr);
    });
    Relation table = scan->rs_rd;
    const auto next = [&] { return pg::RowView{table, heap_getnext(scan, ForwardScanDirection)}; };
    each_batch(from_.table, arena_, next, [&](const RowBatch& batch) {
      const std::vector<Column> keys = keys_in(batch);
      const engine::Selection rows = admitted(test.get(), keys, batch.rows());
      if (rows.empty()) return;
      heir.revise(keys, rows, arena_, [&](GroupCache& cache, const GroupId* groups) {
        std::vector<Ids> ids;
        for (const Row row : rows) ids.push_back(take_group(batch, row, cache, groups[row]));
        for (int call = 0; call < bequest_.calls.size(); ++call) {
          if (bequest_.calls[call] >= 0) take_rows_of(call, ids);
        }
      });
      scratch_.reset();
    });
    pg::call([&] {
      table_endscan(scan);
      table_close(table, NoLock);
      UnregisterSnapshot(snapshot);
    });
  }

 private:
  [[nodiscard]] std::vector<Column> keys_in(const RowBatch& batch) const {
    std::vector<Column> keys;
    for (int i = 0; i < from_.table.key_columns.size(); ++i) {
      const int key = i < bequest_.keys.size() ? bequest_.keys[i] : i;
      keys.push_back(batch.columns()[from_.table.key_columns[key]]);
    }
    return keys;
  }

  engine::Selection admitted(engine::Expression* test, std::span<const Column> keys, Row rows) {
    const engine::Batch batch{rows, blank_columns(*context_.plan, arena_), engine::all_rows(rows)};
    if (test == nullptr) return batch.selection;
    for (std::size_t i = 0; const plan::GroupKey& key : bequest_.to->keys)
      batch.columns[key.column] = keys[i++];
    return test->select(batch, batch.selection, arena_);
  }

  Ids take_group(const RowBatch& batch, Row row, GroupCache& cache, GroupId group) {
    const std::span<const Column> columns = batch.columns();
    const Column& states = columns[from_.table.state_column];
    GroupStateReader state(
        engine::unsealed(states.is_null(row) ? "" : engine::payload(states.values[row])),
        *bequest_.from, from_);
    for (int old_call = 0; old_call < bequest_.from->aggregates.size(); ++old_call) {
      const std::string_view saved = state.next();
      for (int call = 0; call < bequest_.calls.size(); ++call) {
        if (bequest_.calls[call] == old_call) cache.set_state(group, call, saved);
      }
    }
    if (bequest_.to->retracts) cache.set_rows(group, state.rows);
    for (int which = 0; const int old : bequest_.deadlines) {
      const Column& times = columns[from_.table.deadline_columns[old]];
      cache.table().deadline(group, which++) =
          times.is_null(row) ? engine::kNever : static_cast<int64>(times.values[row]);
    }
    // If it fails, that is news.
    if (cache.hidden(group) == plan::Hidden::kByError)
      cache.hidden(group) = plan::Hidden::kByCondition;
    return {state.id, to_.has_ids ? static_cast<int64>(*cache.ids({&group, 1}, arena_).values) : 0};
  }

  void take_rows_of(int call, std::span<const Ids> groups) {
    if (bequest_.to->aggregates[call].method == pg::AggregateMethod::kReplay)
      take_inputs(call, groups);
    const plan::TableLayout* to = values_of(*bequest_.to, to_, call);
    if (to == nullptr) return;
    const plan::TableLayout& from = *values_of(*bequest_.from, from_, bequest_.calls[call]);
    if (from.has_btree) take_values(from, false, *to, groups);
    if (from.hash_column >= 0) take_values(from, true, *to, groups);
  }

  // See retained_inputs.h for the columns.
  void take_inputs(int call, std::span<const Ids> groups) {
    for (const Ids ids : groups) {
      pg::call_in(scratch_.get(), [&] {
        const Oid table = table_named(context_.storage, "inputs");
        pg::scan_in_order({table_named(old_storage_, "inputs"),
                           table_named(old_storage_, "inputs$key"),
                           {is_equal(1, ids.before), is_equal(2, bequest_.calls[call])},
                           GetActiveSnapshot()},
                          [&](pg::RowView part) {
                            MemoryContext outer = MemoryContextSwitchTo(part_.get());
                            pg::insert_row(table, {pg::datum(ids.after), pg::datum(int64{call}),
                                                   part.at(3), part.at(4)});
                            MemoryContextSwitchTo(outer);
                            part_.reset();
                            return true;
                          });
      });
      scratch_.reset();
    }
  }

  void take_values(const plan::TableLayout& from, bool of_hashes, const plan::TableLayout& to,
                   std::span<const Ids> groups) {
    const Oid table = pg::call([&] { return table_named(context_.storage, to.purpose); });
    pg::OrderedScan scan = pg::call([&] {
      return pg::OrderedScan(
          table_named(old_storage_, from.purpose),
          catalog::internal_relation(plan::index_name(old_storage_, from, of_hashes)),
          {is_equal(1, groups[0].before)}, GetActiveSnapshot());
    });
    std::vector<engine::Word> ids;
    const auto next = [&] {
      pg::RowView row = scan.next();
      for (; row.tuple == nullptr && groups.size() > 1; row = scan.next()) {
        groups = groups.subspan(1);
        scan.restart({is_equal(1, groups[0].before)});
      }
      ids.push_back(groups[0].after);
      return row;
    };
    each_batch(from, arena_, next, [&](const RowBatch& batch) {
      const std::span<Column> columns = batch.columns();
      columns[0] = {ids.data()};
      if (to.hash_column >= 0) {
        auto* hashes = arena_.allocate<engine::Word>(batch.rows());
        pg::call_in(part_.get(), [&] {
          const KeyHasher hasher(to);
          for (Row row = 0; row < batch.rows(); ++row)
            hashes[row] = int64{hasher.stored_hash(columns.first(to.key_columns.size()), row)};
        });
        part_.reset();
        columns[to.hash_column] = {hashes};
      }
      write_rows(table, columns, engine::all_rows(batch.rows()), nullptr);
      ids.clear();
    });
    pg::call([&] { scan.end(); });
  }

  const plan::Bequest& bequest_;
  const char* old_storage_;
  const Context& context_;
  engine::Arena& arena_;
  const plan::GroupLayout& from_;
  const plan::GroupLayout& to_;
  pg::OwnedContext scratch_{"pg_weir inherited group"};
  pg::OwnedContext part_{"pg_weir inherited rows"};
};

template <typename Visit>
void each_heir(Program& program, const plan::Inheritance& inheritance, Visit visit) {
  program.each_operator([&](Operator& each, engine::Arena& arena) {
    auto* heir = dynamic_cast<Heir*>(&each);
    for (const plan::Bequest& bequest : inheritance.bequests) {
      if (heir != nullptr && heir->grouping().number == bequest.to->number)
        visit(*heir, bequest, arena);
    }
  });
}

}  // namespace

void leave_out_inherited_calls(Program& program, const plan::Inheritance& inheritance) {
  each_heir(program, inheritance, [&](Heir& heir, const plan::Bequest& bequest, engine::Arena&) {
    // A group that has nothing to inherit had better have what is retained.
    if (bequest.lacks_groups) return;
    heir.leave_out(pg::call_in(program.context().memory.get(), [&] {
      Bitmapset* calls = nullptr;
      for (int i = 0; i < bequest.calls.size(); ++i) {
        if (bequest.calls[i] >= 0) calls = bms_add_member(calls, i);
      }
      return calls;
    }));
  });
}

void inherit_groups(Program& program, const plan::Inheritance& inheritance,
                    const char* old_storage) {
  each_heir(program, inheritance,
            [&](Heir& heir, const plan::Bequest& bequest, engine::Arena& arena) {
              Transfer(inheritance, bequest, old_storage, program.context(), arena).run(heir);
            });
}

void inherit_tables(const plan::Inheritance& inheritance, const char* old_storage,
                    const char* storage) {
  const auto take = [&](const char* purpose) {
    pg::refill_table(table_named(storage, purpose), table_named(old_storage, purpose));
  };
  const plan::Layout& layout = *plan::make_layout(*inheritance.new_plan);
  for (const plan::GroupLayout& groups : layout.groups) {
    if (groups.table.purpose == nullptr) continue;
    take(groups.table.purpose);
    for (const plan::TableLayout& values : groups.values) take(values.purpose);
  }
  for (const plan::TableLayout& partitions : layout.partitions) take(partitions.purpose);
  for (int i = 0; i < layout.tables.size(); ++i) take(plan::state_purpose(i));
  if (layout.has_queues) take("queues");
  if (layout.has_nodes) take("nodes");
}

}  // namespace weir::runtime
