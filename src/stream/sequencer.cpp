#include "stream/sequencer.h"

#include <algorithm>
#include <utility>

#include "catalog/schema.h"
#include "pg/compat.h"
#include "pg/transaction.h"
#include "stream/signals.h"

extern "C" {
#include "storage/lmgr.h"
#include "utils/timestamp.h"
}

namespace weir::stream {
namespace {

// Bounds the memory of a tick that follows a long time without one.
constexpr int64 kNumbersPerTick = int64{1} << 17;

// Retention removes whole entries, so one ends after about this many bytes.
constexpr int64 kEntryBytes = int64{16} << 10;

// Whether a log has a visible commit with a number above `limit`. Raises.
bool goes_beyond(const StreamLog& log, int64 limit) {
  bool found = false;
  for (const catalog::Segment segment : log.segments) {
    pg::scan_in_order(scan_commits(segment, {limit + 1, PG_INT64_MAX}, GetActiveSnapshot()),
                      [&](pg::RowView) { return !(found = true); });
  }
  return found;
}

// Stores the entry if it has any events, and leaves it empty. Raises.
void end_entry(StreamLog& log, Entry& entry) {
  if (entry.events == 0) return;
  insert(log.segments[entry.runs.back().segment], entry);
  for (const Run& run : entry.runs) log.head.segment_ends[run.segment] = entry.end;
  log.head.events = entry.end;
  log.head.bytes = entry.end_bytes;
  entry = {};
}

}  // namespace

bool Sequencer::may_have_changed(const StreamLog& log) const {
  return !log.version || !stream_changes(log.stream).unchanged_since(*log.version) ||
         !prepared_version_ || !signals().prepared.unchanged_since(*prepared_version_);
}

bool Sequencer::has_work(std::span<const StreamLog> logs) const {
  return std::ranges::any_of(logs, [&](const StreamLog& log) { return may_have_changed(log); });
}

void Sequencer::take_snapshot(std::span<StreamLog> logs) {
  for (StreamLog& log : logs) log.next_version = stream_changes(log.stream).version();
  next_prepared_version_ = signals().prepared.version();
  pg::call(pg::renew_snapshot);
}

// A new extension or a restore may have brought other numbers since the last tick.
void Sequencer::load() {
  const Oid file = pg::call([] {
    Relation table = table_open(catalog::internal_relation("_sequencer"), AccessShareLock);
    const Oid number = pg::file_of(table);
    table_close(table, NoLock);
    return number;
  });
  if (std::exchange(loaded_from_, file) == file) return;
  const catalog::Tick stored = pg::call(catalog::read_tick);
  tick_ = stored.number;
  high_ = stored.high;
  arrival_ = stored.arrival;
  const TransactionId horizon = pg::call(ReadNextTransactionId);
  gaps_.clear();
  for (const catalog::NumberRange& numbers : stored.gaps) gaps_.push_back({numbers, horizon});
}

// Raises.
catalog::Tick Sequencer::stored_form() const {
  catalog::Tick tick{tick_, high_, {}, arrival_};
  for (const Gap& gap : gaps_) tick.gaps.push_back(gap.numbers);
  return tick;
}

bool Sequencer::place(std::span<StreamLog> logs) {
  load();
  const catalog::Tick before = pg::call([&] { return stored_form(); });

  // The sequence has been at least as far as any number that is visible.
  const int64 limit = high_ + kNumbersPerTick;
  const bool may_be_cut_short =
      pg::call([] {
        return catalog::sequence_value(catalog::internal_relation("_commit_numbers"));
      }) > limit;
  bool cut_short = false;

  std::vector<std::vector<Commit>> commits(logs.size());
  std::vector<int64> found;
  for (std::size_t i = 0; i < logs.size(); ++i) {
    if (!may_have_changed(logs[i])) continue;
    pg::call([&] {
      each_unplaced(logs[i].segments, before, limit, GetActiveSnapshot(),
                    [&](const Commit& commit) {
                      commits[i].push_back(commit);
                      found.push_back(commit.number);
                    });
      cut_short = cut_short || (may_be_cut_short && goes_beyond(logs[i], limit));
    });
  }
  const bool moved = cut_short || !found.empty();
  close_gaps(std::move(found), cut_short ? limit : high_);

  if (moved) {
    ++tick_;
    arrival_ = std::max({arrival_, vouched_, GetCurrentTimestamp()});
    pg::call([&] { catalog::write_tick(stored_form()); });
  }
  for (std::size_t i = 0; i < logs.size(); ++i) {
    if (adopt_rules(logs[i]) || !commits[i].empty())
      write_entries(logs[i], std::move(commits[i]), before.high);
    if (!cut_short) logs[i].version = logs[i].next_version;
  }
  if (!cut_short) prepared_version_ = next_prepared_version_;
  return !cut_short;
}

// Raises the high-water mark to cover `found` and `high`, and leaves as gaps what is still missing.
void Sequencer::close_gaps(std::vector<int64> found, int64 high) {
  std::ranges::sort(found);
  if (!found.empty()) high = std::max(high, found.back());
  const TransactionId oldest_running = GetActiveSnapshot()->xmin;
  std::erase_if(gaps_, [&](const Gap& gap) {
    return TransactionIdFollowsOrEquals(oldest_running, gap.horizon);
  });
  if (high > high_) gaps_.push_back({{high_ + 1, high}, pg::call(ReadNextTransactionId)});
  high_ = high;

  std::vector<Gap> open;
  auto next = found.begin();
  for (Gap gap : gaps_) {
    for (; next != found.end() && *next <= gap.numbers.last; ++next) {
      if (*next > gap.numbers.first) open.push_back({{gap.numbers.first, *next - 1}, gap.horizon});
      gap.numbers.first = std::max(gap.numbers.first, *next + 1);
    }
    if (gap.numbers.first <= gap.numbers.last) open.push_back(gap);
  }
  gaps_ = std::move(open);
}

// Whether no number between two of this tick's has been placed before, or can be placed later.
bool Sequencer::is_one_run(int64 first, int64 last, int64 old_high) const {
  const auto gap =
      std::ranges::upper_bound(gaps_, first, {}, [](const Gap& gap) { return gap.numbers.first; });
  return first > old_high && (gap == gaps_.end() || gap->numbers.first > last);
}

// Returns whether the head has to be stored for that.
bool Sequencer::adopt_rules(StreamLog& log) const {
  engine::StreamClock& clock = log.head.clock;
  if (clock.rules == log.timekeeping.rules) return false;
  if (clock.rules.slot != log.timekeeping.rules.slot) log.head.first_mark = log.head.marks;
  clock.change_rules(log.timekeeping.rules,
                     pg::call([&] { return log.timekeeping.wall(vouched_); }));
  if (clock.active_at == engine::kDawn) return false;
  // Keeps a DROP from missing the row.
  pg::call([&] { LockRelationOid(log.segments[0].table, AccessShareLock); });
  return true;
}

void Sequencer::write_entries(StreamLog& log, std::vector<Commit> commits, int64 old_high) const {
  std::ranges::sort(commits, {}, &Commit::number);
  pg::call([&] {
    catalog::Head& head = log.head;
    const engine::Wall arrival = log.timekeeping.wall(arrival_);
    Entry entry;
    for (const Commit& commit : commits) {
      // A reader can repeat only what the events of an entry do to the clock.
      const engine::StreamClock before = head.clock;
      head.clock.wake(std::clamp(commit.stamp, vouched_, arrival_));
      if (commit.events == 0 || head.clock.time != before.time ||
          entry.end_bytes - head.bytes >= kEntryBytes) {
        end_entry(log, entry);
      }
      engine::TimeFold fold = head.clock.fold_at(arrival);
      if (entry.events == 0) {
        entry = {head.events, 0, head.bytes + kRowOverhead, {tick_, arrival_, fold}, {}};
        if (before.rules.slot != 0 && before.time != fold.time) entry.onset.quiet = before;
      }
      count_commit(fold, commit, log.segments, head.clock.rules.slot, GetActiveSnapshot());
      head.clock.time = fold.time;

      Run* run = entry.runs.empty() ? nullptr : &entry.runs.back();
      if (run != nullptr && run->segment == commit.segment &&
          is_one_run(run->numbers.last, commit.number, old_high)) {
        run->numbers.last = commit.number;
      } else {
        entry.runs.push_back({{commit.number, commit.number}, commit.segment});
      }
      if (commit.events == 0) {
        entry.end = ++head.marks;
        insert(log.segments[commit.segment], std::exchange(entry, {}));
        continue;
      }
      entry.events += commit.events;
      entry.end += commit.events;
      entry.end_bytes += commit.bytes;
    }
    end_entry(log, entry);
    catalog::write_head(log.stream, head);
  });
}

}  // namespace weir::stream
