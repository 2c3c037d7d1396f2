#include "runtime/tables/stored_keys.h"

#include "catalog/schema.h"
#include "pg/column_filler.h"
#include "pg/compat.h"
#include "pg/rows.h"
#include "runtime/tables/keyed_table.h"

extern "C" {
#include "access/heapam.h"
#include "utils/fmgroids.h"
}

namespace weir::runtime {
namespace {

// Raises.
Oid table_of(const plan::TableLayout& layout, const Context& context) {
  return catalog::internal_relation(
      catalog::storage_relation_name(context.storage, layout.purpose));
}

int64 floor_in(KeyedTable* cached, int deadline) {
  return cached == nullptr ? PG_INT64_MIN : cached->deadline_floor(deadline);
}

// Raises.
pg::OrderedScan scan_due(const plan::TableLayout& layout, int deadline, int64 floor, int64 below,
                         const Context& context) {
  return {table_of(layout, context),
          catalog::internal_relation(plan::deadline_index_name(context.storage, layout, deadline)),
          {pg::index_key(1, BTGreaterEqualStrategyNumber, F_INT8GE, Int64GetDatum(floor)),
           pg::index_key(1, BTLessStrategyNumber, F_INT8LT, Int64GetDatum(below))},
          SnapshotSelf};
}

// `next` raises, and gives a row with no tuple at the end. The scan stays open meanwhile, because a
// new one would have to pass all the rows that this transaction has dealt with.
template <typename Next>
void visit_keys(const plan::TableLayout& layout, engine::Arena& arena, Next next,
                const VisitKeys& visit) {
  const engine::Arena::Mark mark = arena.mark();
  pg::RowView row = pg::call(next);
  while (row.tuple != nullptr) {
    pg::ColumnFiller keys(layout.key_columns.size(), engine::kBatchRows, arena);
    engine::Row count = 0;
    pg::call([&] {
      for (; row.tuple != nullptr; row = next()) {
        CHECK_FOR_INTERRUPTS();
        for (std::size_t i = 0; const int column : layout.key_columns)
          keys.set(i++, count, layout.columns[column].type, row.at(column + 1));
        if (++count == engine::kBatchRows) break;
      }
    });
    visit(keys.columns(), engine::all_rows(count));
    arena.rewind(mark);
    if (row.tuple != nullptr) row = pg::call(next);
  }
}

}  // namespace

void each_due_key(const plan::TableLayout& layout, KeyedTable* cached, int deadline, int64 below,
                  const Context& context, engine::Arena& arena, const VisitKeys& visit) {
  pg::OrderedScan scan = pg::call(
      [&] { return scan_due(layout, deadline, floor_in(cached, deadline), below, context); });
  const auto next = [&] { return scan.next(); };
  visit_keys(layout, arena, next, visit);
  pg::call([&] { scan.end(); });
}

int64 earliest_deadline(const plan::TableLayout& layout, KeyedTable* cached, int deadline,
                        const Context& context) {
  const int64 time = earliest_deadline_from(floor_in(cached, deadline), layout, deadline, context);
  if (cached != nullptr) cached->deadline_floor(deadline) = time;
  return time;
}

int64 earliest_deadline_from(int64 floor, const plan::TableLayout& layout, int deadline,
                             const Context& context) {
  return pg::call([&] {
    pg::OrderedScan scan = scan_due(layout, deadline, floor, engine::kNever, context);
    const pg::RowView row = scan.next();
    const int64 time =
        row.tuple == nullptr ? engine::kNever : row.number(layout.deadline_columns[deadline] + 1);
    scan.end();
    return time;
  });
}

void each_failed_key(const plan::TableLayout& layout, const Context& context, engine::Arena& arena,
                     const VisitKeys& visit) {
  Snapshot snapshot = pg::call([] { return RegisterSnapshot(GetLatestSnapshot()); });
  TableScanDesc scan = pg::call([&] {
    return table_beginscan(table_open(table_of(layout, context), AccessShareLock), snapshot, 0,
                           nullptr);
  });
  Relation table = scan->rs_rd;
  const auto next = [&] {
    for (;;) {
      CHECK_FOR_INTERRUPTS();
      const pg::RowView row{table, heap_getnext(scan, ForwardScanDirection)};
      if (row.tuple == nullptr || DatumGetInt16(row.at(layout.hidden_column + 1).value) ==
                                      static_cast<int16>(plan::Hidden::kByError)) {
        return row;
      }
    }
  };
  visit_keys(layout, arena, next, visit);
  pg::call([&] {
    table_endscan(scan);
    table_close(table, NoLock);
    UnregisterSnapshot(snapshot);
  });
}

}  // namespace weir::runtime
