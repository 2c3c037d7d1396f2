// A join of two branches. A change to one side meets the other side as that stands, and is then
// part of its own; so each pair is made once, by the later of its rows, and taken back by the first
// to leave.

#include "engine/hashing.h"
#include "engine/selection.h"
#include "plan/merges.h"
#include "plan/time_stages.h"
#include "runtime/joins/join_probe.h"
#include "runtime/merge.h"
#include "stream/numbers.h"

namespace weir::runtime {
namespace {

using engine::Batch;
using engine::JoinRun;
using engine::Row;
using engine::Selection;
using Kind = plan::Join::Kind;
using Order = JoinStore::Order;

// Rows that expire before they are flushed need never be written.
constexpr std::size_t kRowsBetweenExpiries = std::size_t{1} << 16U;

Description description_of(const plan::Join& join) {
  constexpr std::array kNames{"join",      "left join", "full join",
                              "semi join", "anti join", "mark join"};
  const std::string name = kNames[static_cast<std::size_t>(join.kind)];
  const int keys = join.keys.size();
  const std::string on = keys == 0   ? " without a key"
                         : keys == 1 ? " on 1 key"
                                     : " on " + std::to_string(keys) + " keys";
  if (join.is_one_sided) return {"one-sided " + name + on, {}, "the rows in the window"};
  if (join.due >= 0)
    return {"interval " + name + on, {}, "each row, until the watermark has passed its time bound"};
  if (join.expires()) return {"window " + name + on, {}, "each row, until its window closes"};
  const auto growing = std::ranges::count_if(join.sides, plan::may_grow);
  return {name + on,
          {},
          growing == 0   ? "the present rows of both sides"
          : growing == 1 ? "the present rows of one side, and all rows of the other, without limit"
                         : "all rows of both sides, without limit"};
}

int64 hash_of(std::string_view image) { return static_cast<int64>(engine::hash_bytes(image)); }

class Join final : public Merge {
 public:
  Join(const plan::Join& join, const plan::Stage& stage, Operator& next, Context& context)
      : Merge(context, {}, next),
        join_(join),
        keys_(join, context),
        sides_{{{join, 0, next, context}, {join, 1, next, context}}},
        setting_{join, stage.carried, nullptr, next, context} {
    description_ = description_of(join);
    if (join.residual != nullptr) residual_ = compile(join.residual);
    setting_.residual = residual_.get();
  }

  void meet_side(int side, std::span<Operator* const> operators) override {
    if (side == 1 && join_.is_one_sided) window_.assign(operators.begin(), operators.end() - 1);
  }

  void begin_step() override {
    for (JoinSide& side : sides_) {
      if (side.is_kept()) side.store().begin_step();
    }
  }

  void push_side(int side, const Batch& batch, engine::Arena& arena) override {
    JoinSide& own = sides_[side];
    const JoinKeys::Numbers keys = keys_.of(side, batch, arena);
    if (!own.is_kept()) {
      bring_window_up(arena);
      probe(side, batch, keys, arena.filled(batch.rows, true), arena);
    } else if (own.store().order() == Order::kValue) {
      push_changes(side, batch, keys, arena);
    } else {
      push_arrivals(side, batch, keys, arena);
    }
  }

  void advance(engine::Time time, engine::Arena& arena) override {
    if (!join_.expires()) return;
    for (JoinSide& side : sides_) side.expire(join_.horizon.at(time), arena);
    since_expiry_ = 0;
  }

  [[nodiscard]] bool is_full() const override {
    return join_.expires() && since_expiry_ > kRowsBetweenExpiries;
  }

  engine::Alarm alarm() override {
    if (!join_.expires()) return {};
    const int64 due = std::min(sides_[0].store().next_due(), sides_[1].store().next_due());
    return due == engine::kNever ? engine::Alarm{} : join_.horizon.passing(due);
  }

  void flush(engine::Arena& arena) override {
    for (JoinSide& side : sides_) side.flush(arena);
  }

  void discard() override {
    for (JoinSide& side : sides_) side.discard();
  }

  [[nodiscard]] std::size_t cached_bytes() const override {
    return sides_[0].bytes() + sides_[1].bytes();
  }

  void release_cache(engine::Arena& arena) override {
    sides_[sides_[0].bytes() > sides_[1].bytes() ? 0 : 1].release(arena);
  }

 private:
  const int64* probe(int side, const Batch& batch, const JoinKeys::Numbers& keys,
                     const bool* is_shown, engine::Arena& arena) {
    return JoinProbe(setting_, sides_[side], sides_[1 - side], batch, arena).run(keys, is_shown);
  }

  // Of a side whose rows are never taken back.
  void push_arrivals(int side, const Batch& batch, const JoinKeys::Numbers& keys,
                     engine::Arena& arena) {
    JoinSide& own = sides_[side];
    const std::string_view* images = own.pack(batch, keys.rows, arena);
    const int64* matches = probe(side, batch, keys, arena.filled(batch.rows, false), arena);
    const bool one_match_decides =
        !makes_pairs(join_) && own.stands_alone() && !join_.sides[1]->retracts;
    const int expires = own.planned().expires;
    const int64 arrival = expires >= 0 ? 0 : pg::call(stream::next_id);

    context_.touched = true;
    JoinStore& store = own.store();
    JoinStore::Reader reader = store.reader();
    for (const Row row : keys.rows) {
      if (one_match_decides && matches[row] > 0) continue;
      const auto rank =
          expires >= 0 ? static_cast<int64>(batch.columns[expires].values[row]) : arrival;
      store.insert(store.run_for(static_cast<int64>(keys.by_row[row]), rank, reader), rank,
                   images[row], matches[row] > 0 ? matches[row] : own.no_matches());
      if (own.is_too_large()) own.release(arena);
    }
    reader.end();
    since_expiry_ += keys.rows.size();
  }

  // What changing the store has shown of each row.
  struct Changes {
    const std::string_view* images = nullptr;
    bool* is_news = nullptr;   // to the other side
    bool* is_shown = nullptr;  // its equals have been passed on as having no match
    bool* is_first = nullptr;  // it has made an entry
  };

  // Here the store is changed first, because only it knows whether a row is news.
  void push_changes(int side, Batch batch, JoinKeys::Numbers keys, engine::Arena& arena) {
    JoinSide& own = sides_[side];
    const Changes changes{own.pack(batch, keys.rows, arena), arena.filled(batch.rows, true),
                          arena.filled(batch.rows, false), arena.filled(batch.rows, false)};
    context_.touched = true;
    JoinStore::Reader reader = own.store().reader();
    for (const Row row : keys.rows) {
      const int64 rank = hash_of(changes.images[row]);
      change(own, own.store().run_for(static_cast<int64>(keys.by_row[row]), rank, reader), rank,
             batch.weights == nullptr ? 1 : batch.weights[row], row, changes);
      if (own.is_too_large()) own.release(arena);
    }
    if (!join_.is_one_sided) {
      const auto is_news = [&](Row row) { return changes.is_news[row]; };
      batch.selection = engine::keep_rows(batch.selection, arena, is_news);
      keys.rows = engine::keep_rows(keys.rows, arena, is_news);
      const int64* matches = probe(side, batch, keys, changes.is_shown, arena);
      if (own.stands_alone()) note_matches(own, keys, changes, matches, reader, arena);
    }
    reader.end();
  }

  void change(JoinSide& own, JoinStore::Run& run, int64 rank, engine::Weight weight, Row row,
              const Changes& changes) {
    const std::size_t place = run.rows.find(rank, changes.images[row]);
    if (place == run.rows.end()) {
      // A row that leaves may have failed as it came.
      changes.is_news[row] = changes.is_first[row] = weight > 0;
      if (weight > 0) own.store().insert(run, rank, changes.images[row], JoinRun::kUnknown);
      return;
    }
    const JoinRun::Entry entry = run.rows.at(place);
    const bool is_a_set = !makes_pairs(join_) && !own.stands_alone();
    changes.is_news[row] = !is_a_set || entry.copies + weight == 0;
    changes.is_shown[row] = own.stands_alone() && run.rows.matches(entry) == JoinRun::kShown;
    if (!own.planned().retracts) return;
    run.rows.set_copies(entry, entry.copies + weight);
    own.store().change(run);
  }

  // Gives the new entries that are still there their numbers of matches.
  static void note_matches(JoinSide& own, const JoinKeys::Numbers& keys, const Changes& changes,
                           const int64* matches, JoinStore::Reader& reader, engine::Arena& arena) {
    for (const Row row : keys.rows) {
      if (!changes.is_first[row]) continue;
      const int64 rank = hash_of(changes.images[row]);
      JoinStore::Run& run = own.store().run_for(static_cast<int64>(keys.by_row[row]), rank, reader);
      const std::size_t place = run.rows.find(rank, changes.images[row]);
      if (place != run.rows.end() && run.rows.matches(run.rows.at(place)) == JoinRun::kUnknown) {
        run.rows.set_matches(run.rows.at(place),
                             matches[row] > 0 ? matches[row] : own.no_matches());
        own.store().change(run);
      }
      if (own.is_too_large()) own.release(arena);
    }
  }

  // Has side 1 pass on all that it would by the end of a step, writing as little as it can.
  void bring_window_up(engine::Arena& arena) {
    context_.touched = true;
    for (int i = 0; Operator * each : window_) {
      const plan::Stage& stage = join_.sides[1]->stages[i++];
      each->advance(each->now(), arena);
      if (auto* below = stage.as<plan::Join>() != nullptr ? static_cast<Join*>(each) : nullptr) {
        for (JoinSide& side : below->sides_) side.settle(arena);
      } else if (stage.as<plan::Delay>() == nullptr && stage.as<plan::Expiry>() == nullptr &&
                 stage.as<plan::Counting>() == nullptr) {
        each->flush(arena);
      }
    }
  }

  const plan::Join& join_;
  JoinKeys keys_;
  std::array<JoinSide, 2> sides_;
  engine::ExpressionPtr residual_;
  JoinProbe::Setting setting_;
  std::vector<Operator*> window_;  // of a one-sided join: an operator for each stage of side 1
  std::size_t since_expiry_ = 0;   // rows
};

}  // namespace

OperatorPtr make_operator(const plan::Join& join, const plan::Stage& stage, Operator& next,
                          Context& context) {
  return std::make_unique<Join>(join, stage, next, context);
}

}  // namespace weir::runtime
