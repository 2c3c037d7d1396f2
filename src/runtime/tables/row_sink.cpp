// The result of a plan without a grouping. It keeps nothing in memory, so a rollback undoes all
// that it did.

#include <algorithm>

#include "catalog/schema.h"
#include "pg/rows.h"
#include "runtime/operators.h"
#include "runtime/tables/result_ttl.h"
#include "runtime/tables/table_writer.h"
#include "runtime/tables/value_sink.h"

extern "C" {
#include "access/xact.h"
#include "utils/fmgroids.h"
#include "utils/snapmgr.h"
}

namespace weir::runtime {
namespace {

using engine::Row;
using engine::Selection;

class RowSink final : public Operator {
 public:
  explicit RowSink(Context& context) : Operator(context, "output"), id_(context.plan->id_column) {
    for (const plan::Output& output : context.plan->outputs)
      values_.push_back(compile(output.expression));
    if (id_ >= 0) values_.push_back(engine::make_column(id_));
    description_.state = id_ >= 0 ? "its rows" : "a row for each event, until TRUNCATE";
  }

  void begin_step() override {
    const plan::TableLayout& layout = context_.layout->result;
    pg::call([&] {
      table_ = find_table(context_.storage, layout);
      if (id_ >= 0)
        index_ = catalog::internal_relation(plan::id_index_name(context_.storage, layout));
    });
  }

  void push(const engine::Batch& batch, engine::Arena& arena) override {
    const auto leaves = [&](Row row) { return batch.weights != nullptr && batch.weights[row] < 0; };
    for (Selection rest = batch.selection; !rest.empty();) {
      const bool is_leaving = leaves(rest[0]);
      const Selection run(rest.begin(), std::ranges::find(rest, !is_leaving, leaves));
      if (is_leaving) {
        pg::call([&] { remove(batch.columns[id_].values, run); });
      } else {
        write_rows(table_, evaluate_all(values_, batch, run, arena), run, nullptr);
      }
      rest = rest.subspan(run.size());
    }
    context_.changed = true;
  }

 private:
  // One row for each. There is none if it failed as it came. Raises.
  void remove(const engine::Word* ids, Selection rows) const {
    pg::OrderedScan scan(table_, index_, {id_is(0)}, SnapshotSelf);
    for (const Row row : rows) {
      scan.restart({id_is(ids[row])});
      const pg::RowView found = scan.next();
      if (found.tuple != nullptr) erase_row(found.table, found.tuple->t_self);
    }
    scan.end();
    CommandCounterIncrement();
  }

  static ScanKeyData id_is(engine::Word id) {
    return pg::index_key(1, BTEqualStrategyNumber, F_INT8EQ, id);
  }

  int id_;
  engine::Expressions values_;
  Oid table_ = InvalidOid;
  Oid index_ = InvalidOid;
};

}  // namespace

OperatorPtr make_row_sink(Context& context) {
  const plan::Plan& plan = *context.plan;
  OperatorPtr sink = plan.retracts && plan.id_column < 0 ? make_value_sink(context)
                                                         : std::make_unique<RowSink>(context);
  return plan.ttl_output >= 0 ? with_ttl(std::move(sink), context) : std::move(sink);
}

}  // namespace weir::runtime
