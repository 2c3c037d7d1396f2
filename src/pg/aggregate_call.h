// Calls an aggregate's support functions as the executor does, under an AggState that has what
// AggCheckCallContext() and its kin look for.
//
// An AggregateCall lives in the workspace's executor memory and has no destructor, so after an
// abort there is nothing to undo. Its methods raise, and leave garbage in the current context.
#pragma once

#include <cstdint>
#include <span>

#include "engine/batch.h"
#include "pg/aggregate_definition.h"
#include "pg/workspace.h"

extern "C" {
#include "nodes/execnodes.h"
}

namespace weir::pg {

struct TransitionState {
  Datum value = 0;
  bool is_null = true;
  bool started = false;  // if not, it stands for the initial value
};

class AggregateCall {
 public:
  // Allocates in the current memory context. `aggref` outlives it.
  AggregateCall(const Aggref* aggref, MemoryContext scratch);

  // Memory for states that last until release().
  [[nodiscard]] MemoryContext work() const { return work_; }

  // Runs the callbacks that the functions have registered, and empties work().
  void release();

  // The transition function's arguments after the state, to be filled before advance().
  [[nodiscard]] std::span<NullableDatum> inputs() const {
    return {transition_->args + 1, static_cast<std::size_t>(transition_->nargs - 1)};
  }
  void set_inputs(std::span<const engine::Column> arguments, engine::Row row) const;

  // Applies inputs() to a state. The function is given `memory` as its aggregate context, which
  // is where an internal state or an expanded object then lies. Any other state is kept in `home`.
  void advance(TransitionState& state, MemoryContext memory, MemoryContext home);

  // As advance(), for the state of later rows. If that is internal, it is given as a bytea.
  void merge(TransitionState& state, NullableDatum later, MemoryContext memory, MemoryContext home);

  // Whether the initial value, if there is one, stays the same when it is merged with itself.
  bool starts_neutral();

  // The aggregate's value. The final function may change the state, and the value may point into
  // it.
  NullableDatum finish(TransitionState state, std::span<const engine::Column> direct,
                       engine::Row row, MemoryContext memory);

  // A value of the state type, flat and detoasted, in `memory`.
  Datum copy(Datum value, MemoryContext memory) const;

  // Between an internal state and a bytea. The revived state is in `memory`, and fit for any use.
  NullableDatum serialize(Datum state);
  NullableDatum revive(Datum bytes, MemoryContext memory);

 private:
  void prepare_executor_state(const Aggref* aggref, MemoryContext scratch);
  void prepare_functions(const Aggref* aggref, const AggregateDefinition& definition);
  FunctionCallInfo prepare(Oid function, Expr* expression, int arguments, Oid collation) const;
  NullableDatum invoke(FunctionCallInfo function, MemoryContext memory);
  void apply(FunctionCallInfo function, TransitionState& state, MemoryContext memory,
             MemoryContext home);
  void replace(TransitionState& state, NullableDatum next) const;

  AggState* node_ = nullptr;
  MemoryContext work_ = nullptr;
  int16 state_length_ = 0;
  bool state_by_value_ = false;
  NullableDatum initial_{0, true};
  FunctionCallInfo transition_ = nullptr;
  FunctionCallInfo final_ = nullptr;
  FunctionCallInfo combine_ = nullptr;
  FunctionCallInfo serialize_ = nullptr;
  FunctionCallInfo deserialize_ = nullptr;
};

// Holds an aggregate across transactions, and makes its AggregateCall once in each generation of
// the workspace.
class AggregateCallCache {
 public:
  // Copies `aggref` to `memory`, which outlives this. Throws.
  AggregateCallCache(const Aggref* aggref, MemoryContext memory, Workspace& workspace);

  [[nodiscard]] const Aggref* aggref() const { return aggref_; }

  // Runs body(AggregateCall&) under pg::call(), in the scratch memory, and then empties that.
  template <typename Body>
  void run(Body body) {
    call_in(workspace_.scratch(), [&] {
      body(get());
      MemoryContextReset(workspace_.scratch());
    });
  }

  // For the loops in such a body: drops the garbage of one turn, and checks for interrupts.
  void next_turn() const {
    MemoryContextReset(workspace_.scratch());
    CHECK_FOR_INTERRUPTS();
  }

 private:
  AggregateCall& get();

  const Aggref* aggref_;
  Workspace& workspace_;
  AggregateCall* call_ = nullptr;
  std::uint64_t generation_ = 0;
};

}  // namespace weir::pg
