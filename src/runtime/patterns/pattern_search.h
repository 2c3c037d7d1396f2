// MATCH_RECOGNIZE for one partition at a time, as both a continuous query and a plain SELECT run
// it: rows go in, in their order, and the values of plan::PatternCall::results come out.
#pragma once

#include "runtime/patterns/pattern_values.h"

namespace weir::runtime {

// weir.max_partial_matches.
extern int max_partial_matches;

struct PatternPartition {
  engine::HeldRows rows;
  engine::Position ready = 0;  // rows from here on may yet change places
  engine::PartialMatches matches;
  std::vector<engine::Position> rejected;  // rows at which a condition has failed
  std::uint64_t serial = 0;                // see PatternValues::Rows

  [[nodiscard]] std::size_t bytes() const { return sizeof *this + rows.bytes() + matches.bytes(); }
};

class PatternSink {
 public:
  virtual ~PatternSink() = default;

  // The values are good during the call.
  virtual void add(std::span<const NullableDatum> results) = 0;

  // If so, an error that comes of the data is given to reject() with a row that it concerns. A
  // condition is then not true, and a match is left out. Otherwise it is thrown.
  [[nodiscard]] virtual bool isolates_errors() const { return false; }
  virtual void reject(std::string_view /*image*/, const pg::Error& /*error*/) {}
};

class PatternSearch final : private engine::MatchHost {
 public:
  // Without a store it is on a table. It allocates in the current memory context.
  PatternSearch(const plan::PatternCall& call, std::vector<pg::ValueType> inputs,
                engine::NodeStore* store, PatternSink& sink, pg::Workspace& workspace,
                std::vector<std::string>& fallbacks);

  [[nodiscard]] const PatternProgram& program() const { return program_; }

  // Of an image, until the next call.
  NullableDatum input_of(std::string_view image, int number) {
    return values_.unpack(image, number);
  }
  void rewind() { values_.rewind(); }

  struct Progress {
    int64 horizon = engine::kDawn;  // no row to come has an earlier time
    bool has_ended = false;

    // Whether the last row has just come. An error that it alone causes is then always thrown, for
    // the caller to set it aside.
    bool has_new_row = false;
  };

  // Goes as far as the rows that are ready allow, and drops those that it has done with.
  void run(PatternPartition& partition, const Progress& progress);

  // Whether it is as good as new.
  [[nodiscard]] bool is_idle(const PatternPartition& partition) const {
    return partition.rows.first() == partition.rows.end() && !program_.counts;
  }

 private:
  int64 time_of(engine::Position row) override;
  Fit fits(const engine::Trail& trail) override;
  bool is_complete(const engine::Trail& match) override;
  void on_match(engine::Position start, const engine::Trail& match) override;
  void on_unmatched(engine::Position row) override;
  void on_skip_fault(SkipFault fault, engine::Position start) override;
  void keep_alive() override { pg::check_for_interrupts(); }

  template <typename Body>
  std::optional<pg::Error> isolated(Body body);
  void reject(engine::Position row, const pg::Error& error);
  void put_out(const PatternValues::Place& place);

  engine::NodeStore* store_;
  PatternSink& sink_;
  pg::Workspace& workspace_;
  PatternProgram program_;
  PatternValues values_;
  engine::Matcher matcher_;
  std::uint64_t serials_ = 0;

  // During run().
  PatternPartition* partition_ = nullptr;
  const Progress* progress_ = nullptr;
};

}  // namespace weir::runtime
