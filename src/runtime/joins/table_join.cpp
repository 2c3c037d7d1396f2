// Joins each event with the tables as they are when it is processed: an inner or left join. Its
// output keeps the order of the events, and comes a batch at a time however many matches one has.

#include <algorithm>
#include <utility>

#include "engine/column_ops.h"
#include "engine/selection.h"
#include "runtime/joins/lookup_operator.h"
#include "runtime/operators.h"

namespace weir::runtime {
namespace {

using engine::Row;
using Index = TableCache::Index;
constexpr Index kNoRow = TableCache::kNoRow;

// The pairs of an event and a match that will be the rows of the next output batch.
template <typename Emit>
class Pairs {
 public:
  Pairs(engine::Arena& arena, Emit emit)
      : arena_(arena),
        emit_(emit),
        sources_(arena.allocate<Row>(engine::kBatchRows)),
        matches_(arena.allocate<Index>(engine::kBatchRows)) {}

  void add(Row source, Index match) {
    sources_[count_] = source;
    matches_[count_] = match;
    if (++count_ == engine::kBatchRows) flush();
  }

  void flush() {
    if (count_ == 0) return;
    pg::check_for_interrupts();
    const engine::Arena::Mark mark = arena_.mark();
    emit_(std::span<const Row>(sources_, std::exchange(count_, 0)), matches_);
    arena_.rewind(mark);
  }

 private:
  engine::Arena& arena_;
  Emit emit_;
  Row* sources_;
  Index* matches_;
  Row count_ = 0;
};

class TableJoin final : public LookupOperator {
 public:
  TableJoin(const plan::Lookup& lookup, Operator& next, Context& context)
      : LookupOperator(lookup.outer ? "left join" : "join", lookup,
                       pg::call_in(context.memory.get(),
                                   [&] { return plan::probe_query(*context.plan, lookup); }),
                       next, context),
        residual_(lookup.residual == nullptr ? nullptr : compile(lookup.residual)) {}

  void push(const engine::Batch& batch, engine::Arena& arena) override {
    const Index* matches = find_in_cache(batch, arena);
    if (matches == nullptr) {
      const engine::Arena::Mark mark = arena.mark();
      return probe_.each_part(batch.selection, [&](engine::Selection part) {
        probe({batch.rows, batch.columns, part, batch.weights}, arena);
        arena.rewind(mark);
      });
    }
    if (cache_->is_unique() && !(lookup_.outer && residual_)) {
      join_in_place(batch, matches, arena);
    } else {
      join_chains(batch, matches, arena);
    }
  }

 private:
  void add_outputs(const engine::Batch& batch, const Index* matches, engine::Arena& arena) const {
    for (int i = 0; i < lookup_.outputs.size(); ++i) {
      batch.columns[lookup_.outputs[i].column] =
          cache_->rows().fetch(i, matches, batch.selection, batch.rows, arena);
    }
  }

  static engine::Selection matched(engine::Selection rows, const Index* matches,
                                   engine::Arena& arena) {
    return engine::keep_rows(rows, arena, [&](Row row) { return matches[row] != kNoRow; });
  }

  // With at most one match each, the events stay where they are.
  void join_in_place(engine::Batch batch, const Index* matches, engine::Arena& arena) {
    if (!lookup_.outer) batch.selection = matched(batch.selection, matches, arena);
    add_outputs(batch, matches, arena);
    if (residual_) batch.selection = residual_->select(batch, batch.selection, arena);
    if (!batch.selection.empty()) next_.push(batch, arena);
  }

  // In an outer join each event's matches are followed by a null row, kept if none of them is.
  void join_chains(const engine::Batch& events, const Index* firsts, engine::Arena& arena) {
    auto* has_match = arena.filled(events.rows, false);
    Pairs pairs(arena, [&](std::span<const Row> sources, const Index* matches) {
      engine::Batch batch = engine::repeat_rows(events, sources, arena);
      add_outputs(batch, matches, arena);
      engine::Selection passed = matched(batch.selection, matches, arena);
      if (residual_) passed = residual_->select(batch, passed, arena);
      for (const Row row : passed) has_match[sources[row]] = true;
      const engine::Selection unmatched = engine::keep_rows(batch.selection, arena, [&](Row row) {
        return matches[row] == kNoRow && !has_match[sources[row]];
      });
      auto* kept = arena.allocate<Row>(batch.rows);
      batch.selection = {kept, std::ranges::merge(passed, unmatched, kept).out};
      if (!batch.selection.empty()) next_.push(batch, arena);
    });
    for (const Row event : events.selection) {
      for (Index match = firsts[event]; match != kNoRow; match = cache_->next(match)) {
        pairs.add(event, match);
      }
      if (lookup_.outer) pairs.add(event, kNoRow);
    }
    pairs.flush();
  }

  // The server returns the matches in the order of their events, and the gaps are the unmatched.
  void probe(const engine::Batch& events, engine::Arena& arena) {
    engine::Batch found;
    Pairs pairs(arena, [&](std::span<const Row> sources, const Index* matches) {
      const engine::Batch batch = engine::repeat_rows(events, sources, arena);
      for (int i = 0; i < lookup_.outputs.size(); ++i) {
        auto* values = arena.filled<engine::Word>(batch.rows, 0);
        auto* nulls = arena.filled<std::uint8_t>(batch.rows, 1);
        for (const Row row : matched(batch.selection, matches, arena)) {
          values[row] = found.columns[i + 1].values[matches[row]];
          nulls[row] = found.columns[i + 1].nulls[matches[row]];
        }
        batch.columns[lookup_.outputs[i].column] = {values, nulls};
      }
      next_.push(batch, arena);
    });
    engine::Selection waiting = lookup_.outer ? events.selection : engine::Selection{};
    const auto pass_events_up_to = [&](Row event) {
      for (; !waiting.empty() && waiting[0] <= event; waiting = waiting.subspan(1)) {
        if (waiting[0] != event) pairs.add(waiting[0], kNoRow);
      }
    };

    Cursor cursor = probe_.open(events, events.selection);
    const engine::Arena::Mark mark = arena.mark();
    while ((found = cursor.fetch(arena)).rows > 0) {
      for (const Row match : found.selection) {
        const auto event = static_cast<Row>(found.columns[0].values[match]);
        pass_events_up_to(event);
        pairs.add(event, match);
      }
      pairs.flush();
      arena.rewind(mark);
    }
    pass_events_up_to(events.rows);
    pairs.flush();
  }

  engine::ExpressionPtr residual_;
};

}  // namespace

std::unique_ptr<Operator> make_operator(const plan::Lookup& lookup, const plan::Stage& /*stage*/,
                                        Operator& next, Context& context) {
  return std::make_unique<TableJoin>(lookup, next, context);
}

}  // namespace weir::runtime
