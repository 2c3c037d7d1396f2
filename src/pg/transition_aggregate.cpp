// States outlive the transaction, and the executor's never do. So between batches a state is plain
// data in this object's memory context, with no tie to a function's cache, a callback or an
// expanded object. Within a batch it may be "open": it then lies in AggregateCall::work(), as the
// transition function likes it, and is closed again before that memory is released.
#include "pg/transition_aggregate.h"

#include <string>
#include <utility>
#include <vector>

#include "engine/aggregates/typed_aggregate.h"
#include "pg/aggregate_call.h"
#include "pg/value_type.h"

extern "C" {
#include "catalog/pg_type.h"
#include "utils/expandeddatum.h"
#include "utils/fmgroids.h"
}

namespace weir::pg {
namespace {

// What a closed state is.
enum class Form : std::uint8_t {
  kValue,       // a flat value of the state's type
  kInternal,    // the structure of a built-in aggregate, which is known to have no such ties
  kSerialized,  // any other internal state, as the bytea from its serial function
};

// The first byte of a stored state.
enum class Tag : std::uint8_t { kInitial = 0, kNull = 1, kValue = 2, kSerialized = 3 };

class TransitionAggregate final : public engine::Aggregate {
 public:
  TransitionAggregate(const Aggref* aggref, Workspace& workspace, std::pmr::memory_resource* memory)
      : calls_(aggref, definition_.get(), workspace), states_(memory), is_open_(memory) {
    const Oid state_type = calls_.aggref()->aggtranstype;
    if (state_type == INTERNALOID) {
      form_ = is_built_in(aggref) ? Form::kInternal : Form::kSerialized;
    }
    call([&] {
      stored_type_ = value_type(form_ == Form::kValue ? state_type : BYTEAOID);
      result_type_ = value_type(aggref->aggtype);
    });
  }

  void grow(std::size_t groups) override {
    if (groups <= states_.size()) return;
    is_open_.resize(groups);
    states_.resize(groups);
  }

  void update(const engine::AggregateInput& input, engine::Arena& arena) override {
    change(input, nullptr, arena, [&](AggregateCall& call, engine::Row row) {
      call.set_inputs(input.arguments, row);
      call.advance(states_[input.groups[row]], open_memory(call), context_.get());
    });
  }

  void merge(const engine::AggregateInput& input, engine::Arena& arena) override {
    const engine::Column& saved = input.arguments.front();
    change(input, saved.nulls, arena, [&](AggregateCall& call, engine::Row row) {
      // See revive_for_work() for how long an unknown internal state must last.
      MemoryContext previous =
          MemoryContextSwitchTo(form_ == Form::kSerialized ? call.work() : CurrentMemoryContext);
      engine::ByteReader in(engine::payload(saved.values[row]));
      const TransitionState later = read(in);
      if (in.remaining() != 0) throw engine::CorruptData("an aggregate's state is too long");
      if (later.started) {
        call.merge(states_[input.groups[row]], {later.value, later.is_null}, open_memory(call),
                   context_.get());
      }
      MemoryContextSwitchTo(previous);
    });
  }

  void reset(engine::GroupId group) override {
    const TransitionState state = std::exchange(states_[group], {});
    if (state.is_null || stored_type_.by_value) return;
    if (form_ != Form::kInternal) {
      call([&] { pfree(DatumGetPointer(state.value)); });
    } else if (++abandoned_ > std::max(states_.size(), kFewAbandoned)) {
      compact();
    }
  }

  engine::Column finish(std::span<const engine::GroupId> groups, engine::Arena& arena) override {
    engine::Column results;
    calls_.run([&](AggregateCall& call) {
      results = engine::make_results(groups, arena, [&](engine::GroupId group) {
        const NullableDatum value =
            call.finish(disposable(call, states_[group]), {}, 0, call.work());
        std::optional<engine::Word> result;
        if (!value.isnull) result = import_value(result_type_, value.value, arena);
        call.release();
        calls_.next_turn();
        return result;
      });
    });
    return results;
  }

  void save(engine::GroupId group, engine::ByteWriter& out) override {
    const TransitionState& state = states_[group];
    if (state.is_null) {
      out.fixed(state.started ? Tag::kNull : Tag::kInitial);
      return;
    }
    out.fixed(value_tag());
    calls_.run([&](AggregateCall& call) {
      const bool live = form_ == Form::kInternal;
      save_value(stored_type_, live ? call.serialize(state.value).value : state.value, out);
    });
  }

  void load(engine::GroupId group, engine::ByteReader& in) override {
    TransitionState& state = states_[group];
    calls_.run([&](AggregateCall& call) {
      const TransitionState stored = read(in);
      if (stored.is_null) {
        state = stored;
      } else if (form_ == Form::kValue) {
        assign(state, {call.copy(stored.value, context_.get()), false});
      } else if (form_ == Form::kInternal) {
        assign(state, call.revive(stored.value, context_.get()));
      } else {
        assign(state, {keep_bytes(stored.value), false});
      }
    });
  }

  [[nodiscard]] std::size_t other_bytes() const override { return context_.bytes(); }

 private:
  static constexpr std::size_t kFewAbandoned = 256;

  // Calls step(call, row) for each unit of each row's weight, with the row's group open.
  template <typename Step>
  void change(const engine::AggregateInput& input, const std::uint8_t* nulls, engine::Arena& arena,
              Step step) {
    auto* opened = arena.allocate<engine::GroupId>(input.rows.size());
    calls_.run([&](AggregateCall& call) {
      std::size_t open_count = 0;
      engine::for_each_input<false>(input, nulls, [&](engine::Row row, engine::Weight weight) {
        const engine::GroupId group = input.groups[row];
        if (!is_open_[group]) {
          open(call, group);
          opened[open_count++] = group;
        }
        for (; weight > 0; --weight) {
          step(call, row);
          calls_.next_turn();
        }
      });
      for (const engine::GroupId group : std::span(opened, open_count)) close(call, group);
      call.release();
    });
  }

  // The parts of an internal state are unknown, so it is freed by moving all the others.
  void compact() {
    std::string bytes;
    engine::ByteWriter out(bytes);
    for (engine::GroupId group = 0; group < states_.size(); ++group) save(group, out);
    context_.reset();
    abandoned_ = 0;
    engine::ByteReader in(bytes);
    for (engine::GroupId group = 0; group < states_.size(); ++group) load(group, in);
  }

  [[nodiscard]] MemoryContext open_memory(const AggregateCall& call) const {
    return form_ == Form::kInternal ? context_.get() : call.work();
  }

  [[nodiscard]] Tag value_tag() const {
    return form_ == Form::kValue ? Tag::kValue : Tag::kSerialized;
  }

  static void assign(TransitionState& state, NullableDatum value) {
    state = {value.value, value.isnull, true};
  }

  // All that follows raises.

  // What save() wrote, as a value of the stored type. It throws too.
  TransitionState read(engine::ByteReader& in) const {
    const auto tag = in.fixed<Tag>();
    if (tag == Tag::kInitial || tag == Tag::kNull) return {.started = tag == Tag::kNull};
    if (tag != value_tag()) throw engine::CorruptData("an aggregate's state is of the wrong kind");
    return {load_value(stored_type_, in), false, true};
  }

  [[nodiscard]] Datum keep_bytes(Datum bytes) const {
    MemoryContext previous = MemoryContextSwitchTo(context_.get());
    const Datum kept = PointerGetDatum(PG_DETOAST_DATUM_COPY(bytes));
    MemoryContextSwitchTo(previous);
    return kept;
  }

  // A combine function may adopt the deserialized state, and that may point into the bytes, so all
  // three are given the same lifetime.
  static NullableDatum revive_for_work(AggregateCall& call, Datum bytes) {
    MemoryContext previous = MemoryContextSwitchTo(call.work());
    const NullableDatum state =
        call.revive(PointerGetDatum(PG_DETOAST_DATUM_COPY(bytes)), call.work());
    MemoryContextSwitchTo(previous);
    return state;
  }

  void open(AggregateCall& call, engine::GroupId group) {
    is_open_[group] = true;
    TransitionState& state = states_[group];
    if (form_ != Form::kSerialized || state.is_null) return;
    const Datum bytes = state.value;
    assign(state, revive_for_work(call, bytes));
    pfree(DatumGetPointer(bytes));
  }

  void close(AggregateCall& call, engine::GroupId group) {
    is_open_[group] = false;
    TransitionState& state = states_[group];
    if (form_ == Form::kSerialized && !state.is_null) {
      const NullableDatum bytes = call.serialize(state.value);
      assign(state, bytes.isnull ? bytes : NullableDatum{keep_bytes(bytes.value), false});
      calls_.next_turn();
    } else if (form_ == Form::kValue &&
               DatumIsReadWriteExpandedObject(state.value, state.is_null, stored_type_.length)) {
      state.value = call.copy(state.value, context_.get());
    }
  }

  // A closed state as one that the final function may spoil. No built-in one does that.
  TransitionState disposable(AggregateCall& call, TransitionState state) const {
    if (state.is_null) return state;
    if (form_ == Form::kValue) state.value = call.copy(state.value, call.work());
    if (form_ == Form::kSerialized) assign(state, revive_for_work(call, state.value));
    return state;
  }

  OwnedContext definition_{"pg_weir aggregate"};
  OwnedContext context_{"pg_weir aggregate states"};
  AggregateCallCache calls_;
  Form form_ = Form::kValue;
  ValueType stored_type_;
  ValueType result_type_;
  std::pmr::vector<TransitionState> states_;
  std::pmr::vector<bool> is_open_;
  std::size_t abandoned_ = 0;  // internal states that were reset, and still lie in context_
};

}  // namespace

bool has_storable_state(const Aggref* aggref) {
  const AggregateDefinition definition = define_aggregate(aggref);
  if (definition.state_type != INTERNALOID) return is_storable(value_type(definition.state_type));
  // An aggregate that takes any type must name that type in its serial form, and does so by OID.
  // string_agg has no serial form before version 16, and an upgrade must not change its method.
  return definition.serialize != InvalidOid && definition.combine != InvalidOid &&
         !is_polymorphic(aggref) && definition.transition != F_ARRAY_AGG_TRANSFN &&
         definition.transition != F_ARRAY_AGG_ARRAY_TRANSFN &&
         definition.transition != F_STRING_AGG_TRANSFN &&
         definition.transition != F_BYTEA_STRING_AGG_TRANSFN;
}

std::optional<std::string_view> value_in_state(std::string_view saved) {
  if (saved.empty() || static_cast<Tag>(saved.front()) != Tag::kValue) return std::nullopt;
  return saved.substr(sizeof(Tag));
}

std::unique_ptr<engine::Aggregate> make_transition_aggregate(const Aggref* aggref,
                                                             Workspace& workspace,
                                                             std::pmr::memory_resource* memory) {
  return std::make_unique<TransitionAggregate>(aggref, workspace, memory);
}

}  // namespace weir::pg
