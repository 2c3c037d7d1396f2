#include "runtime/initial_load.h"

#include <algorithm>

#include "catalog/change_log.h"
#include "runtime/dead_letters.h"
#include "runtime/tables/result_log.h"
#include "stream/log_reader.h"

namespace weir::runtime {
namespace {

constexpr std::size_t kBatchBytes = std::size_t{1} << 20U;

// Makes the rows into events of the view's log, so that they have the bytes that they leave with.
class Loader {
 public:
  Loader(Program& program, Oid view, Oid log, bool pause_on_error)
      : program_(program),
        pause_on_error_(pause_on_error),
        source_(*pg::call([&] { return result_log_of(view); })),
        writer_(source_.writer_of(log)),
        events_(log) {
    for (const engine::Layout layout : writer_.format().layouts()) rows_.add_column(layout);
  }

  void run(std::optional<int64> start) {
    pg::call([&] {
      stream::each_present_row(source_.table(), [&](TupleTableSlot* row) {
        if (!source_.is_shown(row)) return;
        writer_.append(rows_, row, 1);
        deliver_if_full();
      });
    });
    // Later changes, such as this transaction's, are in its rows, but will be read from the log
    // too.
    undo(start, -1);
    undo(start, 1);
    deliver();
  }

 private:
  void undo(std::optional<int64> start, int diff) {
    const Oid log = events_.stream();
    Snapshot snapshot = pg::call([] {
      return pg::with_latest_snapshot([] { return RegisterSnapshot(GetActiveSnapshot()); });
    });
    catalog::Tick tick;
    int64 end = 0;
    pg::call([&] {
      PushActiveSnapshot(snapshot);
      tick = catalog::read_tick();
      end = catalog::read_head(log).events;
      PopActiveSnapshot();
    });
    stream::LogReader reader(
        pg::call([&] { return catalog::stream_segments(catalog::stream_options(log)); }),
        start.value_or(end), end, snapshot);
    if (start) reader.add_unplaced(tick);
    if (const stream::PendingEvents* pending = stream::pending_events(log))
      reader.add_pending(*pending);
    for (stream::EventBatch own(log); reader.next(own);) {
      for (engine::Row row = 0; row < own.rows(); ++row) {
        if (DatumGetInt32(own.column(catalog::kDiffColumn).values[row]) == diff)
          add_inverse(own, row, diff);
      }
    }
    pg::call([&] { UnregisterSnapshot(snapshot); });
  }

  void add_inverse(stream::EventBatch& own, engine::Row row, int diff) {
    pg::call_in(scratch_.get(), [&] {
      const std::size_t width = own.columns().back().number;
      auto* values = static_cast<Datum*>(palloc(width * sizeof(Datum)));
      auto* nulls = static_cast<bool*>(palloc(width));
      for (const catalog::StreamColumn& column : own.columns()) {
        values[column.number - 1] = own.column(column.number).values[row];
        nulls[column.number - 1] = own.column(column.number).is_null(row);
      }
      values[catalog::kDiffColumn - 1] = Int32GetDatum(-diff);
      writer_.format().append(rows_, 0, values, nulls);
    });
    rows_.end_row();
    deliver_if_full();
  }

  void deliver_if_full() {
    if (rows_.rows() == engine::kBatchRows || rows_.bytes() >= kBatchBytes) deliver();
  }

  void deliver() {
    if (rows_.rows() == 0) return;
    std::string stored;
    rows_.encode(0, rows_.rows(), stored);
    rows_.truncate(0);
    const engine::Time time = program_.time(events_.stream());
    events_.clear();
    events_.add(stored);
    events_.set_timing(0, time.clock, {.time = time, .ceiling = engine::kDawn});
    events_.set_time_after(time);

    MemoryContext outer = MemoryContextSwitchTo(scratch_.get());
    program_.load(events_, [&](engine::Row row, const pg::Error& error) {
      if (pause_on_error_) throw error;
      record_event(program_.context(), events_, row, error);
    });
    while (program_.cached_bytes() > state_memory_bytes()) program_.release_largest_cache();
    MemoryContextSwitchTo(outer);
    scratch_.reset();
  }

  Program& program_;
  bool pause_on_error_;
  ResultLog& source_;
  stream::ChangeWriter& writer_;
  engine::BatchBuilder rows_;
  stream::EventBatch events_;
  pg::OwnedContext scratch_{"pg_weir initial load"};
};

}  // namespace

void load_contents(Program& program, bool pause_on_error,
                   std::span<const catalog::Position> starts) {
  std::vector<Oid> loaded;
  for (const plan::Input* input : program.context().plan->inputs) {
    const Oid log = program.context().clocks.stream_of(*input);
    if (input->kind != plan::Input::Kind::kContents || std::ranges::count(loaded, log) > 0)
      continue;
    loaded.push_back(log);
    const auto start = std::ranges::find(starts, log, &catalog::Position::stream);
    Loader(program, input->relation, log, pause_on_error)
        .run(start == starts.end() ? std::nullopt : std::optional(start->next.events));
  }
}

}  // namespace weir::runtime
