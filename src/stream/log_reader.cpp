#include "stream/log_reader.h"

#include <algorithm>
#include <utility>

#include "stream/clock.h"

extern "C" {
#include "utils/snapmgr.h"
}

namespace weir::stream {
namespace {

constexpr int kEntriesPerRead = 256;

// Small transactions are joined into one batch until it has this many stored bytes.
constexpr std::size_t kJoinedBytes = std::size_t{1} << 20U;

// Raises and throws.
void add_batch(EventBatch& batch, Datum stored, int64 events) {
  if (stored == 0) throw engine::CorruptData("a row of the log has no batch");
  const int64 expected = batch.rows() + events;
  batch.add(pg::bytes_of(stored));
  if (batch.rows() != expected) throw engine::CorruptData("a batch has the wrong length");
}

}  // namespace

LogReader::LogReader(const catalog::Segments& segments, int64 begin, int64 end, Snapshot snapshot)
    : segments_(segments), begin_(begin), end_(end), snapshot_(snapshot), position_(begin) {}

void LogReader::add_unplaced(const catalog::Tick& tick) {
  pg::call([&] {
    each_unplaced(segments_, tick, PG_INT64_MAX, snapshot_, [&](const Commit& commit) {
      if (commit.events > 0)
        unplaced_.push_back({{{commit.number, commit.number}, commit.segment}});
    });
  });
  std::ranges::sort(unplaced_, {}, [](const Run& run) { return run.numbers.first; });
}

void LogReader::add_pending(const PendingEvents& pending) {
  if (pending.size() == 0) return;
  own_ = pending.spilled();
  own_unspilled_ = pending.unspilled();
}

void LogReader::rewind() {
  position_ = begin_;
  started_ = past_end_ = own_opened_ = false;
  runs_.clear();
  open_.reset();
}

bool LogReader::next(EventBatch& batch) {
  batch.clear();
  scratch_.reset();
  pieces_.clear();
  batch.set_timing(0, onset_.arrival, fold_);
  bool full = false;
  while (!open_ && !full && find_next_run()) read_run(batch, full);
  if (batch.rows() > 0) return true;
  if (!open_ && own_ && !std::exchange(own_opened_, true)) open_ = Open{*own_, 0, true};
  if (open_) read_chunk(batch);
  return batch.rows() > 0;
}

bool LogReader::find_next_run() {
  if (position_ < end_) {
    if (!runs_.empty()) return true;
    const pg::Array<Entry> entries = pg::call_in(scratch_.get(), [&] {
      return read_entries(segments_, position_,
                          static_cast<int>(std::min<int64>(kEntriesPerRead, end_ - position_)),
                          snapshot_);
    });
    // Only the first entry of all may begin before the position.
    if (entries[0].begin() != position_ && started_) {
      throw engine::CorruptData("a transaction is missing from the log");
    }
    started_ = true;
    position_ = entries[0].begin();
    for (const Entry& entry : entries) {
      for (const Run& run : entry.runs) {
        QueuedRun& queued = runs_.emplace_back(QueuedRun{run});
        if (&run == entry.runs.begin()) queued.onset = entry.onset;
      }
    }
    if (runs_.empty()) throw engine::CorruptData("an entry of the log is empty");
    return true;
  }
  if (!past_end_) runs_.assign(unplaced_.begin(), unplaced_.end());
  past_end_ = true;
  return !runs_.empty();
}

// Adds whole transactions of the first run until one does not fit, or has to be read in chunks.
void LogReader::read_run(EventBatch& batch, bool& full) {
  QueuedRun& run = runs_.front();
  if (run.onset) {
    onset_ = *std::exchange(run.onset, std::nullopt);
    if (time_slot_) fold_ = onset_.fold;
    batch.set_timing(batch.rows(), onset_.arrival, fold_);
  }
  bool stopped = false;
  pg::call_in(scratch_.get(), [&] {
    pg::scan_in_order(
        scan_commits(segments_[run.segment], run.numbers, snapshot_), [&](pg::RowView row) {
          const Commit commit = commit_in(row, run.segment);
          if (commit.events <= 0) throw engine::CorruptData("a transaction has no events");
          if (batch.rows() > 0 && (commit.spill != 0 || batch.stored_bytes() > kJoinedBytes ||
                                   batch.rows() + commit.events > engine::kBatchRows)) {
            full = stopped = true;
            return false;
          }
          take(commit, batch);
          run.numbers.first = commit.number + 1;
          stopped = open_ || (!past_end_ && position_ >= end_);
          return !stopped;
        });
  });
  if (!stopped || run.numbers.first > run.numbers.last) runs_.pop_front();
}

// Raises and throws.
void LogReader::take(const Commit& commit, EventBatch& batch) {
  const bool is_wanted = position_ + commit.events > begin_;
  if (is_wanted && commit.spill != 0) return open(commit);
  if (is_wanted) {
    const auto end = static_cast<engine::Row>(batch.rows() + commit.events);
    pieces_.push_back({{onset_.tick, commit.number}, onset_, end});
    for (const Punctuation each : commit.punctuations) punctuate(batch, each, batch.rows());
    add_batch(batch, commit.batch, commit.events);
  }
  position_ += commit.events;
  if (!time_slot_) return;
  count_commit(fold_, commit, segments_, *time_slot_, snapshot_);
  batch.set_time_after(fold_.time);
  if (!is_wanted) batch.set_timing(0, onset_.arrival, fold_);
}

// At the chunk that has the first event wanted. Raises and throws.
void LogReader::open(const Commit& commit) {
  open_ = Open{commit, 0, false, {commit.punctuations.begin(), commit.punctuations.end()}};
  const int64 skip = begin_ - position_;
  if (skip <= 0 || past_end_) return;
  pg::scan_in_order(scan_chunks(segments_[commit.segment], commit.spill,
                                skip - engine::kBatchRows + 1, snapshot_),
                    [&](pg::RowView row) {
                      const Chunk chunk = chunk_in(row);
                      open_->read = chunk.first;
                      return chunk.first + chunk.events <= skip;
                    });
  position_ += open_->read;
  std::erase_if(open_->punctuations, [&](Punctuation each) { return each.after < open_->read; });
}

// `shift` turns a count of the transaction's events into one of the batch's rows.
void LogReader::punctuate(EventBatch& batch, Punctuation punctuation, int64 shift) {
  punctuation.after += shift;
  pieces_.back().punctuations.push_back(punctuation);
  if (!time_slot_) return;
  fold_.punctuate(punctuation.time);
  batch.set_timing(static_cast<engine::Row>(punctuation.after), onset_.arrival, fold_);
}

void LogReader::read_chunk(EventBatch& batch) {
  Open& open = *open_;
  const auto in_memory = std::ranges::find(own_unspilled_, open.read,
                                           [](const auto& batch) { return batch.chunk.first; });
  if (open.is_own && in_memory != own_unspilled_.end()) {
    batch.add(in_memory->batch);
  } else {
    pg::call_in(scratch_.get(), [&] {
      pg::OrderedScan scan = scan_chunks(segments_[open.commit.segment], open.commit.spill,
                                         open.read, open.is_own ? SnapshotSelf : snapshot_);
      const pg::RowView row = scan.next();
      const Chunk chunk = row.tuple == nullptr ? Chunk{} : chunk_in(row);
      if (chunk.first != open.read || chunk.events <= 0) {
        throw engine::CorruptData("a part of a transaction is missing from the log");
      }
      add_batch(batch, chunk.batch, chunk.events);
      scan.end();
    });
  }
  pieces_.push_back({{onset_.tick, open.commit.number}, onset_, batch.rows()});
  for (auto& left = open.punctuations;
       !left.empty() && left.front().after <= open.read + batch.rows(); left.pop_front()) {
    punctuate(batch, left.front(), -open.read);
  }
  if (time_slot_) {
    if (open.commit.greatest > fold_.time.clock) {
      fold_.count(fold_.greatest({batch.times().values, batch.rows()}));
    }
    batch.set_time_after(fold_.time);
  }
  open.read += batch.rows();
  position_ += batch.rows();
  if (open.read >= open.commit.events) open_.reset();
}

}  // namespace weir::stream
