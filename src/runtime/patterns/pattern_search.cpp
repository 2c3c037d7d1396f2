#include "runtime/patterns/pattern_search.h"

#include <algorithm>
#include <utility>

#include "runtime/faults.h"
#include "runtime/operator.h"

namespace weir::runtime {

int max_partial_matches = 0;

namespace {

using engine::Position;
using Limit = engine::PatternTooLarge::Limit;
using Rows = syntax::RowPattern::Rows;

// A partition's rows may have to be in memory all at once.
std::size_t most_row_bytes() { return std::max(state_memory_bytes(), std::size_t{16} << 20U); }

// The SQLSTATE is one that blames no event, so a continuous query fails and loses nothing. Raises.
void report(Limit limit) {
  if (limit == Limit::kPartialMatches) {
    ereport(
        ERROR, errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
        errmsg("pattern has more than %d partial matches in one partition", max_partial_matches),
        errhint("Add WITHIN or shorten it, make the conditions stricter, or raise "
                "weir.max_partial_matches."));
  }
  if (limit == Limit::kRows) {
    ereport(ERROR, errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
            errmsg("pattern's partial matches hold more than %zu MB of rows in one partition",
                   most_row_bytes() >> 20U),
            errhint("Add WITHIN or shorten it, or raise weir.state_memory."));
  }
  ereport(ERROR, errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
          errmsg("pattern has more than %zu ways to go on", engine::Automaton::kMaxChoices),
          errhint("Do not repeat a part that can be empty; write a{0,9} and not (a?){9}."));
}

}  // namespace

PatternSearch::PatternSearch(const plan::PatternCall& call, std::vector<pg::ValueType> inputs,
                             engine::NodeStore* store, PatternSink& sink, pg::Workspace& workspace,
                             std::vector<std::string>& fallbacks)
    : store_(store),
      sink_(sink),
      workspace_(workspace),
      program_(call, store != nullptr),
      values_(call, program_, std::move(inputs), workspace, fallbacks),
      matcher_(program_.automaton, program_.rules, *this) {}

void PatternSearch::run(PatternPartition& partition, const Progress& progress) {
  partition_ = &partition;
  progress_ = &progress;
  if (partition.serial == 0) partition.serial = ++serials_;
  values_.use({&partition.rows, store_, partition.ready, partition.serial});
  try {
    matcher_.run(partition.matches, {partition.ready, progress.horizon, progress.has_ended},
                 max_partial_matches);
    const Position first = partition.matches.first_needed();
    partition.rows.drop_before(first - program_.rows_before);
    std::erase_if(partition.rejected, [&](Position row) { return row < first; });
    if (partition.rows.total_bytes() > most_row_bytes())
      throw engine::PatternTooLarge(Limit::kRows);
  } catch (const engine::PatternTooLarge& error) {
    pg::call([&] { report(error.limit()); });
  }
}

template <typename Body>
std::optional<pg::Error> PatternSearch::isolated(Body body) {
  values_.rewind();
  if (!sink_.isolates_errors()) {
    body();
    return std::nullopt;
  }
  std::optional<pg::Error> error = pg::try_subtransaction(body);
  if (error) workspace_.reset();
  if (error && !is_fault_of_data(*error)) throw pg::Error(*error);
  return error;
}

void PatternSearch::reject(Position row, const pg::Error& error) {
  sink_.reject(partition_->rows.at(row, store_), error);
}

int64 PatternSearch::time_of(Position row) {
  const NullableDatum time = values_.input(row, 0);
  if (!time.isnull) return DatumGetInt64(time.value);
  pg::call([] {
    ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
            errmsg("the time of a row is null, and the pattern has WITHIN"),
            errhint("Leave such rows out, in a subquery."));
  });
  pg_unreachable();
}

PatternSearch::Fit PatternSearch::fits(const engine::Trail& trail) {
  if (!progress_->has_ended && values_.condition_reads_ahead(trail)) return Fit::kNeedsLaterRow;
  const Position row = trail.last.end - 1;
  bool holds = false;
  const auto test = [&] {
    holds = values_.holds({trail, trail, row, partition_->matches.matches + 1});
  };
  if (const std::optional<pg::Error> error = isolated(test)) {
    if (progress_->has_new_row && row + 1 == partition_->ready &&
        !program_.reads_other_rows[trail.last.variable])
      throw pg::Error(*error);
    // A later attempt may come to it again.
    if (std::ranges::count(partition_->rejected, row) == 0) {
      partition_->rejected.push_back(row);
      reject(row, *error);
    }
  }
  return holds ? Fit::kYes : Fit::kNo;
}

bool PatternSearch::is_complete(const engine::Trail& match) {
  return progress_->has_ended || !values_.results_read_ahead(match);
}

void PatternSearch::put_out(const PatternValues::Place& place) {
  std::span<const NullableDatum> results;
  if (const std::optional<pg::Error> error = isolated([&] { results = values_.results(place); }))
    return reject(place.own_row, *error);
  sink_.add(results);
}

void PatternSearch::on_match(Position start, const engine::Trail& match) {
  const int64 number = partition_->matches.matches + 1;
  const Rows rows = program_.pattern.rows;
  if (rows == Rows::kOne || (match.empty() && rows != Rows::kAllButEmpty))
    return put_out({match, match, start, number});
  std::vector<engine::Run> runs;
  match.each_run([&](const engine::Run& run) {
    if (!run.is_excluded) runs.push_back(run);
    return true;
  });
  for (; !runs.empty(); runs.pop_back()) {
    engine::Trail running{match.shared, runs.back()};
    for (Position row = runs.back().begin; row < runs.back().end; ++row) {
      keep_alive();
      running.last.end = row + 1;
      put_out({running, match, row, number});
    }
  }
}

void PatternSearch::on_unmatched(Position row) {
  const engine::Trail none;
  put_out({none, none, row, std::nullopt});
}

void PatternSearch::on_skip_fault(SkipFault fault, Position start) {
  const char* name = program_.pattern.names[program_.pattern.skip_to].text.c_str();
  const auto raise = [&] {
    if (fault == SkipFault::kNoSuchRow) {
      ereport(ERROR, errcode(MAKE_SQLSTATE('2', '2', '0', '2', 'K')),
              errmsg("AFTER MATCH SKIP cannot go to \"%s\", since the match has no such row", name),
              errhint("Skip to a variable that every match has."));
    }
    ereport(
        ERROR, errcode(MAKE_SQLSTATE('2', '2', '0', '2', 'L')),
        errmsg("AFTER MATCH SKIP cannot go to \"%s\", since that is the match's first row", name),
        errhint(
            "The same match would be found for ever. Use SKIP TO NEXT ROW, or a later variable."));
  };
  reject(start, isolated([&] { pg::call(raise); }).value());
}

}  // namespace weir::runtime
