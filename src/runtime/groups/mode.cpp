// mode(). Of equally frequent values it is the first in the call's order, as in the server.
//
// Where counts only rise, the most frequent value so far is all that a group has to remember beside
// them. Where they can fall, each value and its count is an entry in a tree, whose states are the
// leading entries.

#include "engine/aggregates/state_trees.h"
#include "pg/rows.h"
#include "runtime/groups/counting_aggregate.h"
#include "runtime/groups/node_table.h"

extern "C" {
#include "utils/snapmgr.h"
}

namespace weir::runtime {
namespace {

using engine::Column;
using engine::GroupId;
using engine::Row;
using engine::TreeItem;

class Mode : public CountingAggregate {
 protected:
  explicit Mode(const TableCall& call) : CountingAggregate(call) {}

  // Raises.
  [[nodiscard]] bool precedes(engine::Word left, engine::Word right) const {
    return descending_ ? is_less(right, left) : is_less(left, right);
  }
};

class RisingMode final : public Mode {
 public:
  explicit RisingMode(const TableCall& call) : Mode(call), leaders_(call.memory) {}

  void grow(std::size_t groups) override {
    while (leaders_.size() < groups) leaders_.push_back({0, HeldValue(memory_)});
  }

  void save(GroupId group, engine::ByteWriter& out) override {
    out.varint(leaders_[group].count);
    if (leaders_[group].count != 0) leaders_[group].value.save(type_, out);
  }

  void load(GroupId group, engine::ByteReader& in) override {
    leaders_[group].count = static_cast<int64>(in.varint());
    if (leaders_[group].count != 0) leaders_[group].value.load(type_, in);
  }

  void forget(GroupId group, int64 id) override {
    counts_.forget(id);
    leaders_[group] = {0, HeldValue(memory_)};
  }

  Column finish(std::span<const GroupId> groups, std::span<const int64> /*ids*/,
                std::span<const Column> /*direct*/, engine::Arena& arena) override {
    return pg::call([&] {
      return finish_each(groups.size(), arena, [&](Row row) {
        const Leader& leader = leaders_[groups[row]];
        if (leader.count == 0) return pg::kNull;
        return pg::datum(pg::import_value(type_, leader.value.get(type_), arena));
      });
    });
  }

 private:
  struct Leader {
    int64 count;
    HeldValue value;
  };

  void counted(const TableInput& input, ValueCounts::Added added) override {
    for (const Row row : input.rows) {
      Leader& leader = leaders_[input.groups[row]];
      const engine::Word value = input.inputs[0].values[row];
      const int64 count = added.counts[row];
      if (count < leader.count) continue;
      if (count == leader.count && !precedes(value, leader.value.get(type_))) continue;
      leader.count = count;
      leader.value.set(type_, value);
    }
  }

  std::pmr::vector<Leader> leaders_;
};

class MovingMode final : private engine::NodeFolder, public Mode {
 public:
  explicit MovingMode(const TableCall& call)
      : Mode(call),
        nodes_(call.context.storage, SnapshotSelf),
        trees_({.matches_bytes = true}, nodes_, this, call.memory),
        owners_(call.memory) {}

  void grow(std::size_t groups) override { trees_.grow(groups); }
  void save(GroupId group, engine::ByteWriter& out) override { trees_.save(group, out); }
  void load(GroupId group, engine::ByteReader& in) override { trees_.load(group, in); }

  void forget(GroupId group, int64 id) override {
    counts_.forget(id);
    trees_.clear(group);
  }

  void flush(engine::Arena& arena) override {
    counts_.flush(arena, [&](std::span<const GroupId> numbers, std::span<const Column> keys,
                             engine::Selection rows) {
      in_scratch(rows.size(), [&](Row i) { recount(numbers[rows[i]], keys[1].values[rows[i]]); });
    });
    trees_.flush(arena);
  }

  Column finish(std::span<const GroupId> groups, std::span<const int64> /*ids*/,
                std::span<const Column> /*direct*/, engine::Arena& arena) override {
    auto* values = arena.allocate<NullableDatum>(groups.size());
    in_scratch(groups.size(), [&](Row row) {
      Leader leader;
      for (engine::NodeReader root(trees_.root(groups[row])); root.remaining() > 0;)
        challenge(leader, root.next().bytes);
      values[row] =
          leader.count == 0 ? pg::kNull : pg::datum(pg::import_value(type_, leader.value, arena));
    });
    return finish_each(groups.size(), arena, [&](Row row) { return values[row]; });
  }

 private:
  struct Leader {
    std::string_view entry;
    std::uint64_t count = 0;
    Datum value = 0;
  };

  // Calls `visit`, which may raise and leave garbage, for each number below `count`.
  template <typename Visit>
  void in_scratch(std::size_t count, Visit visit) {
    pg::call_in(scratch_.get(), [&] {
      for (Row i = 0; i < count; ++i) {
        visit(i);
        scratch_.reset();
      }
    });
  }

  void fold(std::span<const std::span<const TreeItem>> nodes, bool /*of_states*/,
            std::span<std::string_view> states, engine::Arena& /*arena*/) override {
    in_scratch(nodes.size(), [&](Row node) {
      Leader leader;
      for (const TreeItem& item : nodes[node]) challenge(leader, item.bytes);
      states[node] = leader.entry;
    });
  }

  // All that follows raises and throws.

  void counted(const TableInput& input, ValueCounts::Added added) override {
    for (const Row row : input.rows) {
      if (added.numbers[row] >= owners_.size()) owners_.resize(added.numbers[row] + 1);
      owners_[added.numbers[row]] = input.groups[row];
    }
  }

  // An entry is the count and the value. Its key depends only on the value, so it stays in its
  // leaf.
  void recount(GroupId number, engine::Word value) {
    value_.clear();
    engine::ByteWriter out(value_);
    pg::save_value(type_, value, out);
    const auto change = [&](int64 count, engine::Weight weight) {
      if (count == 0) return;
      entry_.clear();
      engine::ByteWriter(entry_).varint(count);
      trees_.change(owners_[number], engine::StateTrees::key_of(value_), entry_.append(value_),
                    weight);
    };
    change(counts_.count(number).written, -1);
    change(counts_.count(number).now, 1);
  }

  void challenge(Leader& leader, std::string_view entry) const {
    engine::ByteReader in(entry);
    const std::uint64_t count = in.varint();
    if (count == 0) throw engine::CorruptData("a value has no count");
    if (count < leader.count) return;
    const Datum value = pg::load_value(type_, in);
    if (count > leader.count || precedes(value, leader.value)) leader = {entry, count, value};
  }

  NodeTable nodes_;
  engine::StateTrees trees_;
  std::pmr::vector<GroupId> owners_;  // by the number of a value
  pg::OwnedContext scratch_{"pg_weir mode"};
  std::string value_;
  std::string entry_;
};

}  // namespace

std::unique_ptr<TableAggregate> make_mode(const TableCall& call) {
  if (call.grouping.retracts) return std::make_unique<MovingMode>(call);
  return std::make_unique<RisingMode>(call);
}

}  // namespace weir::runtime
