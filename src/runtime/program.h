// A continuous view, compiled: its operators, and whatever they have cached. All that it evaluates
// runs as the view's owner, under the view's settings.
//
// If a method throws, the transaction must be aborted; and if a transaction that called
// begin_step() does not commit, the program must be discarded.
#pragma once

#include <functional>
#include <optional>

#include "pg/locks.h"
#include "runtime/operator.h"
#include "stream/event_batch.h"

namespace weir::runtime {

class Program {
 public:
  // Checks that the owner may run the view's SELECT.
  explicit Program(Oid view);

  // What a step needs, beside the lock on the definition.
  [[nodiscard]] std::vector<pg::RelationLock> locks() const;
  bool is_out_of_date() { return context_.dependencies.have_changed(); }

  [[nodiscard]] bool uses_time() const { return context_.plan->uses_time; }

  // `time` is the greatest that the query has been told in earlier steps.
  void begin_step(engine::Time time = {}, bool careful = false, bool pause_on_error = false);
  void seed();
  void retry_groups();

  // An event that fails is left out and passed to `on_fault`; see feed.h. A late one becomes a dead
  // letter.
  using OnFault = std::function<void(engine::Row, const pg::Error&)>;
  void process(stream::EventBatch& events, const OnFault& on_fault);

  // Time passes without an event.
  void advance(engine::Time time) { context_.time = context_.time.latest(time); }
  [[nodiscard]] engine::Time time() const { return context_.time; }

  // Does all that is due, writes all changes, and returns whether the result has changed in this
  // step. The alarm is good after that.
  bool end_step();
  [[nodiscard]] engine::Alarm alarm() const { return alarm_; }

  [[nodiscard]] std::size_t cached_bytes() const;
  void release_largest_cache();

  [[nodiscard]] const Context& context() const { return context_; }
  [[nodiscard]] std::vector<Description> describe() const;

 private:
  template <typename Body>
  void as_owner(Body body);

  Context context_;
  Oid owner_ = InvalidOid;
  List* settings_ = NIL;
  List* tables_ = NIL;
  engine::Alarm alarm_;
  std::vector<std::unique_ptr<Operator>> operators_;  // first to last
};

}  // namespace weir::runtime
