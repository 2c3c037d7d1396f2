// The events that the current transaction has written to one stream, until it ends.
//
// They gather in memory, across statements, and are spilled to the log when they fill a batch. A
// spilled row shares the fate of the subtransaction that wrote it, so only events of that very
// subtransaction may be spilled; those of outer ones stay in memory until control is back there.
#pragma once

#include <list>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "engine/batch_builder.h"
#include "stream/log.h"

namespace weir::stream {

// Methods throw unless they say otherwise.
class PendingEvents {
 public:
  PendingEvents(catalog::Segment segment, int segment_number)
      : segment_(segment), segment_number_(segment_number) {}

  // The builder, with these columns, to which the caller adds exactly one row before finish_row().
  engine::BatchBuilder& start_row(std::span<const engine::Layout> layouts);
  void finish_row(int64 event_time) { finish_rows(1, event_time); }  // engine::kDawn if it has none

  // In its place, if the caller has added several.
  void finish_rows(std::size_t count, int64 greatest_time);

  void punctuate(int64 time, int64 ordinal);

  // The current subtransaction is about to commit; it has ended. The second does not throw.
  void prepare_release();
  void end_savepoint(bool released);

  // Writes all that is left, and the Commit. The events must have been seal()ed.
  void seal();
  void commit(int64 number, TimestampTz stamp);

  [[nodiscard]] int64 size() const { return events_; }
  [[nodiscard]] bool is_empty() const { return events_ == 0 && punctuations_.empty(); }

  // Whether anything has been written since the last call.
  bool take_news() { return std::exchange(has_news_, false); }

  // For a transaction that reads its own events: the Commit that its spilled Chunks would have so
  // far, and the others as stored batches.
  struct Unspilled {
    Chunk chunk;  // without its batch
    std::string batch;
  };
  [[nodiscard]] Commit spilled() const { return {0, events_, bytes_, spill_, segment_number_}; }
  [[nodiscard]] std::vector<Unspilled> unspilled() const;

 private:
  // Consecutive events with the same columns.
  struct Buffer {
    int64 first = 0;
    std::vector<engine::Layout> layouts;
    engine::BatchBuilder rows;

    [[nodiscard]] int64 end() const { return first + static_cast<int64>(rows.rows()); }
  };

  // Where the events of a subtransaction begin.
  struct Savepoint {
    int level = 0;
    int64 events = 0;
    int64 bytes = 0;
    int64 greatest = engine::kDawn;
    std::size_t punctuations = 0;
  };

  void enter_savepoint();

  template <typename Visit>
  void each_batch(int64 from, Visit visit) const;
  [[nodiscard]] bool worth_spilling(int64 from) const;
  void spill(int64 from);
  void forget(int64 from);

  catalog::Segment segment_;
  int segment_number_;
  std::list<Buffer> buffers_;
  std::vector<Savepoint> savepoints_;
  int64 events_ = 0;
  int64 bytes_ = 0;  // of the log's rows
  int64 spill_ = 0;
  int64 greatest_ = engine::kDawn;
  std::vector<Punctuation> punctuations_;
  std::optional<int64> spilled_for_release_;
  std::string only_batch_;
  bool has_news_ = false;
};

}  // namespace weir::stream
