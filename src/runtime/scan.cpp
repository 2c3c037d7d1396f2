#include "runtime/scan.h"

#include <algorithm>
#include <numeric>

#include "catalog/progress.h"
#include "engine/column_ops.h"
#include "engine/seal.h"
#include "engine/value_bytes.h"
#include "plan/inputs.h"
#include "plan/merges.h"
#include "plan/shedding.h"
#include "plan/source_states.h"
#include "runtime/groups/group_state.h"
#include "runtime/steps/common_work.h"

extern "C" {
#include "utils/lsyscache.h"
}

namespace weir::runtime {
namespace {

using engine::Column;
using engine::Row;

// The times never fall.
Column clamped(Column times, Row rows, int64 least, int64 most, engine::Arena& arena) {
  if (static_cast<int64>(times.values[0]) >= least &&
      static_cast<int64>(times.values[rows - 1]) <= most) {
    return times;
  }
  auto* values = arena.allocate<engine::Word>(rows);
  for (Row row = 0; row < rows; ++row)
    values[row] = std::min(std::max(static_cast<int64>(times.values[row]), least), most);
  return {values};
}

}  // namespace

Scan::Scan(const plan::Input& input, Operator& next, Context& context)
    : Relay(context, "scan", next), input_(input) {
  for (const plan::ScanColumn& each : input.scan) {
    columns_.push_back(
        {pg::call([&] { return plan::stream_attribute(input, each.attribute); }), each.column});
  }
  pg::call_in(context.memory.get(), [&] {
    if (plan::followed_relation(input) == input.relation) return;
    const plan::Plan* source = plan::outline_of(input.relation);
    source_ = source->grouping;
    source_layout_ = &plan::make_layout(*source)->groups[source_->number];
    source_states_ = plan::stream_attribute(
        input, static_cast<AttrNumber>(source_layout_->table.state_column + 1));
  });
}

Column Scan::states(stream::EventBatch& events, Row first, Row rows, int aggregate,
                    engine::Arena& arena) const {
  const Column groups = from_row(events.column(source_states_), first);
  auto* values = arena.allocate<engine::Word>(rows);
  for (Row row = 0; row < rows; ++row) {
    GroupStateReader state(
        engine::unsealed(groups.is_null(row) ? "" : engine::payload(groups.values[row])), *source_,
        *source_layout_);
    for (int i = 0; i < aggregate; ++i) state.next();
    values[row] = engine::value_from_bytes({engine::Layout::Kind::kVarlena}, state.next(), arena);
  }
  return {values};
}

void Scan::read(stream::EventBatch& events, Row first, const engine::Batch& batch, double weight,
                engine::Arena& arena) const {
  // A timer may have taken a query a little past the time that the log gives its next events.
  const engine::Time before = context_.clocks.of(events.stream());
  const engine::Time others = context_.clocks.beside(events.stream());
  const auto column_of = [&](AttrNumber attribute) -> Column {
    if (attribute > 0) return from_row(events.column(attribute), first);
    if (const int aggregate = plan::source_aggregate_of(attribute); aggregate >= 0)
      return states(events, first, batch.rows, aggregate, arena);
    if (attribute == plan::kArrival) return from_row(events.arrivals(), first);
    if (attribute == plan::kSampleWeight)
      return {arena.filled(batch.rows, std::bit_cast<engine::Word>(weight))};
    if (attribute == plan::kWatermark) {
      return clamped(from_row(events.watermarks(), first), batch.rows, before.watermark,
                     others.watermark, arena);
    }
    if (attribute != plan::kEventRow) {
      const int64 least =
          attribute == plan::kClock ? before.clock : std::max(before.clock, others.clock);
      return clamped(from_row(events.clocks(), first), batch.rows, least, engine::kNever, arena);
    }
    auto* rows = arena.allocate<engine::Word>(batch.rows);
    std::iota(rows, rows + batch.rows, first);
    return {rows};
  };
  for (const plan::ScanColumn& wanted : columns_) {
    batch.columns[wanted.column] = column_of(wanted.attribute);
    if (wanted.attribute >= plan::kArrival && !events.is_gathered())
      note_common_column(batch.columns[wanted.column]);
  }
}

void Scan::push(const engine::Batch& batch, engine::Arena& arena) {
  engine::Batch rows = batch;
  if (reads_contents()) {
    // The words of a column are sign-extended.
    const int diffs =
        std::ranges::find(input_.scan, plan::kDiff, &plan::ScanColumn::attribute)->column;
    rows.weights = reinterpret_cast<const engine::Weight*>(batch.columns[diffs].values);
  }
  next_.push(rows, arena);
}

void Scan::describe(std::vector<Description>& lines) const {
  std::string columns;
  for (const plan::ScanColumn& column : input_.scan) {
    if (column.attribute < 0) continue;
    columns.append(columns.empty() ? "" : ", ").append(pg::call([&] {
      return get_attname(input_.relation, column.attribute, false);
    }));
  }
  const Oid stream = context_.clocks.stream_of(input_);
  const int others = pg::call([&] { return catalog::count_other_readers(stream, context_.view); });
  std::string name = pg::call([&] { return get_rel_name(input_.relation); });
  if (input_.kind == plan::Input::Kind::kChanges) name = "changes of " + name;
  lines.push_back({.what = "scan " + name + " (" + columns + ")",
                   .shared_with = static_cast<std::size_t>(others)});
}

Fork::Fork(Oid stream, std::span<const OperatorPtr> operators, Context& context)
    : Operator(context, {}), stream_(stream), operators_(operators) {
  for (const OperatorPtr& each : operators) {
    auto* scan = dynamic_cast<Scan*>(each.get());
    if (scan != nullptr && context.clocks.stream_of(scan->input()) == stream &&
        !scan->reads_contents())
      scans_.push_back(scan);
  }
  // An event is in a window before it meets that window.
  std::ranges::stable_sort(scans_, {}, [](const Scan* scan) { return scan->input().probes; });
  goes_singly_ = (context.plan->keeps_order && scans_.size() > 1) ||
                 std::ranges::any_of(scans_, [&](const Scan* scan) {
                   return plan::moves_what_it_meets(*context.plan, scan->input());
                 });
}

Fork::Fork(Scan& scan, std::span<const OperatorPtr> operators, Context& context)
    : Operator(context, {}),
      stream_(context.clocks.stream_of(scan.input())),
      operators_(operators),
      scans_{&scan} {}

void Fork::push(const engine::Batch& batch, engine::Arena& arena) {
  bool touched = false;
  for (Scan* scan : scans_) {
    scan->push(batch, arena);
    touched = context_.touched = touched || context_.touched;
  }
}

void Fork::flush(engine::Arena& arena) {
  for (const OperatorPtr& each : operators_) each->flush(arena);
}

void Fork::discard() {
  for (const OperatorPtr& each : operators_) each->discard();
}

}  // namespace weir::runtime
