#include "engine/sorted_rows.h"

#include <algorithm>
#include <limits>

namespace weir::engine {

namespace {

using Iterator = std::vector<SortedRows::Entry>::iterator;

// Moves only the entries where the two runs overlap.
void merge_runs(Iterator first, Iterator middle, Iterator last) {
  if (first == middle || middle == last || middle[-1] < *middle) return;
  std::inplace_merge(std::upper_bound(first, middle, *middle), middle,
                     std::lower_bound(middle, last, middle[-1]));
}

// A merge sort that costs little for entries that are nearly in order, as a stream's times are.
void sort_runs(Iterator first, Iterator last) {
  constexpr std::ptrdiff_t kShortRun = 64;
  if (std::is_sorted(first, last)) return;
  if (last - first <= kShortRun) return std::sort(first, last);
  const Iterator middle = first + (last - first) / 2;
  sort_runs(first, middle);
  sort_runs(middle, last);
  merge_runs(first, middle, last);
}

}  // namespace

void SortedRows::append(std::span<const Column> columns, const Word* partitions, Selection rows) {
  if (!store_) store_ = std::make_unique<RowStore>(layouts_, &memory_);
  auto index = static_cast<RowStore::Index>(store_->size());
  store_->append(columns, rows);
  for (const Row row : rows) {
    entries_.push_back({partitions == nullptr ? 0 : static_cast<std::int64_t>(partitions[row]),
                        static_cast<std::int64_t>(columns[0].values[row]), index++});
  }
}

std::span<const SortedRows::Entry> SortedRows::all() {
  const auto newer = entries_.begin() + static_cast<std::ptrdiff_t>(sorted_);
  sort_runs(newer, entries_.end());
  merge_runs(entries_.begin(), newer, entries_.end());
  sorted_ = entries_.size();
  return entries_;
}

std::span<const SortedRows::Entry> SortedRows::below(std::int64_t partition, std::int64_t key) {
  const std::span entries = all();
  const auto first = std::lower_bound(entries.begin(), entries.end(),
                                      Entry{partition, std::numeric_limits<std::int64_t>::min()});
  return {first, std::lower_bound(first, entries.end(), Entry{partition, key})};
}

std::span<const Column> SortedRows::fetch(std::span<const Entry> entries, Arena& arena) const {
  const auto count = static_cast<Row>(entries.size());
  auto* indexes = arena.allocate<RowStore::Index>(count);
  std::ranges::transform(entries, indexes, &Entry::index);
  auto* columns = arena.allocate<Column>(layouts_.size());
  for (std::size_t i = 0; i < layouts_.size(); ++i)
    columns[i] = store_->fetch(i, indexes, all_rows(count), count, arena);
  return {columns, layouts_.size()};
}

void SortedRows::remove(std::vector<std::span<const Entry>> runs, Arena& arena) {
  std::erase_if(runs, [](std::span<const Entry> run) { return run.empty(); });
  if (runs.empty()) return;
  std::ranges::sort(runs, {}, &std::span<const Entry>::data);
  runs.emplace_back(entries_.data() + entries_.size(), 0);
  Entry* kept = entries_.data() + (runs[0].data() - entries_.data());
  for (std::size_t i = 1; i < runs.size(); ++i)
    kept = std::copy(runs[i - 1].data() + runs[i - 1].size(), runs[i].data(), kept);
  sorted_ = kept - entries_.data();
  entries_.resize(sorted_);
  if (entries_.empty()) return clear();
  if (store_->size() > 4 * entries_.size() + kBatchRows) compact(arena);
}

void SortedRows::compact(Arena& arena) {
  auto fresh = std::make_unique<RowStore>(layouts_, &memory_);
  const Arena::Mark mark = arena.mark();
  for (std::span<const Entry> rest = entries_; !rest.empty(); arena.rewind(mark)) {
    const auto count = static_cast<Row>(std::min<std::size_t>(rest.size(), kBatchRows));
    fresh->append(fetch(rest.first(count), arena), all_rows(count));
    rest = rest.subspan(count);
  }
  for (RowStore::Index index = 0; Entry & entry : entries_) entry.index = index++;
  store_ = std::move(fresh);
}

void SortedRows::clear() {
  store_.reset();
  entries_ = std::vector<Entry>();
  sorted_ = 0;
}

}  // namespace weir::engine
