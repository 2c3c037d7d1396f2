// Running queries: operators, their state, steps, workers and the launcher. Unless a header says
// otherwise, everything in this folder throws.
//
// This file is what operators have in common. Each pushes its rows on to the next, and the last
// writes the result.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "engine/expression.h"
#include "pg/workspace.h"
#include "plan/layout.h"
#include "runtime/clocks.h"
#include "runtime/dependencies.h"
#include "runtime/groups/compiled_call.h"
#include "runtime/workers/errands.h"

namespace weir::runtime {

// weir.state_memory, in kilobytes.
extern int state_memory;
inline std::size_t state_memory_bytes() { return std::size_t{1024} * state_memory; }

// What the operators of one query share. It outlives them.
struct Context {
  Oid view = InvalidOid;
  const char* storage = nullptr;
  std::string identity;  // its owner and its settings
  const plan::Plan* plan = nullptr;
  const plan::Layout* layout = nullptr;

  pg::OwnedContext memory{"pg_weir query"};  // holds the above, and the server's plans
  pg::Workspace workspace;
  Dependencies dependencies;
  Errands errands;

  // Whether the step expects errors, and pays for subtransactions that can undo its writes.
  bool careful = false;

  // With on_error = 'pause', a held row that fails is no dead letter. Its error is noted here, and
  // thrown.
  bool pause_on_error = false;
  std::optional<pg::Error> held_error;

  // Set by push() before it first changes memory, which no rollback would undo.
  bool touched = false;

  // Set when a row of the view comes, goes or is written again.
  bool changed = false;

  // As they will be once the batch in hand has counted. No operator has been told a later time.
  Clocks clocks;

  // By plan::kEventRow: why the event is late, or null. Empty if none of the batch is.
  std::vector<const char*> late;

  void note_late(engine::Word event, const char* message) {
    late.resize(engine::kBatchRows);
    late[event] = message;
  }
};

// A line of weir.explain().
struct Description {
  std::string what;
  std::vector<std::string> fallbacks = {};  // none if it is vectorized
  std::string state = {};                   // what bounds it; empty if there is none
  std::size_t shared_with = 0;              // other queries
};

class Operator {
 public:
  virtual ~Operator() = default;

  // An operator may fill in the batch's columns. What it takes from the arena may be gone
  // afterwards.
  virtual void push(const engine::Batch& batch, engine::Arena& arena) = 0;

  // Called first in each transaction, with the query's locks held.
  virtual void begin_step() {}

  // Gives the groups that exist without any event their rows.
  virtual void seed(engine::Arena& /*arena*/) {}

  // Computes again the groups that an error has left out.
  virtual void retry_groups(engine::Arena& /*arena*/) {}

  // Passes on all that is due by this time; the next operator is told after that. It comes at the
  // end of each step, and earlier if an operator is_full(). No result may depend on when.
  virtual void advance(engine::Time /*time*/, engine::Arena& /*arena*/) {}
  [[nodiscard]] virtual bool is_full() const { return false; }

  // Writes what is only in memory to the tables, or passes it on. The next is flushed after that.
  virtual void flush(engine::Arena& /*arena*/) {}

  // Forgets all of its state that is in memory, written or not.
  virtual void discard() {}

  // After flush(): when advance() next has something to do. It may be too early.
  virtual engine::Alarm alarm() { return {}; }

  // Memory that can be given up, and doing so.
  [[nodiscard]] virtual std::size_t cached_bytes() const { return 0; }
  virtual void release_cache(engine::Arena& arena) {
    flush(arena);
    discard();
  }

  [[nodiscard]] virtual Operator* next() const { return nullptr; }

  void follow(plan::Timeline timeline) { timeline_ = timeline; }
  [[nodiscard]] plan::Timeline timeline() const { return timeline_; }
  [[nodiscard]] engine::Time now() const { return context_.clocks.at(timeline_); }

  virtual void describe(std::vector<Description>& lines) const { lines.push_back(description_); }

 protected:
  Operator(Context& context, std::string what) : context_(context), description_{std::move(what)} {}

  // These note in the description whatever falls back to the server.
  engine::ExpressionPtr compile(Expr* expression);
  engine::Expressions compile(const List* expressions);
  engine::ExpressionPtr compile_condition(Expr* condition);
  CompiledCall compile(const plan::AggregateCall& call);
  void note_key(const pg::KeyType& type);

  Context& context_;
  Description description_;

 private:
  plan::Timeline timeline_;
};

// An operator that is not the last.
class Relay : public Operator {
 public:
  [[nodiscard]] Operator* next() const final { return &next_; }

 protected:
  Relay(Context& context, std::string what, Operator& next)
      : Operator(context, std::move(what)), next_(next) {}

  // Within push(), rows go straight to this, so that an error is traced to the event. Rows that
  // have been held go through pass_on() in feed.h.
  Operator& next_;
};

// The columns of a batch of this plan, none of them filled in.
std::span<engine::Column> blank_columns(const plan::Plan& plan, engine::Arena& arena);

// These columns of a batch, side by side.
std::span<engine::Column> some_columns(const engine::Batch& batch, std::span<const int> columns,
                                       engine::Arena& arena);
std::vector<pg::ValueType> types_of(std::span<const int> columns, const plan::Plan& plan);

// These columns, and then the others that a stage carries.
std::vector<int> with_carried(std::vector<int> columns, const plan::Stage& stage);

std::span<engine::Column> evaluate_all(const engine::Expressions& expressions,
                                       const engine::Batch& batch, engine::Selection rows,
                                       engine::Arena& arena);

// Calls `visit` on each piece of at most `size` numbers, and takes back what it took from the
// arena.
template <typename Visit>
void each_chunk(std::span<const std::uint32_t> numbers, std::size_t size, engine::Arena& arena,
                Visit visit) {
  const engine::Arena::Mark mark = arena.mark();
  for (std::size_t done = 0; done < numbers.size(); done += size) {
    pg::check_for_interrupts();
    visit(numbers.subspan(done, std::min(size, numbers.size() - done)));
    arena.rewind(mark);
  }
}

}  // namespace weir::runtime
