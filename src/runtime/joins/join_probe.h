// Has a batch of one side's rows meet the rows that the other side keeps, and passes on what comes
// of it: in the order of the batch, and a batch at a time however many matches a row has.
//
// A pair that fails, in the residual or above the join, is a dead letter of its own (see pass_on()
// in runtime/feed.h), and both of its rows still count in other pairs. In a one-sided join the
// error is the event's.
#pragma once

#include "runtime/joins/join_keys.h"
#include "runtime/joins/join_side.h"

namespace weir::runtime {

class JoinProbe {
 public:
  struct Setting {
    const plan::Join& join;
    const Bitmapset* carried;      // the columns that are read above
    engine::Expression* residual;  // may be null
    Operator& next;
    Context& context;
  };

  JoinProbe(const Setting& setting, JoinSide& own, JoinSide& other, const engine::Batch& batch,
            engine::Arena& arena);

  // A row that has no match is passed on as such only if it has no key, or is_shown[row]. Returns,
  // by row, the numbers of matches; or just 1, if no match can leave.
  const int64* run(const JoinKeys::Numbers& keys, const bool* is_shown);

 private:
  // Rows of the next batch to be passed on, each made of a candidate.
  struct Output {
    engine::Row* candidates = nullptr;
    engine::Weight* weights = nullptr;
    std::uint8_t* lacks_own = nullptr;  // it is the other side's row alone
    engine::Word* marks = nullptr;
    engine::Word* dues = nullptr;
    engine::Row count = 0;
    bool any_leaves = false;
    bool any_lacks_own = false;
  };
  struct Outcome {
    engine::Weight weight = 1;
    int64 copies = 1;
    bool lacks_own = false;
    bool has_match = true;
    int64 due = 0;
  };

  void find_candidates(engine::Row row, int64 key, JoinStore::Reader& reader);
  bool scan_run(engine::Row row, JoinStore::Run& run, int64 least, int64 most);
  void add_candidate(engine::Row row, JoinStore::Run* run, std::size_t place,
                     std::string_view image);
  void test_candidates();
  const bool* test(engine::Selection real);
  void match(engine::Row candidate);
  void end_row(engine::Row candidate);
  void add_output(engine::Row candidate, const Outcome& outcome);
  void pass_output();

  [[nodiscard]] engine::Weight weight_of(engine::Row row) const {
    return batch_.weights == nullptr ? 1 : batch_.weights[row];
  }

  const Setting& setting_;
  const plan::Join& join_;
  JoinSide& own_;
  JoinSide& other_;
  const engine::Batch& batch_;
  engine::Arena& arena_;
  bool needs_one_match_;

  // By row of the batch.
  int64* matches_;
  bool* is_shown_;

  // Pairs that may match. If the batch's rows stand alone, each ends with one that has no run.
  engine::Row* rows_;
  JoinStore::Run** runs_;
  std::uint32_t* places_;
  std::string_view* images_;
  engine::Row count_ = 0;
  std::size_t bytes_ = 0;
  engine::Batch pairs_;  // while they are tested

  int64 earliest_match_ = engine::kNever;  // the least due of the pairs of the row in hand
  Output output_;
};

}  // namespace weir::runtime
