// MATCH_RECOGNIZE in a continuous query. A partition's row has its partial matches and its latest
// rows, and as its deadline the next time at which it has something to do.
//
// A deadline is met when the partition's next row comes, or else at the end of a step. Either way
// the partition goes through its deadlines in order, so what it finds does not depend on when.

#include <deque>
#include <utility>

#include "engine/value_bytes.h"
#include "pg/value_order.h"
#include "plan/pattern.h"
#include "runtime/feed.h"
#include "runtime/groups/node_table.h"
#include "runtime/operators.h"
#include "runtime/patterns/pattern_search.h"
#include "runtime/row_image.h"
#include "runtime/tables/keyed_table.h"
#include "runtime/tables/stored_keys.h"

namespace weir::runtime {
namespace {

using engine::GroupId;
using engine::Position;
using engine::Row;

// A partition's state is this byte; its rows (engine/patterns/held_rows.cpp); the number of rows
// that are not ready, and their time; its partial matches (engine/patterns/partial_matches.cpp);
// and the rejected rows, as a count and their positions.
constexpr std::uint8_t kStateVersion = 1;

constexpr engine::Horizon kPassed{engine::Horizon::Of::kWatermark};

// The rows that are to be passed on, until there is a batch of them.
class Output {
 public:
  explicit Output(std::vector<pg::ValueType> types) : types_(std::move(types)) {}

  void add(std::span<const NullableDatum> values, int64 decided) {
    if (rows_ == 0) {
      values_ = arena_.allocate<engine::Word>((types_.size() + 1) * kMostRows);
      nulls_ = arena_.allocate<std::uint8_t>(types_.size() * kMostRows);
    }
    for (std::size_t i = 0; i < types_.size(); ++i) {
      engine::Word value = values[i].isnull ? 0 : values[i].value;
      const engine::Layout layout = types_[i].layout();
      if (!values[i].isnull && layout.kind != engine::Layout::Kind::kWord) {
        const std::string_view bytes = engine::value_bytes(layout, value);
        bytes_ += bytes.size();
        value = engine::value_from_bytes(layout, bytes, arena_);
      }
      values_[i * kMostRows + rows_] = value;
      nulls_[i * kMostRows + rows_] = values[i].isnull ? 1 : 0;
    }
    values_[types_.size() * kMostRows + rows_++] = decided;
  }

  [[nodiscard]] bool empty() const { return rows_ == 0; }
  [[nodiscard]] bool is_full() const { return rows_ == kMostRows || bytes_ > kMostBytes; }

  // It is good until clear().
  engine::Batch batch(const plan::Pattern& pattern, const plan::Plan& plan) {
    const engine::Batch batch{rows_, blank_columns(plan, arena_), engine::all_rows(rows_)};
    for (std::size_t i = 0; i < types_.size(); ++i)
      batch.columns[pattern.results.span()[i]] = {values_ + i * kMostRows, nulls_ + i * kMostRows};
    if (pattern.decided >= 0)
      batch.columns[pattern.decided] = {values_ + types_.size() * kMostRows};
    return batch;
  }

  void clear() {
    rows_ = bytes_ = 0;
    arena_.reset();
  }

 private:
  static constexpr std::size_t kMostRows = engine::kBatchRows / 4;
  static constexpr std::size_t kMostBytes = std::size_t{1} << 20U;

  std::vector<pg::ValueType> types_;
  engine::Arena arena_;
  engine::Word* values_ = nullptr;
  std::uint8_t* nulls_ = nullptr;
  Row rows_ = 0;
  std::size_t bytes_ = 0;
};

std::string state_of(const plan::Pattern& pattern, const PatternProgram& program) {
  std::string state = pattern.call.within ? "the partial matches within the time bound"
                                          : "up to weir.max_partial_matches partial matches";
  state += " of each partition, and their rows";
  if (program.counts || program.rows_before > 0) state += "; a little for each partition ever seen";
  return state;
}

class Pattern final : public Relay, private PatternSink {
 public:
  Pattern(const plan::Pattern& pattern, Operator& next, Context& context)
      : Relay(context, "match recognize", next),
        plan_(pattern),
        layout_(context.layout->partitions[pattern.partitioning]),
        images_(types_of(pattern.inputs.span(), *context.plan)),
        pages_(context.storage, pattern.table),
        output_(types_of(pattern.results.span(), *context.plan)) {
    const pg::InContext inside(context.memory.get());
    search_.emplace(pattern.call, types_of(pattern.inputs.span(), *context.plan), &pages_,
                    static_cast<PatternSink&>(*this), context.workspace, description_.fallbacks);
    for (const plan::Pattern::PeerKey& key : pattern.peer_order) {
      peer_orders_.push_back(pg::call([&] {
        return pg::ValueOrder(context.plan->columns[pattern.inputs[key.input]], key.clause->sortop,
                              key.clause->nulls_first, garbage_.get());
      }));
    }
    description_.state = state_of(pattern, search_->program());
    for (const pg::KeyType& type : layout_.key_types) note_key(type);
  }

  void push(const engine::Batch& batch, engine::Arena& arena) override {
    context_.touched = true;
    arena_ = &arena;
    const GroupId* numbers =
        locate(some_columns(batch, plan_.partition.span(), arena), batch.selection, arena);
    const std::string_view* images =
        images_.write(some_columns(batch, plan_.inputs.span(), arena), batch.selection, arena);
    const engine::Selection rows = batch.selection;
    auto* partitions = arena.allocate<Partition*>(rows.size());
    for (std::size_t i = 0; i < rows.size(); ++i)
      partitions[i] = &cache_->partitions[numbers[rows[i]]];
    for (std::size_t i = 0; i < rows.size(); ++i) {
      prefetch(std::span(partitions, rows.size()).subspan(i));
      const Row row = rows[i];
      take(*partitions[i], images[row],
           plan_.time < 0 ? 0 : static_cast<int64>(batch.columns[plan_.time].values[row]));
      count_bytes(*partitions[i]);
    }
    emit();
    if (cached_bytes() > state_memory_bytes()) release_cache(arena);
  }

  void advance(engine::Time time, engine::Arena& arena) override {
    if (layout_.deadline_columns.empty()) return;
    arena_ = &arena;
    const int64 horizon = kPassed.at(time);
    write(horizon, arena);
    each_due_key(layout_, table_in(cache_), 0, horizon, context_, arena,
                 [&](std::span<const engine::Column> keys, engine::Selection rows) {
                   locate(keys, rows, arena);
                   write(horizon, arena);
                   if (cached_bytes() > state_memory_bytes()) discard();
                 });
  }

  engine::Alarm alarm() override {
    if (layout_.deadline_columns.empty()) return {};
    return kPassed.passing(earliest_deadline(layout_, table_in(cache_), 0, context_));
  }

  void flush(engine::Arena& arena) override {
    write(engine::kDawn, arena);
    if (cache_ && cache_->table.is_mostly(cache_->idle)) discard();
  }

  void discard() override {
    cache_.reset();
    output_.clear();
  }

  [[nodiscard]] std::size_t cached_bytes() const override {
    return cache_ ? cache_->memory.bytes() + cache_->bytes : 0;
  }

 private:
  struct Partition : PatternPartition {
    int64 peer_time = engine::kNever;  // of the rows that are not ready
    std::size_t counted_bytes = 0;
    bool was_idle = false;  // when it was last written
  };

  struct Cache : KeyedCache {
    using KeyedCache::KeyedCache;

    std::deque<Partition> partitions;
    std::size_t bytes = 0;  // of those
    std::size_t idle = 0;
  };

  // Each row goes to another partition, and would else wait for memory three times over. Unless
  // it is inlined, GCC takes it for a function without effect.
  [[gnu::always_inline]] static void prefetch(std::span<Partition* const> coming) {
    constexpr std::size_t kLineBytes = 64;
    if (coming.size() <= 6) return;
    for (std::size_t byte = 0; byte < sizeof(Partition) + kLineBytes; byte += kLineBytes)
      __builtin_prefetch(reinterpret_cast<const char*>(coming[6]) + byte);
    coming[4]->rows.prefetch();
    const std::vector<engine::Attempt>& attempts = coming[4]->matches.attempts;
    for (std::size_t i = 0; i < std::min<std::size_t>(attempts.capacity(), 3); ++i)
      __builtin_prefetch(attempts.data() + i);
    const std::span soon = coming[2]->matches.attempts;
    for (const engine::Attempt& each : soon.first(std::min<std::size_t>(soon.size(), 2)))
      __builtin_prefetch(each.partial.data());
  }

  void count_bytes(Partition& partition) {
    cache_->bytes -= std::exchange(partition.counted_bytes, partition.bytes());
    cache_->bytes += partition.counted_bytes;
  }

  // Notes that they have to be written.
  const GroupId* locate(std::span<const engine::Column> keys, engine::Selection rows,
                        engine::Arena& arena) {
    if (!cache_) cache_ = std::make_unique<Cache>(layout_, context_);
    Cache& cache = *cache_;
    auto* numbers = arena.allocate<GroupId>(rows.back() + 1);
    const KeyedTable::Located located = cache.table.locate(keys, rows, numbers, arena);
    cache.partitions.resize(cache.table.size());
    for (const KeyedTable::Loaded& row : located.loaded)
      load(cache.partitions[row.group], row.state);
    cache.changed.add(numbers, rows, cache.table.size());
    return numbers;
  }

  static int64 deadline_of(const Partition& partition) {
    return std::min(partition.peer_time,
                    engine::Matcher::deadline(partition.matches, partition.ready));
  }

  void meet_deadlines(Partition& partition, int64 horizon) {
    while ((decided_ = deadline_of(partition)) < horizon) {
      if (decided_ == partition.peer_time) {
        partition.ready = partition.rows.end();
        partition.peer_time = engine::kNever;
      }
      search_->run(partition, {.horizon = decided_ + 1});
    }
  }

  void take(Partition& partition, std::string_view image, int64 time) {
    if (!layout_.deadline_columns.empty()) meet_deadlines(partition, time);
    if (!peer_orders_.empty()) {
      partition.rows.insert(place_among_peers(partition, image), image);
      partition.peer_time = time;
      return;
    }
    partition.rows.append(image);
    ++partition.ready;
    search_->run(partition, {.horizon = decided_ = time, .has_new_row = true});
  }

  Position place_among_peers(Partition& partition, std::string_view image) {
    const auto sorts_before = [&](Position row) {
      search_->rewind();
      for (std::size_t i = 0; i < peer_orders_.size(); ++i) {
        const int input = plan_.peer_order.span()[i].input;
        const int order =
            peer_orders_[i].compare(search_->input_of(image, input),
                                    search_->input_of(partition.rows.at(row, &pages_), input));
        if (order != 0) return order < 0;
      }
      return false;
    };
    Position low = partition.ready;
    for (Position high = partition.rows.end(); low < high;) {
      const Position middle = low + (high - low) / 2;
      sorts_before(middle) ? high = middle : low = middle + 1;
    }
    return low;
  }

  // Writes the partitions that have changed, once they have met the deadlines before the horizon.
  void write(int64 horizon, engine::Arena& arena) {
    if (!cache_) return;
    Cache& cache = *cache_;
    std::vector<GroupId> kept;
    std::vector<GroupId> gone;
    for (const GroupId number : cache.changed.take()) {
      Partition& partition = cache.partitions[number];
      cache.bytes -= std::exchange(partition.counted_bytes, 0);
      cache.idle -= std::exchange(partition.was_idle, false) ? 1 : 0;
      meet_deadlines(partition, horizon);
      if (search_->is_idle(partition)) {
        partition.rows.erase_dropped_pages(pages_);
        partition = {};
        partition.was_idle = true;
        ++cache.idle;
      } else if (!layout_.deadline_columns.empty()) {
        cache.table.deadline(number, 0) = deadline_of(partition);
      }
      (partition.was_idle ? gone : kept).push_back(number);
      count_bytes(partition);
    }
    cache.table.erase(gone);
    cache.table.sort_for_writing(kept, arena);
    each_chunk(kept, engine::kBatchRows / 4, arena, [&](std::span<const GroupId> numbers) {
      cache.table.write_states(numbers, arena, [&](GroupId number, engine::ByteWriter& out) {
        save(cache.partitions[number], out);
      });
    });
    emit();
  }

  void save(Partition& partition, engine::ByteWriter& out) {
    out.fixed(kStateVersion);
    partition.rows.save(out, pages_, partition.ready);
    out.varint(partition.rows.end() - partition.ready);
    if (partition.ready < partition.rows.end()) out.signed_varint(partition.peer_time);
    partition.matches.save(out);
    out.varint(partition.rejected.size());
    for (const Position row : partition.rejected) out.varint(row);
  }

  void load(Partition& partition, std::string_view saved) {
    engine::ByteReader in(saved);
    if (in.fixed<std::uint8_t>() != kStateVersion)
      throw engine::CorruptData("a pattern's state has an unknown version");
    partition.rows.load(in);
    const std::uint64_t peers = in.varint();
    if (std::cmp_greater(peers, partition.rows.end() - partition.rows.first()))
      throw engine::CorruptData("a pattern's state is malformed");
    partition.ready = partition.rows.end() - static_cast<Position>(peers);
    if (peers > 0) partition.peer_time = in.signed_varint();
    const PatternProgram& program = search_->program();
    partition.matches.load(in, program.automaton, program.pattern.variables, partition.rows.first(),
                           partition.ready);
    for (std::uint64_t count = in.varint(); count > 0; --count)
      partition.rejected.push_back(static_cast<Position>(in.varint()));
    if (in.remaining() > 0) throw engine::CorruptData("a pattern's state is too long");
  }

  void add(std::span<const NullableDatum> results) override {
    output_.add(results, decided_);
    if (output_.is_full()) emit();
  }

  void emit() {
    if (output_.empty()) return;
    pass_on(next_, output_.batch(plan_, *context_.plan), context_, *arena_);
    output_.clear();
  }

  [[nodiscard]] bool isolates_errors() const override { return context_.careful; }

  void reject(std::string_view image, const pg::Error& error) override {
    const engine::Batch batch{1, blank_columns(*context_.plan, *arena_), engine::all_rows(1)};
    const std::span<engine::Column> stored = images_.read({&image, 1}, *arena_);
    for (int i = 0; i < plan_.inputs.size(); ++i) batch.columns[plan_.inputs[i]] = stored[i];
    reject_held_row(batch, 0, error, context_);
  }

  const plan::Pattern& plan_;
  const plan::TableLayout& layout_;
  RowImages images_;
  NodeTable pages_;
  std::optional<PatternSearch> search_;
  pg::OwnedContext garbage_{"pg_weir pattern"};
  std::vector<pg::ValueOrder> peer_orders_;
  std::unique_ptr<Cache> cache_;

  Output output_;
  int64 decided_ = 0;               // the time that the partition in hand has got to
  engine::Arena* arena_ = nullptr;  // of the call in progress
};

}  // namespace

OperatorPtr make_operator(const plan::Pattern& pattern, const plan::Stage& /*stage*/,
                          Operator& next, Context& context) {
  return std::make_unique<Pattern>(pattern, next, context);
}

}  // namespace weir::runtime
