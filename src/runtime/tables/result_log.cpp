#include "runtime/tables/result_log.h"

#include <algorithm>
#include <vector>

#include "catalog/change_log.h"
#include "catalog/schema.h"
#include "runtime/tables/table_writer.h"

namespace weir::runtime {
namespace {

// Never destroyed, for a program may outlive it as the process exits.
std::vector<ResultLog*>& attached() {
  static auto* logs = new std::vector<ResultLog*>;
  return *logs;
}

// A transform has no result table.
Oid table_log_of(const char* storage) {
  return catalog::change_log_of(catalog::find_internal_relation(storage));
}

}  // namespace

ResultLog* ResultLog::of_view(Oid view, const char* storage, const plan::Plan& plan,
                              const plan::Layout& layout) {
  const Oid log = catalog::change_log_of(view);
  const Oid table_log = table_log_of(storage);
  if (!OidIsValid(log) && !OidIsValid(table_log)) return nullptr;
  ResultLog* result = of(log, view, storage, plan, layout);
  if (OidIsValid(table_log))
    result->writers_.push_back({table_log, result->table_, layout.result.columns.size()});
  return result;
}

ResultLog* ResultLog::of(Oid log, Oid columns, const char* storage, const plan::Plan& plan,
                         const plan::Layout& layout) {
  const auto shown = std::ranges::count_if(
      plan.outputs, [](const plan::Output& output) { return output.name != nullptr; });
  ResultLog* result =
      pg::make(ResultLog(find_table(storage, layout.result), layout.result.hidden_column));
  if (OidIsValid(log)) result->writers_.push_back({log, columns, static_cast<int>(shown)});
  return result;
}

stream::ChangeWriter& ResultLog::writer_of(Oid log) const {
  return *std::ranges::find(writers_, log, &stream::ChangeWriter::log);
}

ResultLog* ResultLog::of_table(Oid table) {
  const auto found = std::ranges::find(attached(), table, &ResultLog::table);
  return found == attached().end() ? nullptr : *found;
}

bool ResultLog::is_shown(TupleTableSlot* row) const {
  bool is_null = false;
  return hidden_column_ < 0 || static_cast<plan::Hidden>(DatumGetInt16(slot_getattr(
                                   row, hidden_column_ + 1, &is_null))) == plan::Hidden::kNo;
}

void ResultLog::note(TupleTableSlot* row, int diff) {
  if (!is_shown(row)) return;
  for (stream::ChangeWriter& writer : writers_) writer.write(row, diff);
}

void ResultLog::note_update(TupleTableSlot* old_row, TupleTableSlot* row) {
  const bool leaves = is_shown(old_row);
  const bool comes = is_shown(row);
  for (stream::ChangeWriter& writer : writers_) {
    if (leaves && comes && writer.are_same(old_row, row)) continue;
    if (leaves) writer.write(old_row, -1);
    if (comes) writer.write(row, 1);
  }
}

ResultLog::Attached::Attached(ResultLog& log) : log_(&log) { attached().push_back(log_); }

ResultLog::Attached::~Attached() { std::erase(attached(), log_); }

ResultLog* result_log_of(Oid view) {
  const char* storage = catalog::view_options(view).storage;
  if (!OidIsValid(catalog::change_log_of(view)) && !OidIsValid(table_log_of(storage)))
    return nullptr;
  const plan::Plan* plan = plan::outline_of(view);
  return ResultLog::of_view(view, storage, *plan, *plan::make_layout(*plan));
}

void log_all_rows(Oid view, int diff) {
  ResultLog* log = result_log_of(view);
  if (log == nullptr) return;
  pg::with_latest_snapshot([&] {
    stream::each_present_row(log->table(), [&](TupleTableSlot* row) { log->note(row, diff); });
  });
}

}  // namespace weir::runtime
