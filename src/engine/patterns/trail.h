// Which rows a partial match has taken, and for which variables. It is a list of runs, the latest
// first. The partial matches that begin at one row share the runs that they have in common.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "engine/patterns/automaton.h"

namespace weir::engine {

// A row's place in its partition.
using Position = std::int64_t;

// Adjacent rows that have one variable. Only that of an empty match has none.
struct Run {
  static constexpr std::int32_t kFirst = -1;

  Position begin = 0;
  Position end = 0;
  std::int32_t before = kFirst;  // among the shared runs
  Variable variable = 0;
  bool is_excluded = false;
};

struct Trail {
  const std::vector<Run>* shared = nullptr;
  Run last;

  [[nodiscard]] bool empty() const { return last.begin == last.end; }

  // The latest first, for as long as `visit` returns true.
  template <typename Visit>
  void each_run(Visit visit) const {
    if (empty()) return;
    for (const Run* run = &last; visit(*run) && run->before != Run::kFirst;)
      run = &(*shared)[run->before];
  }

  // Of the rows that have one of these variables, the one with `skipped` after it.
  [[nodiscard]] std::optional<Position> from_last(const Variables& variables,
                                                  std::int64_t skipped) const {
    std::optional<Position> found;
    each_run([&](const Run& run) {
      if (!variables[run.variable]) return true;
      if (skipped < run.end - run.begin) found = run.end - 1 - skipped;
      skipped -= run.end - run.begin;
      return !found;
    });
    return found;
  }

  [[nodiscard]] std::int64_t count(const Variables& variables) const {
    std::int64_t rows = 0;
    each_run([&](const Run& run) {
      rows += variables[run.variable] ? run.end - run.begin : 0;
      return true;
    });
    return rows;
  }

  [[nodiscard]] std::optional<Position> from_first(const Variables& variables,
                                                   std::int64_t skipped) const {
    const std::int64_t rows = count(variables);
    return skipped < rows ? from_last(variables, rows - 1 - skipped) : std::nullopt;
  }

  [[nodiscard]] std::optional<Variable> variable_at(Position position) const {
    std::optional<Variable> found;
    each_run([&](const Run& run) {
      if (position >= run.begin && position < run.end) found = run.variable;
      return position < run.begin;
    });
    return found;
  }
};

}  // namespace weir::engine
