#include "runtime/groups/group_results.h"

#include "engine/selection.h"
#include "runtime/dead_letters.h"
#include "runtime/faults.h"
#include "runtime/operators.h"

namespace weir::runtime {

using engine::Row;
using plan::Hidden;

GroupResults::GroupResults(const plan::Grouping& grouping, Context& context)
    : Operator(context, "output"), grouping_(grouping) {
  const bool is_result = &grouping == context.plan->grouping;
  for (const plan::Output& output : is_result ? context.plan->outputs : grouping.outputs)
    outputs_.push_back(compile(output.expression));
  if (is_result) stages_ = make_stages(context.plan->final_stages, *this, context);
}

void GroupResults::describe(std::vector<Description>& lines) const {
  for (const auto& stage : stages_) stage->describe(lines);
  lines.push_back(description_);
}

engine::Batch GroupResults::write(GroupCache& cache, std::span<const engine::GroupId> groups,
                                  bool are_open, engine::Arena& arena) {
  const plan::TableLayout& layout = context_.layout->groups[grouping_.number].table;
  const auto width = static_cast<std::size_t>(layout.columns.size());
  const std::span columns(arena.allocate<engine::Column>(width), width);
  rows_.clear();
  for (std::size_t i = 0; i < outputs_.size(); ++i) {
    rows_.push_back({arena.filled<engine::Word>(groups.size(), 0),
                     arena.filled<std::uint8_t>(groups.size(), 1)});
    columns[i] = {rows_[i].values, rows_[i].nulls};
  }
  hidden_ = arena.filled(groups.size(), static_cast<engine::Word>(Hidden::kByCondition));
  columns[layout.hidden_column] = {hidden_};

  const std::span<const engine::Column> keys = cache.table().keys_of(groups, arena);

  const auto no_recovery = [](const pg::Error&) {};
  const auto hide = [&](Row row, const pg::Error& error) {
    hidden_[row] = static_cast<engine::Word>(Hidden::kByError);
    for (const Output& output : rows_) output.nulls[row] = 1;
    if (cache.hidden(groups[row]) != Hidden::kByError)
      record_group(context_, layout, keys.first(grouping_.keys.size()), row, error);
  };
  const engine::Selection rows = engine::all_rows(groups.size());
  const auto attempt = [&](engine::Selection part) {
    offset_ = part[0];
    compute(cache, groups.subspan(offset_, part.size()), arena);
  };
  if (!are_open) isolate_faults(rows, context_.workspace, attempt, no_recovery, hide);

  columns[layout.state_column] = cache.states(groups, arena);
  const auto store = [&](engine::Selection part) {
    cache.table().write(groups, keys, columns, part, arena);
  };
  if (context_.careful) {
    // An index of the user's may refuse a row.
    isolate_faults(rows, context_.workspace, store, no_recovery,
                   [&](Row row, const pg::Error& error) {
                     hide(row, error);
                     store({&row, 1});
                   });
  } else {
    store(rows);
  }
  for (const Row row : rows) cache.hidden(groups[row]) = static_cast<Hidden>(hidden_[row]);
  const auto is_shown = [&](Row row) { return static_cast<Hidden>(hidden_[row]) == Hidden::kNo; };
  return {static_cast<Row>(rows.size()), columns, engine::keep_rows(rows, arena, is_shown)};
}

void GroupResults::compute(GroupCache& cache, std::span<const engine::GroupId> groups,
                           engine::Arena& arena) {
  const auto count = static_cast<Row>(groups.size());
  const engine::Batch batch{count, blank_columns(*context_.plan, arena), engine::all_rows(count)};
  const std::span<const engine::Column> keys = cache.table().keys_of(groups, arena);
  for (int i = 0; i < grouping_.keys.size(); ++i) batch.columns[grouping_.keys[i].column] = keys[i];
  for (const plan::GroupingFunction& function : grouping_.functions) {
    auto* values = arena.allocate<engine::Word>(count);
    for (const Row row : batch.selection) {
      const engine::Word set = grouping_.sets.size() > 1 ? keys.back().values[row] : 0;
      values[row] = function.by_set.span()[set];
    }
    batch.columns[function.column] = {values};
  }
  for (int i = 0; i < grouping_.aggregates.size(); ++i) {
    const plan::AggregateCall& call = grouping_.aggregates[i];
    batch.columns[call.column] = cache.finish(i, groups, batch, arena);
    if (call.state_column >= 0)
      batch.columns[call.state_column] = cache.partial_state(i, groups, arena);
  }
  (stages_.empty() ? *this : *stages_.front()).push(batch, arena);
}

void GroupResults::push(const engine::Batch& batch, engine::Arena& arena) {
  const std::span<const engine::Column> values =
      evaluate_all(outputs_, batch, batch.selection, arena);
  for (std::size_t i = 0; i < values.size(); ++i) {
    for (const Row row : batch.selection) {
      rows_[i].values[offset_ + row] = values[i].values[row];
      rows_[i].nulls[offset_ + row] = values[i].is_null(row) ? 1 : 0;
    }
  }
  for (const Row row : batch.selection)
    hidden_[offset_ + row] = static_cast<engine::Word>(Hidden::kNo);
}

}  // namespace weir::runtime
