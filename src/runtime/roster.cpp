#include "runtime/roster.h"

#include <algorithm>
#include <utility>

#include "catalog/schema.h"
#include "catalog/version.h"
#include "catalog/view.h"
#include "pg/transaction.h"
#include "plan/inputs.h"
#include "runtime/dead_letters.h"
#include "stream/signals.h"

extern "C" {
#include "access/xact.h"
#include "storage/bufmgr.h"
#include "utils/inval.h"
#include "utils/timestamp.h"
}

namespace weir::runtime {
namespace {

// The streams, if they may run. Raises.
List* runnable_streams() {
  const bool is_usable = OidIsValid(catalog::internal_schema()) && catalog::check_version(WARNING);
  List* streams = is_usable ? catalog::all_streams() : NIL;
  // The flag must not outlast the streams, for a restore may come next.
  if (streams == NIL) stream::my_database().in_use = false;
  if (streams == NIL || catalog::is_ready()) return streams;
  if (!stream::my_database().in_use) return NIL;
  catalog::set_ready();
  return streams;
}

// Going on would count events twice. Raises.
[[noreturn]] void restored_in_part(Oid relation) {
  ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
          errmsg("%s was restored with its data but without its position; drop it, or restore from "
                 "a dump that includes the extension pg_weir",
                 catalog::qualified_name(relation)));
}

// Raises.
stream::StreamLog open_log(Oid stream) {
  const stream::StreamLog log{stream, catalog::stream_segments(catalog::stream_options(stream)),
                              catalog::read_head(stream)};
  for (const catalog::Segment segment : log.segments) {
    pg::scan_in_order(stream::scan_entries(segment, log.head.events, GetActiveSnapshot()),
                      [&](pg::RowView) -> bool { restored_in_part(stream); });
  }
  return log;
}

// For a view from a schema-only dump. Raises.
void write_first_positions(Oid view) {
  // A transform has no result, and the rows of its target need not be its own.
  if (const catalog::ViewOptions options = catalog::view_options(view); !options.is_transform) {
    Relation result = table_open(catalog::internal_relation(options.storage), AccessShareLock);
    if (RelationGetNumberOfBlocks(result) > 0) restored_in_part(view);
    table_close(result, NoLock);
  }
  const List* streams = plan::streams_of(*plan::outline_of(view));
  pg::Array<catalog::Position> positions;
  for (int i = 0; i < list_length(streams); ++i) {
    const Oid stream = list_nth_oid(streams, i);
    positions.push_back(
        {view, stream, {catalog::read_tail(stream).events}, 0, GetCurrentTimestamp()});
  }
  catalog::write_positions(positions.span());
  CommandCounterIncrement();
  pg::renew_snapshot();
}

}  // namespace

bool Roster::may_be_stale() const {
  return !version_ || !stream::my_database().definitions.unchanged_since(*version_) ||
         !stream::signals().prepared.unchanged_since(*prepared_version_);
}

void Roster::reload() {
  const std::optional<uint64> known = std::exchange(version_, std::nullopt);
  const uint64 version = stream::my_database().definitions.version();
  prepared_version_ = stream::signals().prepared.version();
  reload_logs(pg::call([] {
    AcceptInvalidationMessages();
    InvalidateCatalogSnapshot();
    pg::push_latest_snapshot();
    return runnable_streams();
  }));
  if (logs_.empty()) {
    tasks_.clear();
  } else {
    reload_tasks(known != version);
    version_ = version;
  }
  pg::call(PopActiveSnapshot);
}

void Roster::forget_logs() {
  version_.reset();
  logs_.clear();
}

void Roster::reload_logs(const List* streams) {
  std::vector<stream::StreamLog> logs;
  for (int i = 0; i < list_length(streams); ++i) {
    const Oid stream = list_nth_oid(streams, i);
    const stream::StreamLog* known = log_of(stream);
    logs.push_back(known != nullptr ? *known : pg::call([&] { return open_log(stream); }));
    pg::call([&] {
      logs.back().timekeeping = stream::Timekeeping::of(stream);
      logs.back().max_backlog = catalog::latest_stream_options(stream).max_backlog;
    });
  }
  std::ranges::sort(logs, {}, &stream::StreamLog::stream);
  logs_ = std::move(logs);
}

const stream::StreamLog* Roster::log_of(Oid stream) const {
  const auto found = std::ranges::lower_bound(logs_, stream, {}, &stream::StreamLog::stream);
  return found != logs_.end() && found->stream == stream ? &*found : nullptr;
}

void Roster::reload_tasks(bool redefined) {
  const List* views = pg::call(catalog::all_continuous_views);
  std::map<Oid, Task> tasks;
  for (int i = 0; i < list_length(views); ++i) {
    const Oid view = list_nth_oid(views, i);
    tasks.insert(tasks_.extract(view));
    Task& task = tasks[view];
    task.view = view;
    task.is_linked = false;
    pg::call([&] {
      // It is newer than the snapshot if it was committed meanwhile.
      pg::renew_snapshot();
      task.find_definition();
      if (catalog::read_positions(view).empty()) write_first_positions(view);
      task.refresh();
      task.has_retries = has_retries(view);
      task.outputs.clear();
      for (const Oid stream : catalog::read_outputs(view)) {
        if (log_of(stream) != nullptr) task.outputs.push_back(stream);
      }
    });
    if (redefined && !task.stopped_under) task.not_before = 0;  // that may have mended it
  }
  tasks_ = std::move(tasks);
}

}  // namespace weir::runtime
