#include "stream/pending_events.h"

#include <algorithm>

#include "pg/error.h"
#include "stream/numbers.h"

extern "C" {
#include "access/xact.h"
#include "utils/snapmgr.h"
}

namespace weir::stream {
namespace {

// A batch is cut short at this many bytes, unless it is a single event.
constexpr std::size_t kBatchBytes = std::size_t{1} << 20U;

// Stores a Commit or a Chunk with its batch. Toasting needs a snapshot, and a commit has none.
template <typename LogRow>
void insert_with_batch(catalog::Segment segment, LogRow row, std::string_view batch) {
  pg::call([&] {
    PushActiveSnapshot(ActiveSnapshotSet() ? GetActiveSnapshot() : GetTransactionSnapshot());
    row.batch = pg::bytea_datum(batch).value;
    insert(segment, row);
    pfree(DatumGetPointer(row.batch));
    PopActiveSnapshot();
  });
}

}  // namespace

void PendingEvents::enter_savepoint() {
  has_news_ = true;
  const int level = GetCurrentTransactionNestLevel();
  if (savepoints_.empty() || savepoints_.back().level < level) {
    savepoints_.push_back({level, events_, bytes_, greatest_, punctuations_.size()});
  }
}

void PendingEvents::punctuate(int64 time, int64 ordinal) {
  enter_savepoint();
  if (!punctuations_.empty() && punctuations_.back().time >= time) return;
  if (punctuations_.size() > savepoints_.back().punctuations &&
      punctuations_.back().ordinal == ordinal) {
    punctuations_.pop_back();
  }
  punctuations_.push_back({events_, time, ordinal});
}

engine::BatchBuilder& PendingEvents::start_row(std::span<const engine::Layout> layouts) {
  enter_savepoint();
  if (!buffers_.empty()) {
    Buffer& last = buffers_.back();
    if (last.rows.rows() == 0) last.first = events_;
    if (last.end() == events_ && std::ranges::equal(last.layouts, layouts)) return last.rows;
  }
  Buffer buffer{events_, {layouts.begin(), layouts.end()}, {}};
  for (const engine::Layout layout : layouts) buffer.rows.add_column(layout);
  return buffers_.emplace_back(std::move(buffer)).rows;
}

void PendingEvents::finish_rows(std::size_t count, int64 greatest_time) {
  buffers_.back().rows.end_rows(count);
  events_ += static_cast<int64>(count);
  greatest_ = std::max(greatest_, greatest_time);
  const int64 from = savepoints_.back().events;
  if (worth_spilling(from)) {
    spill(from);
    forget(from);
  }
}

bool PendingEvents::worth_spilling(int64 from) const {
  int64 rows = 0;
  std::size_t bytes = 0;
  for (auto buffer = buffers_.rbegin(); buffer != buffers_.rend(); ++buffer) {
    rows += std::max<int64>(0, buffer->end() - std::max(from, buffer->first));
    bytes += buffer->rows.bytes();
    if (buffer->first <= from) break;
  }
  return rows >= engine::kBatchRows || (rows > 0 && bytes >= 4 * kBatchBytes);
}

template <typename Visit>
void PendingEvents::each_batch(int64 from, Visit visit) const {
  std::string batch;
  for (const Buffer& buffer : buffers_) {
    const std::size_t rows = buffer.rows.rows();
    for (std::size_t begin = std::max<int64>(0, from - buffer.first); begin < rows;) {
      const std::size_t end = buffer.rows.slice_end(begin, rows, kBatchBytes);
      batch.clear();
      buffer.rows.encode(begin, end, batch);
      visit(
          Chunk{spill_, buffer.first + static_cast<int64>(begin), static_cast<int64>(end - begin)},
          batch);
      begin = end;
    }
  }
}

void PendingEvents::spill(int64 from) {
  if (spill_ == 0) spill_ = pg::call(next_id);
  each_batch(from, [&](const Chunk& chunk, const std::string& batch) {
    insert_with_batch(segment_, chunk, batch);
    bytes_ += kRowOverhead + static_cast<int64>(batch.size());
  });
}

void PendingEvents::forget(int64 from) {
  // The last buffer is kept, empty, for its capacity.
  while (buffers_.size() > 1 && std::prev(buffers_.end(), 2)->first >= from) {
    buffers_.erase(std::prev(buffers_.end(), 2));
  }
  for (auto buffer = buffers_.rbegin(); buffer != buffers_.rend(); ++buffer) {
    const int64 kept = std::clamp<int64>(from - buffer->first, 0, buffer->end() - buffer->first);
    buffer->rows.truncate(kept);
    if (kept > 0) break;
  }
}

// A loop that writes each row in a subtransaction of its own never writes at the outer level. So
// the outer events are spilled here, but stay in memory until the release is certain.
void PendingEvents::prepare_release() {
  const int level = GetCurrentTransactionNestLevel();
  if (savepoints_.size() < 2 || savepoints_.back().level != level) return;
  const Savepoint& parent = savepoints_[savepoints_.size() - 2];
  if (parent.level == level - 1 && worth_spilling(parent.events)) {
    spill(parent.events);
    spilled_for_release_ = parent.events;
  }
}

void PendingEvents::end_savepoint(bool released) {
  const int level = GetCurrentTransactionNestLevel();
  if (savepoints_.empty() || savepoints_.back().level < level) return;
  if (!released) {
    events_ = savepoints_.back().events;
    bytes_ = savepoints_.back().bytes;
    greatest_ = savepoints_.back().greatest;
    punctuations_.resize(savepoints_.back().punctuations);
    forget(events_);
    savepoints_.pop_back();
  } else if (savepoints_.size() > 1 && savepoints_[savepoints_.size() - 2].level == level - 1) {
    if (spilled_for_release_) forget(*spilled_for_release_);
    savepoints_.pop_back();
  } else {
    savepoints_.back().level = level - 1;
  }
  spilled_for_release_.reset();
}

void PendingEvents::seal() {
  if (events_ == 0) return;
  const Buffer& buffer = buffers_.back();
  const std::size_t rows = buffer.rows.rows();
  if (static_cast<int64>(rows) == events_ && buffer.rows.slice_end(0, rows, kBatchBytes) == rows) {
    buffer.rows.encode(0, rows, only_batch_);
    spill_ = 0;
  } else {
    spill(0);
  }
  bytes_ += kRowOverhead + static_cast<int64>(only_batch_.size());
}

void PendingEvents::commit(int64 number, TimestampTz stamp) {
  Commit commit{number, events_, bytes_, spill_, segment_number_, 0, stamp, greatest_};
  if (!punctuations_.empty()) {
    pg::call([&] {
      for (const Punctuation each : punctuations_) commit.punctuations.push_back(each);
    });
  }
  insert_with_batch(segment_, commit, only_batch_);
}

std::vector<PendingEvents::Unspilled> PendingEvents::unspilled() const {
  std::vector<Unspilled> batches;
  each_batch(0, [&](const Chunk& chunk, const std::string& batch) {
    batches.push_back({chunk, batch});
  });
  return batches;
}

}  // namespace weir::stream
