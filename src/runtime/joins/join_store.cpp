#include "runtime/joins/join_store.h"

#include <algorithm>
#include <tuple>

#include "engine/hashing.h"
#include "stream/numbers.h"

namespace weir::runtime {
namespace {

using engine::JoinRun;
using Run = JoinStore::Run;

// Two runs fill a page. Those in the order of hashes are written again for any row that comes or
// goes, and so are kept smaller.
constexpr std::size_t kRunBytes = 3950;
constexpr std::size_t kHashedRunBytes = 1000;

// A key's last run is closed if it is this large when it is written. The next rows then begin a new
// one, and adding a row never costs much more than its own size.
constexpr std::size_t kOpenRunBytes = 400;

constexpr std::size_t kFewRuns = 4096;
constexpr std::size_t kBytesAtOnce = std::size_t{1} << 20U;
constexpr std::size_t kAllocatorBytes = 48;  // for a run, its bytes, and the pointers to it

auto first_from(auto& runs, Fence position) {
  return std::partition_point(runs.begin(), runs.end(),
                              [&](const auto& run) { return run->fence < position; });
}

}  // namespace

JoinStore::JoinStore(int table, Order order, bool counts_matches, const Context& context)
    : table_(table, context), order_(order), counts_matches_(counts_matches) {}

void JoinStore::begin_step() {
  if (std::exchange(has_begun_, true)) return;
  greatest_key_ = table_.greatest_key();
  discard();
}

JoinStore::Runs* JoinStore::cached(int64 key) {
  const engine::GroupId id = index_.find(
      engine::hash_word(key), [&](engine::GroupId each) { return keys_[each].key == key; });
  return id == engine::kNoGroup ? nullptr : &keys_[id].runs;
}

JoinStore::Runs& JoinStore::cache(int64 key) {
  if (Runs* runs = cached(key)) return *runs;
  keys_.push_back({key});
  index_.add(engine::hash_word(key), keys_.size() - 1);
  return keys_.back().runs;
}

Run* JoinStore::find(int64 key, Fence position, Reader& reader) {
  if (key <= whole_above_) return &locate(cache(key), key, position, reader);
  Runs* runs = cached(key);
  if (runs == nullptr) return nullptr;
  const auto found = first_from(*runs, position);
  return found == runs->end() ? nullptr : found->get();
}

Run& JoinStore::run_for(int64 key, int64 rank, Reader& reader) {
  return locate(cache(key), key, {rank, kGreatestRank}, reader);
}

// A stored run that has been split in the cache still has its fence there, in its last piece.
Run& JoinStore::locate(Runs& runs, int64 key, Fence position, Reader& reader) {
  const auto found = first_from(runs, position);
  Run* next = found == runs.end() ? nullptr : found->get();
  if (next != nullptr && next->from <= position) return *next;

  const auto stored = key > whole_above_ ? std::nullopt : reader.find(key, position);
  if (stored && (next == nullptr || stored->fence < next->fence))
    return add_stored(runs, position, *stored);
  if (next == nullptr) return add_run(runs, key, position, kLastFence);
  next->from = position;
  return *next;
}

Run& JoinStore::add_run(Runs& runs, int64 key, Fence from, Fence fence) {
  auto run = std::make_unique<Run>(Run{JoinRun(counts_matches_, &memory_), key, fence, from});
  ++runs_;
  return **runs.insert(first_from(runs, fence), std::move(run));
}

Run& JoinStore::add_stored(Runs& runs, Fence from, const JoinTable::Row& row) {
  JoinRun rows(counts_matches_, &memory_);
  rows.load(row.bytes);
  if (rows.empty()) throw engine::CorruptData("a join's rows are missing");
  Run& run = add_run(runs, row.key, std::min(from, {rows.first_rank(), kGreatestRank}), row.fence);
  run.rows = std::move(rows);
  run.place = row.place;
  return run;
}

// For a run that ends in this rank, and comes just before the one with the other fence.
Fence JoinStore::fence_after(int64 rank, Fence next) const {
  if (order_ == Order::kValue) return {rank, kGreatestRank};
  // That one has taken a lesser rank, so no fence before it has this one.
  if (next.first == rank && next != kLastFence) return {rank, next.second - 1};
  return {rank, pg::call(stream::next_id)};
}

// Returns the later part.
Run& JoinStore::cut(Run& run, std::size_t place) {
  Runs& runs = *cached(run.key);
  if (place == run.rows.end()) {
    const Fence fence = std::exchange(run.fence, fence_after(run.rows.last_rank(), run.fence));
    change(run);
    return add_run(runs, run.key, after(run.fence), fence);
  }
  JoinRun front(counts_matches_, &memory_);
  run.rows.move_front(place, front);
  Run& earlier = add_run(runs, run.key, run.from, fence_after(front.last_rank(), run.fence));
  earlier.rows = std::move(front);
  run.from = after(earlier.fence);
  change(earlier);
  return run;
}

void JoinStore::insert(Run& run, int64 rank, std::string_view row, int64 matches) {
  const bool is_hashed = order_ == Order::kValue;
  const bool overflows = !run.rows.empty() && run.rows.bytes().size() + row.size() >
                                                  (is_hashed ? kHashedRunBytes : kRunBytes);
  // Rows that come in order leave full runs behind them.
  const bool appends = !is_hashed && run.fence == kLastFence && rank >= run.rows.last_rank();
  Run& target = overflows && appends ? cut(run, run.rows.end()) : run;
  target.rows.insert(rank, row, matches);
  change(target);
  if (!overflows || appends) return;
  const std::size_t middle = run.rows.middle(!is_hashed);
  if (middle != run.rows.end()) cut(run, middle);
}

std::vector<Run*> JoinStore::take_unsettled() {
  for (Run* run : unsettled_) run->is_unsettled = false;
  return std::exchange(unsettled_, {});
}

void JoinStore::each_due(int64 time, const Visit& visit) {
  if (time <= floor_) return;
  Reader reader(table_);
  reader.start_due(floor_, time);
  while (const std::optional<JoinTable::Row> row = reader.next_due()) {
    Runs& runs = cache(row->key);
    const auto found = first_from(runs, row->fence);
    const bool is_cached = found != runs.end() && (*found)->fence == row->fence;
    visit(is_cached ? **found : add_stored(runs, row->fence, *row));
  }
  reader.end();
  floor_ = time;
}

int64 JoinStore::next_due() {
  if (floor_ == engine::kNever) return floor_;
  Reader reader(table_);
  reader.start_due(floor_, engine::kNever);
  const std::optional<JoinTable::Row> first = reader.next_due();
  reader.end();
  return floor_ = first ? first->due : engine::kNever;
}

// A row without a match has to be passed on when it expires. The others can wait for the last.
int64 JoinStore::due(const JoinRun& rows) const {
  if (order_ != Order::kExpiry) return engine::kNever;
  for (std::size_t place = JoinRun::begin(); counts_matches_ && place < rows.end();) {
    const JoinRun::Entry entry = rows.at(place);
    if (rows.matches(entry) == JoinRun::kOwed) return entry.rank;
    place = entry.end;
  }
  return rows.last_rank();
}

std::size_t JoinStore::bytes() const {
  return keys_.empty() ? 0 : memory_.bytes() + runs_ * (sizeof(Run) + kAllocatorBytes);
}

// The last one stays, to say that there is nothing more to read.
void JoinStore::drop_if_spare(Run& run) {
  if (run.fence == kLastFence) return;
  Runs& runs = *cached(run.key);
  runs.erase(first_from(runs, run.fence));
  --runs_;
}

void JoinStore::write(std::span<Run* const> runs, engine::Arena& arena) {
  std::vector<JoinTable::Row> rows;
  rows.reserve(runs.size());
  for (Run* run : runs) {
    rows.push_back({run->key, run->fence, due(run->rows), run->rows.bytes(), run->place});
    floor_ = std::min(floor_, rows.back().due);
    greatest_key_ = std::max(greatest_key_, run->key);
  }
  const engine::Arena::Mark mark = arena.mark();
  table_.write(rows, arena);
  arena.rewind(mark);
  for (std::size_t i = 0; i < runs.size(); ++i) runs[i]->place = rows[i].place;
}

void JoinStore::write_changes(bool closes_runs, engine::Arena& arena) {
  take_unsettled();
  std::vector<Run*> runs;
  std::vector<ItemPointerData> emptied;
  for (Run* run : std::exchange(changed_, {})) {
    run->is_changed = false;
    if (run->rows.empty()) {
      if (ItemPointerIsValid(&run->place)) emptied.push_back(std::exchange(run->place, {}));
      drop_if_spare(*run);
      ++emptied_;
      continue;
    }
    if (order_ != Order::kValue && run->fence == kLastFence &&
        (closes_runs || run->rows.end() > kOpenRunBytes)) {
      run->fence = fence_after(run->rows.last_rank(), run->fence);
    }
    runs.push_back(run);
  }
  table_.erase(emptied);

  // In the order of the index, each of whose pages is then visited once.
  std::ranges::sort(runs, {}, [](const Run* run) { return std::tie(run->key, run->fence); });
  for (std::span<Run* const> rest = runs; !rest.empty();) {
    std::size_t count = 0;
    const std::size_t most = std::min<std::size_t>(rest.size(), engine::kBatchRows);
    for (std::size_t bytes = 0; count < most && bytes < kBytesAtOnce; ++count)
      bytes += rest[count]->rows.end();
    write(rest.first(count), arena);
    rest = rest.subspan(count);
  }
}

// Keys stay in the cache when their rows have gone. Once most may be such, it is best begun anew.
void JoinStore::flush(engine::Arena& arena) {
  write_changes(false, arena);
  if (emptied_ > kFewRuns + (keys_.size() + runs_) / 3) discard();
}

// A step can be of any length, and no version of a row that it replaces can be pruned before it
// ends. So it leaves no run open to be written again and again.
void JoinStore::release(engine::Arena& arena) {
  write_changes(true, arena);
  discard();
}

void JoinStore::discard() {
  changed_.clear();
  unsettled_.clear();
  keys_.clear();
  index_ = engine::HashIndex(&memory_);
  runs_ = emptied_ = 0;
  whole_above_ = greatest_key_;
  floor_ = engine::kDawn;
}

}  // namespace weir::runtime
