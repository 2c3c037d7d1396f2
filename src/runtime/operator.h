// Running queries: operators, their state, steps, workers and the launcher. Unless a header says
// otherwise, everything in this folder throws.
//
// This file is what operators have in common. An operator pushes each batch on to the next; the
// last, the sink, changes state.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "engine/expression.h"
#include "pg/workspace.h"
#include "plan/layout.h"
#include "runtime/dependencies.h"

namespace weir::runtime {

// weir.state_memory, in kilobytes.
extern int state_memory;
inline std::size_t state_memory_bytes() { return std::size_t{1024} * state_memory; }

// What the operators of one query share. It outlives them.
struct Context {
  Oid view = InvalidOid;
  const char* storage = nullptr;
  const plan::Plan* plan = nullptr;
  const plan::Layout* layout = nullptr;

  pg::OwnedContext memory{"pg_weir query"};  // holds the above, and the server's plans
  pg::Workspace workspace;
  Dependencies dependencies;

  // Whether the step expects errors, and pays for subtransactions that can undo its writes.
  bool careful = false;
};

// A line of weir.explain().
struct Description {
  std::string what;
  std::vector<std::string> fallbacks = {};  // none if it is vectorized
  std::string state = {};                   // what bounds it; empty if there is none
};

class Operator {
 public:
  virtual ~Operator() = default;

  // An operator may fill in the batch's columns. What it takes from the arena may be gone
  // afterwards.
  virtual void push(const engine::Batch& batch, engine::Arena& arena) = 0;

  // Called first in each transaction, with the query's locks held.
  virtual void begin_step() {}

  // Memory that only saves work, and giving it up.
  [[nodiscard]] virtual std::size_t cached_bytes() const { return 0; }
  virtual void release_cache(engine::Arena& /*arena*/) {}

  virtual void describe(std::vector<Description>& lines) const { lines.push_back(description_); }

 protected:
  Operator(Context& context, std::string what) : context_(context), description_{std::move(what)} {}

  // These note in the description whatever falls back to the server.
  engine::ExpressionPtr compile(Expr* expression);
  engine::Expressions compile(const List* expressions);
  engine::ExpressionPtr compile_condition(Expr* condition);
  void note_key(const pg::KeyType& type);

  Context& context_;
  Description description_;
};

class Sink : public Operator {
 public:
  // Gives the groups that exist without any event their rows.
  virtual void seed(engine::Arena& /*arena*/) {}

  // Computes again the groups that an error has left out.
  virtual void retry_groups(engine::Arena& /*arena*/) {}

  // Writes what has changed in memory to the tables.
  virtual void flush(engine::Arena& /*arena*/) {}

  // Forgets all that is in memory, written or not.
  virtual void discard() {}

  // Set by push() before it first changes memory, which no rollback would undo.
  bool touched = false;

  // Set when a row of the view comes, goes or is written again.
  bool changed = false;

 protected:
  using Operator::Operator;
};

// The columns of a batch of this plan, none of them filled in.
std::span<engine::Column> blank_columns(const plan::Plan& plan, engine::Arena& arena);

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

// The operators of some stages, first to last, of which the last pushes to `end`.
std::vector<std::unique_ptr<Operator>> make_stages(const pg::Array<plan::Stage>& stages,
                                                   Operator& end, Context& context);

}  // namespace weir::runtime
