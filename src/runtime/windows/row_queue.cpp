#include "runtime/windows/row_queue.h"

#include <algorithm>

#include "runtime/windows/queue_merge.h"

namespace weir::runtime {
namespace {

using Entry = engine::SortedRows::Entry;

std::vector<int> stored_columns(const RowQueue::Shape& shape) {
  std::vector<int> columns{shape.key};
  for (int column = -1; (column = bms_next_member(shape.others, column)) >= 0;) {
    if (column != shape.key && column != shape.partition) columns.push_back(column);
  }
  return columns;
}

template <typename Of>
auto for_types(const std::vector<int>& columns, const plan::Plan& plan, Of of) {
  std::vector<std::decay_t<std::invoke_result_t<Of, const pg::ValueType&>>> results;
  results.reserve(columns.size());
  for (const int column : columns) results.push_back(std::invoke(of, plan.columns[column]));
  return results;
}

}  // namespace

RowQueue::RowQueue(const Shape& shape, Context& context)
    : plan_(*context.plan),
      partition_(shape.partition),
      columns_(stored_columns(shape)),
      table_(shape.number, for_types(columns_, plan_, std::identity()), context),
      unwritten_(for_types(columns_, plan_, &pg::ValueType::layout)) {}

void RowQueue::put(const engine::Batch& batch) {
  std::vector<engine::Column> columns;
  columns.reserve(columns_.size());
  for (const int column : columns_) columns.push_back(batch.columns[column]);
  unwritten_.append(columns, partition_ < 0 ? nullptr : batch.columns[partition_].values,
                    batch.selection);
}

template <typename VisitColumns>
void RowQueue::each_unwritten(engine::Arena& arena, VisitColumns visit) {
  const engine::Arena::Mark mark = arena.mark();
  for (std::span<const Entry> rest = unwritten_.all(); !rest.empty(); arena.rewind(mark)) {
    const auto count =
        static_cast<engine::Row>(std::min<std::size_t>(rest.size(), engine::kBatchRows));
    auto* partitions = arena.allocate<engine::Word>(count);
    std::ranges::transform(rest.first(count), partitions, &Entry::partition);
    visit(unwritten_.fetch(rest.first(count), arena), partitions, count);
    rest = rest.subspan(count);
  }
}

engine::Batch RowQueue::in_plan(std::span<const engine::Column> columns,
                                const engine::Word* partitions, engine::Row rows,
                                engine::Arena& arena) const {
  const engine::Batch batch{rows, blank_columns(plan_, arena), engine::all_rows(rows)};
  for (std::size_t i = 0; i < columns.size(); ++i) batch.columns[columns_[i]] = columns[i];
  if (partition_ >= 0) batch.columns[partition_] = {partitions};
  return batch;
}

void RowQueue::read_unwritten(engine::Arena& arena, const Visit& visit) {
  each_unwritten(arena, [&](auto... chunk) { visit(in_plan(chunk..., arena)); });
}

void RowQueue::take(std::span<const Range> ranges, engine::Arena& arena, const Visit& visit) {
  merge(ranges, true, arena, visit);
}

void RowQueue::read(std::span<const Range> ranges, engine::Arena& arena, const Visit& visit) {
  merge(ranges, false, arena, visit);
}

void RowQueue::merge(std::span<const Range> ranges, bool removes, engine::Arena& arena,
                     const Visit& visit) {
  QueueMerge merging(table_, unwritten_, removes, arena,
                     [&](auto... chunk) { visit(in_plan(chunk..., arena)); });
  std::vector<std::span<const Entry>> given;
  for (const auto [partition, below, from] : ranges) {
    given.push_back(unwritten_.below(partition, below));
    merging.add(partition, partition == 0 ? std::max(from, floor_) : from, below, given.back());
    if (removes && partition == 0) floor_ = std::max(floor_, below);
  }
  merging.finish();
  if (removes) unwritten_.remove(std::move(given), arena);
}

int64 RowQueue::least_key() {
  if (floor_ != engine::kNever) {
    QueueTable::Scan scan(table_);
    scan.restart(0, floor_, engine::kNever);
    const std::optional<QueueTable::Chunk> first = scan.next();
    scan.end();
    floor_ = first ? first->next_key : engine::kNever;
  }
  const std::span<const Entry> entries = unwritten_.below(0, floor_);
  return entries.empty() ? floor_ : entries[0].key;
}

void RowQueue::flush(engine::Arena& arena) {
  if (const auto lower = unwritten_.below(0, floor_); !lower.empty()) floor_ = lower[0].key;
  each_unwritten(arena, [&](auto... chunk) { table_.append(chunk..., arena); });
  unwritten_.clear();
}

void RowQueue::discard() {
  unwritten_.clear();
  floor_ = engine::kDawn;
}

}  // namespace weir::runtime
