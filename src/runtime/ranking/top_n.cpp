// A top-N. Each partition has a tree of its rows (engine/ranking/rank_trees.h), whose root is the
// state in the partition's row. A tree is open from its first row after a flush until the next
// flush, which passes on the net change.

#include <algorithm>
#include <utility>

#include "engine/memory.h"
#include "plan/closing.h"
#include "runtime/feed.h"
#include "runtime/groups/node_table.h"
#include "runtime/operators.h"
#include "runtime/ranking/top_n_rows.h"
#include "runtime/tables/keyed_table.h"
#include "runtime/tables/stored_keys.h"

namespace weir::runtime {
namespace {

using engine::GroupId;
using engine::RankFilter;
using engine::RankRange;
using engine::Row;
using engine::Tally;
using Partitions = std::span<const GroupId>;

constexpr Tally kLeader{1, 1, 0};
constexpr Tally kFollower{1, 0, 0};

// For the open trees. With less than a batch may take, they would be saved after every few rows.
std::size_t room() { return std::max(state_memory_bytes() / 2, std::size_t{1} << 20U); }

RankFilter filter_of(const plan::TopN& top, const plan::Stage& stage) {
  RankFilter filter{top.ranges};
  for (const engine::Ranking ranking : engine::kRankings)
    filter.shows[ranking] =
        top.numbers[ranking] >= 0 && bms_is_member(top.numbers[ranking], stage.fills);
  return filter;
}

Description description_of(const plan::TopN& top) {
  const auto* tightest = std::ranges::min_element(top.ranges, {}, &RankRange::last);
  const bool is_bounded = tightest->last != RankRange::kEndless;
  const std::string count = std::to_string(std::max<int64>(tightest->last, 0));
  std::string state = "the first " + (count == "1" ? "row" : count + " rows");
  if (top.input_retracts || !is_bounded) {
    state = "every row";
  } else if (tightest == &top.ranges[engine::kRank]) {
    state += ", with any ties";
  } else if (tightest == &top.ranges[engine::kDenseRank]) {
    state = "the rows with the first " + count + " values";
  }
  if (!top.partition.empty()) state += " of each partition";
  if (top.closes >= 0) state += ", until its window closes";
  return {is_bounded ? "top " + count : "rank", {}, state};
}

// The rows that are to be passed on, until there is a batch of them.
class Output {
 public:
  void add(std::string_view image, const Tally& tally, engine::Weight weight) {
    (weight < 0 ? leaving_ : coming_).push_back({bytes_.size(), image.size(), tally});
    bytes_.append(image);
  }

  [[nodiscard]] bool is_full() const {
    return leaving_.size() + coming_.size() == engine::kBatchRows || bytes_.size() > kMostBytes;
  }

  // Those that leave come first.
  engine::Batch take(const plan::TopN& top, const TopNRows& format, const plan::Plan& plan,
                     engine::Arena& arena) {
    const auto count = static_cast<Row>(leaving_.size() + coming_.size());
    engine::Batch batch{count, blank_columns(plan, arena), engine::all_rows(count)};
    if (count == 0) return batch;
    if (!leaving_.empty()) {
      auto* weights = arena.filled<engine::Weight>(count, 1);
      std::fill_n(weights, leaving_.size(), -1);
      batch.weights = weights;
    }
    const std::vector<Change>& rows = coming_;
    coming_.insert(coming_.begin(), leaving_.begin(), leaving_.end());
    auto* images = arena.allocate<std::string_view>(count);
    for (Row row = 0; row < count; ++row) images[row] = {&bytes_[rows[row].start], rows[row].size};
    format.read({images, count}, batch.columns, arena);
    for (const engine::Ranking ranking : engine::kRankings) {
      if (top.numbers[ranking] < 0) continue;
      auto* numbers = arena.allocate<engine::Word>(count);
      for (Row row = 0; row < count; ++row) numbers[row] = rows[row].tally.number(ranking);
      batch.columns[top.numbers[ranking]] = {numbers};
    }
    leaving_.clear();
    coming_.clear();
    bytes_.clear();
    return batch;
  }

 private:
  static constexpr std::size_t kMostBytes = std::size_t{1} << 20U;

  struct Change {
    std::size_t start = 0;
    std::size_t size = 0;
    Tally tally;
  };
  std::vector<Change> leaving_;
  std::vector<Change> coming_;
  std::string bytes_;
};

class TopN final : public Relay {
 public:
  TopN(const plan::TopN& top, const plan::Stage& stage, Operator& next, Context& context)
      : Relay(context, {}, next),
        top_(top),
        layout_(context.layout->partitions[top.partitioning]),
        filter_(filter_of(top, stage)),
        rows_(top, stage, context) {
    description_ = description_of(top);
    description_.fallbacks = rows_.fallbacks();
    for (const pg::KeyType& type : layout_.key_types) note_key(type);
  }

  void push(const engine::Batch& batch, engine::Arena& arena) override {
    if (filter_.is_after(kLeader)) return;
    context_.touched = true;
    const GroupId* partitions =
        locate(some_columns(batch, top_.partition.span(), arena), batch.selection, arena);

    Cache& cache = *cache_;
    for (const Row row : batch.selection) {
      if (top_.closes >= 0) {
        int64& closes = cache.table.deadline(partitions[row], 0);
        const auto own = static_cast<int64>(batch.columns[top_.closes].values[row]);
        closes = closes == engine::kNever ? own : std::max(closes, own);
      }
      apply(open(partitions[row]), batch, row);
      if (cache.trees.bytes() > room()) write(engine::kDawn, arena);
    }
    if (cached_bytes() > state_memory_bytes()) release_cache(arena);
  }

  void advance(engine::Time time, engine::Arena& arena) override {
    if (top_.closes < 0) return;
    const int64 horizon = plan::kClosed.at(time);
    const auto close = [&](std::span<const engine::Column> keys, engine::Selection rows) {
      const GroupId* partitions = locate(keys, rows, arena);
      for (const Row row : rows) {
        open(partitions[row]);
        if (cache_->trees.bytes() > room()) write(horizon, arena);
      }
      write(horizon, arena);
      if (cached_bytes() > state_memory_bytes()) discard();
    };
    write(horizon, arena);
    each_due_key(layout_, table_in(cache_), 0, horizon, context_, arena, close);
  }

  engine::Alarm alarm() override {
    if (top_.closes < 0) return {};
    return plan::kClosed.passing(earliest_deadline(layout_, table_in(cache_), 0, context_));
  }

  void flush(engine::Arena& arena) override {
    write(engine::kDawn, arena);
    if (cache_ && cache_->table.is_mostly(cache_->erased)) discard();
  }

  void discard() override { cache_.reset(); }

  [[nodiscard]] std::size_t cached_bytes() const override {
    return cache_ ? cache_->memory.bytes() + cache_->trees.bytes() : 0;
  }

 private:
  struct Partition {
    engine::RankTrees::Tree* tree = nullptr;  // if it is open
    const engine::RankedRow* last = nullptr;  // if a row that sorts after this could not stay
  };

  struct Cache {
    explicit Cache(TopN& owner)
        : table(owner.layout_, owner.context_, &memory),
          nodes(owner.context_.storage, owner.top_.table),
          trees(owner.filter_, owner.rows_, nodes) {}

    engine::CountedMemory memory;
    KeyedTable table;
    NodeTable nodes;
    engine::RankTrees trees;
    std::pmr::vector<Partition> partitions{&memory};
    std::pmr::vector<std::pmr::string> saved{&memory};  // empty for one that has no row
    std::pmr::vector<GroupId> open{&memory};
    std::size_t erased = 0;
    Output output;
  };

  const GroupId* locate(std::span<const engine::Column> keys, engine::Selection rows,
                        engine::Arena& arena) {
    if (!cache_) cache_ = std::make_unique<Cache>(*this);
    auto* partitions = arena.allocate<GroupId>(rows.back() + 1);
    const KeyedTable::Located located = cache_->table.locate(keys, rows, partitions, arena);
    cache_->partitions.resize(cache_->table.size());
    cache_->saved.resize(cache_->table.size());
    for (const KeyedTable::Loaded& row : located.loaded) cache_->saved[row.group] = row.state;
    return partitions;
  }

  Partition& open(GroupId number) {
    Partition& partition = cache_->partitions[number];
    if (partition.tree == nullptr) {
      partition.tree = &cache_->trees.open(cache_->saved[number]);
      cache_->open.push_back(number);
    }
    return partition;
  }

  void apply(Partition& partition, const engine::Batch& batch, Row row) {
    engine::RankTrees& trees = cache_->trees;
    engine::RankTrees::Tree& tree = *partition.tree;
    if (!top_.input_retracts && is_too_late(partition, batch, row)) return;
    const engine::RankedRow& given = rows_.row_of(batch, row);
    engine::Weight weight = batch.weights == nullptr ? 1 : batch.weights[row];
    for (; weight < 0; ++weight) trees.remove(tree, given);
    for (; weight > 0; --weight) trees.insert(tree, trees.keep(given.image), top_.input_retracts);
    if (!top_.input_retracts) trees.trim(tree);
    partition.last = nullptr;
  }

  // Whether it sorts after all that the filter can show.
  bool is_too_late(Partition& partition, const engine::Batch& batch, Row row) {
    if (partition.last == nullptr) {
      if (!filter_.is_after(partition.tree->present + kLeader)) return false;
      partition.last = &cache_->trees.last(*partition.tree);
    }
    const int order = rows_.compare(batch, row, *partition.last);
    return order > 0 || (order == 0 && top_.ties_by_arrival &&
                         filter_.is_after(partition.tree->present + kFollower));
  }

  // Saves all open trees, but shows and removes those whose windows the horizon has passed.
  void write(int64 horizon, engine::Arena& arena) {
    if (!cache_ || cache_->open.empty()) return;
    Cache& cache = *cache_;
    const auto emit = [&] {
      const engine::Arena::Mark mark = arena.mark();
      pass_on(next_, cache.output.take(top_, rows_, *context_.plan, arena), context_, arena);
      arena.rewind(mark);
      pg::check_for_interrupts();
    };
    const engine::RankTrees::Visit show = [&](std::string_view image, const Tally& tally,
                                              engine::Weight weight) {
      cache.output.add(image, tally, weight);
      if (cache.output.is_full()) emit();
    };

    std::vector<GroupId> kept;
    std::vector<GroupId> gone;
    std::string saved;
    for (const GroupId number : cache.open) {
      engine::RankTrees::Tree& tree = *std::exchange(cache.partitions[number], {}).tree;
      saved.clear();
      if (top_.closes >= 0 && cache.table.deadline(number, 0) < horizon) {
        cache.trees.drain(tree, show);
      } else if (tree.has_changed) {
        if (top_.closes < 0) cache.trees.report(tree, show);
        cache.trees.save(tree, saved);
      } else {
        continue;
      }
      cache.saved[number] = saved;
      if (saved.empty()) cache.saved[number].shrink_to_fit();
      (saved.empty() ? gone : kept).push_back(number);
    }
    cache.open.clear();
    cache.trees.close_all();
    cache.table.erase(gone);
    cache.erased += gone.size();
    std::ranges::sort(kept);
    cache.table.sort_for_writing(kept, arena);
    each_chunk(kept, engine::kBatchRows / 4, arena, [&](Partitions numbers) {
      cache.table.write_states(numbers, arena, [&](GroupId number, engine::ByteWriter& out) {
        out.raw(cache.saved[number]);
      });
    });
    emit();
  }

  const plan::TopN& top_;
  const plan::TableLayout& layout_;
  RankFilter filter_;
  TopNRows rows_;
  std::unique_ptr<Cache> cache_;
};

}  // namespace

OperatorPtr make_operator(const plan::TopN& top, const plan::Stage& stage, Operator& next,
                          Context& context) {
  return std::make_unique<TopN>(top, stage, next, context);
}

}  // namespace weir::runtime
