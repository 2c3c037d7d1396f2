#include "runtime/windows/queue_merge.h"

#include <algorithm>
#include <utility>

namespace weir::runtime {
namespace {

using engine::Column;
using engine::kBatchRows;
using engine::kNever;
using engine::Row;
using engine::Word;

constexpr std::size_t kBatchBytes = std::size_t{2} << 20U;  // of the chunks that a batch draws on
constexpr std::size_t kReadBytes = std::size_t{16} << 20U;

std::size_t bytes_in(const auto& run) { return run.bytes.size() + run.keys.size() * sizeof(int64); }

}  // namespace

QueueMerge::QueueMerge(const QueueTable& table, const engine::SortedRows& unwritten, bool removes,
                       engine::Arena& arena, Visit visit)
    : table_(table),
      unwritten_(unwritten),
      removes_(removes),
      arena_(arena),
      visit_(std::move(visit)) {}

void QueueMerge::add(int64 partition, int64 from, int64 below, Entries entries) {
  if (from < below) {
    if (!scan_) scan_.emplace(table_);
    scan_->restart(partition, from, below);
    scan_next();
  }
  while (!heap_.empty() || !entries.empty()) {
    // A stored row came before an unwritten one with the same key.
    const int64 stored = heap_.empty() ? kNever : heap_.top()->chunk.next_key;
    if (entries.empty() || stored <= entries[0].key) {
      take_stored(partition, {entries.empty() ? kNever : entries[0].key, kNever}, below);
      continue;
    }
    const Entries fitting =
        entries.first(std::min<std::size_t>(entries.size(), kBatchRows - rows_));
    const auto end = std::ranges::lower_bound(fitting, stored, {}, &Entries::value_type::key);
    const auto count = static_cast<Row>(end - fitting.begin());
    const auto begin = static_cast<Row>(gathered_.size());
    gathered_.insert(gathered_.end(), fitting.begin(), end);
    entries = entries.subspan(count);
    add_piece({nullptr, begin, count, partition});
  }
}

// The heap always has the chunk that was scanned last, so its top is the least of all.
void QueueMerge::scan_next() {
  last_scanned_ = nullptr;
  if (const std::optional<QueueTable::Chunk> chunk = scan_->next()) {
    heap_.push(open_.insert(open_.end(), {*chunk}));
    last_scanned_ = &open_.back();
  }
}

// Takes rows of the first chunk, for as long as no other row comes before them.
void QueueMerge::take_stored(int64 partition, Rank limit, int64 below) {
  const auto run = heap_.top();
  heap_.pop();
  if (&*run == last_scanned_) scan_next();
  if (!heap_.empty()) limit = std::min(limit, rank_of(heap_.top()));
  read(*run);

  // Rows with equal keys stay together, so that a key says how far the chunk has been taken.
  const auto begin = std::ranges::lower_bound(run->keys, run->chunk.next_key);
  const auto end = std::partition_point(begin, run->keys.end(), [&](int64 key) {
    return key < below && Rank{key, run->chunk.serial} <= limit;
  });
  const Piece piece{&*run, static_cast<Row>(begin - run->keys.begin()),
                    static_cast<Row>(end - begin), partition};
  const int64 next_key = end == run->keys.end() ? kNever : *end;
  if (piece.rows > kBatchRows - rows_) {
    emit();
    read(*run);
  }
  run->chunk.next_key = next_key;
  if (run->chunk.next_key < below) {
    heap_.push(run);
  } else {
    if (removes_) scan_->update(run->chunk);
    ended_.splice(ended_.end(), open_, run);
  }
  if (!std::exchange(run->is_in_batch, true)) batch_bytes_ += run->bytes.size();
  add_piece(piece);
}

void QueueMerge::read(Run& run) {
  if (!run.bytes.empty()) return;
  run.bytes = scan_->bytes_of(run.chunk);
  run.keys = table_.keys_in(run.bytes, arena_);
  if (!std::ranges::binary_search(run.keys, run.chunk.next_key))
    throw engine::CorruptData("rows that wait do not have their next key");
  read_bytes_ += bytes_in(run);
}

void QueueMerge::add_piece(Piece piece) {
  pieces_.push_back(piece);
  rows_ += piece.rows;
  if (rows_ == kBatchRows || batch_bytes_ >= kBatchBytes) emit();
}

void QueueMerge::emit() {
  if (rows_ == 0) return;
  pg::check_for_interrupts();
  const engine::Arena::Mark mark = arena_.mark();
  std::span<const Column> columns;
  if (!gathered_.empty()) columns = unwritten_.fetch(gathered_, arena_);
  auto* partitions = arena_.allocate<Word>(rows_);
  for (Word* next = partitions; const Piece& piece : pieces_) {
    next = std::fill_n(next, piece.rows, piece.partition);
    if (piece.run != nullptr && std::exchange(piece.run->is_in_batch, false))
      piece.run->columns = table_.decode(piece.run->bytes, arena_);
  }
  if (gathered_.size() < rows_) {
    const auto source = [&](const Piece& piece) {
      return piece.run == nullptr ? columns : piece.run->columns;
    };
    const std::size_t width = source(pieces_[0]).size();
    auto* merged = arena_.allocate<Column>(width);
    for (std::size_t i = 0; i < width; ++i) {
      auto* values = arena_.allocate<Word>(rows_);
      std::uint8_t* nulls = nullptr;
      for (Row row = 0; const Piece& piece : pieces_) {
        const Column& from = source(piece)[i];
        std::copy_n(from.values + piece.begin, piece.rows, values + row);
        if (from.nulls != nullptr) {
          if (nulls == nullptr) nulls = arena_.filled<std::uint8_t>(rows_, 0);
          std::copy_n(from.nulls + piece.begin, piece.rows, nulls + row);
        }
        row += piece.rows;
      }
      merged[i] = {values, nulls};
    }
    columns = {merged, width};
  }
  visit_(columns, partitions, rows_);
  arena_.rewind(mark);

  for (const Piece& piece : pieces_) {
    if (piece.run == nullptr || read_bytes_ <= kReadBytes) continue;
    read_bytes_ -= bytes_in(*piece.run);
    *piece.run = Run{piece.run->chunk};
    piece.run->bytes.shrink_to_fit();
  }
  for (const Run& run : ended_) read_bytes_ -= bytes_in(run);
  ended_.clear();
  pieces_.clear();
  gathered_.clear();
  rows_ = 0;
  batch_bytes_ = 0;
}

void QueueMerge::finish() {
  emit();
  if (scan_) scan_->end();
}

}  // namespace weir::runtime
