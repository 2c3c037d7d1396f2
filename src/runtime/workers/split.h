// Splits the work of a step's heavy queries among processes.
//
// Two processes cannot commit as one, so the worker alone keeps state, writes and commits, and it
// still passes every event through every operator, in order. What it gives away is computing. It
// reads a few batches ahead and offers some of them to *assistants*, which do the queries' errands
// (plan/errands.h) for them. When the worker comes to such a batch, its expressions and lookups
// find their answers ready (errands.h). Wherever one is missing, for whatever reason, they compute
// it.
#pragma once

#include <deque>

#include "runtime/program.h"
#include "runtime/workers/desk.h"
#include "stream/merged_reader.h"

namespace weir::runtime {

// weir.split_always, for tests: every batch of every query is given away, and waited for.
extern bool split_always;

// One for each step, within the lifetimes of its arguments and of the programs.
class Split {
 public:
  Split(std::vector<Program*> programs, stream::MergedReader& reader, Snapshot snapshot);
  Split(const Split&) = delete;
  Split& operator=(const Split&) = delete;
  ~Split();

  // In place of the reader's.
  std::span<const stream::Delivery> next();

  // The same; but it first reads on for a while to what has been given away.
  void stop_soon();

 private:
  struct Assistant;

  struct Offer {
    const stream::LoadedBatch* batch;
    Assistant* assistant;
    int tray;
  };

  // A stream for which some queries have errands.
  struct Lane {
    stream::LogCursor* cursor = nullptr;
    std::vector<Program*> programs = {};
    std::deque<Offer> offers = {};  // in the order of their batches
    int misses = 0;                 // useless replies in a row

    // Of the batch in hand.
    int64 end = -1;
    int64 begun_at = 0;
    bool is_answered = false;

    // In nanoseconds: for an event's errands here and in an assistant, and for the rest of a batch.
    double own_pace = 0;
    double assistants_pace = 0;
    double rest = 0;
  };

  static std::vector<std::unique_ptr<Assistant>>& team();

  void consider();
  [[nodiscard]] Lane choose_queries(stream::LogCursor& cursor) const;
  [[nodiscard]] bool is_worth_hiring_for(const Lane& lane) const;
  static void hire();
  void engage();

  void move_on(Lane& lane);
  void offer_batches(Lane& lane);
  bool offer(Lane& lane, const stream::LoadedBatch& batch, double within);
  static const Reply* await(const Offer& offer, double patience);
  static void use(Lane& lane, const Reply* reply);

  std::vector<Program*> programs_;
  stream::MergedReader& reader_;
  Snapshot snapshot_;

  int64 calls_ = 0;
  int64 first_backlog_ = 0;
  int64 begun_at_ = nanoseconds_now();
  uint64 found_before_ = Errands::answers_found;

  std::vector<Lane> lanes_;  // none until it has assistants
  Job job_;
  stream::Place last_offered_;
  std::optional<int64> stopping_since_;
};

}  // namespace weir::runtime
