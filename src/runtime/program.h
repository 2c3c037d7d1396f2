// A continuous view, compiled: its operators, and whatever they have cached. All that it evaluates
// runs as the view's owner, under the view's settings.
//
// If a method throws, the transaction must be aborted; and if a transaction that called
// begin_step() does not commit, the program must be discarded.
#pragma once

#include <functional>
#include <map>
#include <optional>

#include "catalog/progress.h"
#include "pg/locks.h"
#include "runtime/scan.h"
#include "runtime/tables/result_log.h"

namespace weir::runtime {

class ShedBy;
class TransformSink;

class Program {
 public:
  // Checks that the owner may run the view's SELECT.
  explicit Program(Oid view);

  // The same for the storage that these options name. `view` only gives dead letters their query.
  Program(Oid view, const List* stored_options);
  ~Program();

  // What a step needs, beside the lock on the definition.
  [[nodiscard]] std::vector<pg::RelationLock> locks() const;
  bool is_out_of_date();

  // Whether it keeps rows of a user's table in memory, where no other query would see its updates.
  [[nodiscard]] bool caches_target() const;

  [[nodiscard]] bool uses_time() const {
    return context_.plan->uses_time || (passes_punctuations_ && streams().size() > 1);
  }

  [[nodiscard]] std::span<const Oid> streams() const { return context_.clocks.streams(); }

  // Whether its options let it shed the stream's events; and by what, unless at random.
  [[nodiscard]] bool may_shed(Oid stream) const { return shed_by_.contains(stream); }
  [[nodiscard]] ShedBy* shed_by(Oid stream) const { return shed_by_.at(stream).get(); }

  // The positions have the times that the query has been told in earlier steps.
  void begin_step(std::span<const catalog::Position> positions, bool careful = false,
                  bool pause_on_error = false);
  void seed();
  void retry_groups();

  // Calls `visit` on each operator, first to last, as the owner.
  void each_operator(const std::function<void(Operator&, engine::Arena&)>& visit);

  // An event that fails is left out and passed to `on_fault`; see feed.h. A late one becomes a dead
  // letter. If there are `only` any, counted from `first`, the others are to have no effect
  // but on the time. `weight` is for weir.sample_weight().
  using OnFault = std::function<void(engine::Row, const pg::Error&)>;
  void process(stream::EventBatch& events, engine::Row first, engine::Row count,
               const OnFault& on_fault, engine::Selection only = {}, double weight = 1);

  // The same for the rows that a view has to begin with, which are no changes(). See
  // initial_load.h.
  void load(stream::EventBatch& rows, const OnFault& on_fault);

  // Makes a series of calls cheaper, by becoming the owner once for all of them.
  void stay_owner(const std::function<void()>& calls);

  // A call of weir.advance(). Unless the program passes them on, it may not be told of one that its
  // events' times already show.
  void punctuate(Oid stream, int64 time);
  [[nodiscard]] bool passes_punctuations() const { return passes_punctuations_; }

  // Time passes without an event.
  void advance(Oid stream, engine::Time to) {
    context_.clocks.set(stream, time(stream).latest(to));
  }
  [[nodiscard]] engine::Time time(Oid stream) const { return context_.clocks.of(stream); }

  // Does all that is due, writes all changes, and returns whether the result has changed in this
  // step. The alarm is good after that.
  bool end_step();
  [[nodiscard]] engine::Alarm alarm(Oid stream) const { return context_.clocks.alarm(stream); }

  [[nodiscard]] std::size_t cached_bytes() const;
  void release_largest_cache();
  [[nodiscard]] std::size_t own_bytes() const;  // roughly, without the caches

  [[nodiscard]] const Context& context() const { return context_; }
  [[nodiscard]] Context& context() { return context_; }
  [[nodiscard]] std::vector<Description> describe() const;

 private:
  template <typename Body>
  void as_owner(Body body);
  void prepare_to_shed(const List* options);
  void process_rows(stream::EventBatch& changes, engine::Row first, engine::Row count,
                    const OnFault& on_fault);
  void process_run(Fork& fork, stream::EventBatch& events, engine::Row first, engine::Row count,
                   const OnFault& on_fault, engine::Selection only = {}, double weight = 1);

  Context context_;
  Oid owner_ = InvalidOid;
  bool is_owner_ = false;
  List* settings_ = NIL;
  List* tables_ = NIL;
  std::vector<Oid> files_and_indexes_;
  TransformSink* transform_ = nullptr;  // the last operator, if it is one
  bool passes_punctuations_ = false;

  std::vector<std::unique_ptr<Operator>> operators_;  // first to last
  std::vector<std::unique_ptr<Fork>> forks_;
  std::vector<std::unique_ptr<Fork>> row_forks_;  // for the views that it reads
  std::map<Oid, std::unique_ptr<ShedBy>> shed_by_;
  std::optional<ResultLog::Attached> result_log_;
};

}  // namespace weir::runtime
