#include "runtime/result_log.h"

#include <algorithm>
#include <vector>

#include "catalog/change_log.h"
#include "runtime/table_writer.h"

namespace weir::runtime {
namespace {

// Never destroyed, for a program may outlive it as the process exits.
std::vector<ResultLog*>& attached() {
  static auto* logs = new std::vector<ResultLog*>;
  return *logs;
}

}  // namespace

ResultLog* ResultLog::of_view(Oid view, const plan::Plan& plan, const plan::Layout& layout) {
  const Oid log = catalog::change_log_of(view);
  return OidIsValid(log) ? of(log, view, catalog::view_options(view).storage, plan, layout)
                         : nullptr;
}

ResultLog* ResultLog::of(Oid log, Oid columns, const char* storage, const plan::Plan& plan,
                         const plan::Layout& layout) {
  const auto shown = std::ranges::count_if(
      plan.outputs, [](const plan::Output& output) { return output.name != nullptr; });
  return pg::make(ResultLog(find_table(storage, layout.result), layout.result.hidden_column,
                            {log, columns, static_cast<int>(shown)}));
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
  if (is_shown(row)) writer_.write(row, diff);
}

void ResultLog::note_update(TupleTableSlot* old_row, TupleTableSlot* row) {
  if (is_shown(old_row) && is_shown(row) && writer_.are_same(old_row, row)) return;
  note(old_row, -1);
  note(row, 1);
}

ResultLog::Attached::Attached(ResultLog& log) : log_(&log) { attached().push_back(log_); }

ResultLog::Attached::~Attached() { std::erase(attached(), log_); }

ResultLog* result_log_of(Oid view) {
  if (!OidIsValid(catalog::change_log_of(view))) return nullptr;
  const plan::Plan* plan = plan::outline_of(view);
  return ResultLog::of_view(view, *plan, *plan::make_layout(*plan));
}

void log_all_rows(Oid view, int diff) {
  ResultLog* log = result_log_of(view);
  if (log == nullptr) return;
  pg::with_latest_snapshot([&] {
    stream::each_present_row(log->table(), [&](TupleTableSlot* row) { log->note(row, diff); });
  });
}

}  // namespace weir::runtime
