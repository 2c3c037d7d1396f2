// A query's side of being split (split.h). Its expressions and lookups are timed; and for a batch
// of events that an assistant has seen, they give its answers in place of computing their own.
#pragma once

#include <array>
#include <map>
#include <span>

#include "engine/expression.h"
#include "plan/errands.h"

namespace weir::stream {
class EventBatch;
}

namespace weir::runtime {

struct Context;

// What came of one errand, for one batch. All of it is by the event's place in that batch.
struct Answer {
  enum Outcome : std::uint8_t { kNotAsked, kDropped, kKept };

  Oid view = InvalidOid;
  int errand = 0;
  const Outcome* outcomes = nullptr;
  std::span<const engine::Column> columns;  // those that it fills
};

// All answers for a batch.
struct Reply {
  std::span<const Answer> answers;
  int64 nanoseconds = 0;
  bool is_useful = false;  // whether it has all that some query asked for
};

class Errands {
 public:
  // An expression or a lookup of the query.
  struct Part {
    int copies = 0;
    bool is_errand = true;  // until it is known not to be
    int64 nanoseconds = 0;
    const Answer* answer = nullptr;
  };

  // Adds its lifetime to the cost of the events in hand, or takes it off.
  class Stopwatch {
   public:
    enum Sign : std::int8_t { kRunning = 1, kPaused = -1 };
    Stopwatch(Errands& errands, Part& part, Sign sign = kRunning);
    Stopwatch(const Stopwatch&) = delete;
    Stopwatch& operator=(const Stopwatch&) = delete;
    ~Stopwatch();

   private:
    void add(int64 nanoseconds);

    Errands& errands_;
    Part& part_;
    int sign_;
  };

  // An answer, by the rows of a batch.
  struct Found {
    engine::Selection kept;
    std::span<const engine::Column> columns;
  };

  // For making the operators.
  Part& add(const void* source);
  engine::ExpressionPtr wrap(const Expr* source, engine::ExpressionPtr compiled);

  // The columns of a batch for these events, of which only the origin may be filled in.
  std::span<engine::Column> begin_run(const plan::Plan& plan, const stream::EventBatch& events,
                                      engine::Row first, engine::Row count, engine::Arena& arena);

  // Nothing, unless each of the rows has been answered.
  std::optional<Found> find(const Part& part, const engine::Batch& batch, engine::Selection rows,
                            engine::Arena& arena);

  // Few queries need this, so it is not done when they are compiled. Call it as the owner.
  void find_all(const Context& context);
  [[nodiscard]] bool are_known() const { return are_known_; }
  [[nodiscard]] const plan::Errands& of(Oid stream) const { return *sources_.at(stream).errands; }

  // In nanoseconds for each event, as this process has lately computed them. It is 0 until that is
  // known, and during a rest. Before find_all(), the parts that are no errands count as well.
  [[nodiscard]] double cost(Oid stream) const;
  void rest_until(int64 time) { rests_until_ = time; }

  // From now on this batch has these answers, or none, and no other of its stream has any.
  void use(const stream::EventBatch& events, Oid view, const Reply* reply);

  // How often this process has found an answer.
  static uint64 answers_found;

 private:
  struct Source {
    const plan::Errands* errands = nullptr;
    const stream::EventBatch* answered = nullptr;
    int64 events = 0;
    int64 nanoseconds = 0;
    std::array<double, 2> costs = {};  // the last two samples

    [[nodiscard]] std::array<double, 2> latest_costs() const;
  };

  std::map<const void*, Part> parts_;
  std::map<Oid, Source> sources_;
  bool are_known_ = false;
  int64 rests_until_ = 0;
  Source* timed_ = nullptr;  // that of the events in hand, if they tell what an event costs
  engine::Row first_ = 0;
  std::size_t origin_ = 0;
};

// A steady clock.
int64 nanoseconds_now();

// Row i has the value i.
const engine::Word* row_numbers();

}  // namespace weir::runtime
