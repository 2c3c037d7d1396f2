#include "runtime/groups/aggregate_tree.h"

#include "engine/aggregates/state_trees.h"
#include "runtime/faults.h"
#include "runtime/groups/initial_value.h"
#include "runtime/groups/node_table.h"
#include "runtime/groups/tree_parts.h"

extern "C" {
#include "utils/snapmgr.h"
}

namespace weir::runtime {
namespace {

using engine::Column;
using engine::GroupId;
using engine::Row;
using engine::TreeItem;

// The states of some runs of items, each of which is a group of an aggregate made for the purpose.
class Fold {
 public:
  Fold(const TableCall& call, const EntryFormat& format, std::size_t runs, engine::Arena& arena)
      : call_(call),
        arena_(arena),
        aggregate_(pg::make_aggregate(call.call.aggref, call.context.workspace,
                                      std::pmr::new_delete_resource())),
        parts_(format, arena, [this](engine::AggregateInput part, bool of_states) {
          if (of_states) return aggregate_->merge(part, arena_);
          part.arguments = arguments_of(call_.arguments, part, arena_);
          aggregate_->update(part, arena_);
        }) {
    aggregate_->grow(runs);
  }

  void add(GroupId run, const TreeItem& item, bool is_state) { parts_.add(run, item, is_state); }

  engine::Aggregate& result() {
    parts_.drain();
    return *aggregate_;
  }

  // Good until the next call.
  std::string_view state(GroupId run) {
    saved_.clear();
    engine::ByteWriter out(saved_);
    result().save(run, out);
    return saved_;
  }

 private:
  const TableCall& call_;
  engine::Arena& arena_;
  std::unique_ptr<engine::Aggregate> aggregate_;
  TreeParts parts_;
  std::string saved_;
};

class AggregateTree : public TableAggregate {
 public:
  void grow(std::size_t groups) final { trees_.grow(groups); }
  void save(GroupId group, engine::ByteWriter& out) final { trees_.save(group, out); }
  void load(GroupId group, engine::ByteReader& in) final { trees_.load(group, in); }
  void flush(engine::Arena& arena) final { trees_.flush(arena); }
  void forget(GroupId group, int64 /*id*/) final { trees_.clear(group); }

  void add(const TableInput& input, engine::Arena& /*arena*/) final {
    std::string buffer;
    const pg::OwnedContext garbage("pg_weir tree entries");
    pg::call_in(garbage.get(), [&] {
      for (const Row row : input.rows) {
        const engine::Weight weight = input.weights == nullptr ? 1 : input.weights[row];
        const std::string_view entry =
            by_id_ && weight < 0 ? "" : format_.write(input.inputs, row, buffer);
        const int64 key =
            by_id_ ? static_cast<int64>(input.row_ids[row]) : engine::StateTrees::key_of(entry);
        trees_.change(input.groups[row], key, entry, weight);
      }
    });
  }

 protected:
  AggregateTree(const TableCall& call, engine::NodeFolder* folder)
      : call_(call),
        format_(call.call),
        by_id_(call.grouping.id_column >= 0 && call.call.distinct.empty()),
        nodes_(call.context.storage, SnapshotSelf),
        trees_({.matches_bytes = !by_id_}, nodes_, folder, call.memory) {}

  // Calls to.add(run, item, is_state) for items that cover the group.
  template <typename To>
  void cover(GroupId group, To& to, GroupId run) {
    engine::cover_tree(engine::NodeReader(trees_.root(group)), nodes_,
                       [&](const TreeItem& item, bool is_state) { to.add(run, item, is_state); });
  }

  const TableCall call_;
  const EntryFormat format_;

 private:
  bool by_id_;
  NodeTable nodes_;
  engine::StateTrees trees_;
};

class MergingTree final : private engine::NodeFolder, public AggregateTree {
 public:
  explicit MergingTree(const TableCall& call)
      : AggregateTree(call, this),
        result_(pg::call([&] { return pg::value_type(call.call.aggref->aggtype); })) {
    // A missing privilege is the query's fault, and shows before there is any group.
    pg::make_aggregate(call.call.aggref, call.context.workspace, call.memory);
  }

  Column finish(std::span<const GroupId> groups, std::span<const int64> /*ids*/,
                std::span<const Column> /*direct*/, engine::Arena& arena) override {
    const engine::Selection runs = engine::all_rows(groups.size());
    Fold fold(call_, format_, runs.size(), arena);
    for (const Row run : runs) cover(groups[run], fold, run);
    const Column values = fold.result().finish(runs, arena);
    return pg::call([&] {
      return finish_each(runs.size(), arena, [&](Row run) {
        if (values.is_null(run)) return NullableDatum{0, true};
        return NullableDatum{pg::import_value(result_, values.values[run], arena), false};
      });
    });
  }

  Column partial_states(std::span<const GroupId> groups, engine::Arena& arena) override {
    const engine::Selection runs = engine::all_rows(groups.size());
    Fold fold(call_, format_, runs.size(), arena);
    for (const Row run : runs) cover(groups[run], fold, run);
    return engine::save_states(fold.result(), runs, arena);
  }

 private:
  void fold(std::span<const std::span<const TreeItem>> nodes, bool of_states,
            std::span<std::string_view> states, engine::Arena& arena) override {
    for (std::size_t first = 0; first < nodes.size(); first += engine::kBatchRows) {
      isolate_faults(
          engine::all_rows(std::min<std::size_t>(nodes.size() - first, engine::kBatchRows)),
          call_.context.workspace,
          [&](engine::Selection part) {
            Fold fold(call_, format_, part.size(), arena);
            for (GroupId run = 0; run < part.size(); ++run) {
              for (const TreeItem& item : nodes[first + part[run]]) fold.add(run, item, of_states);
            }
            for (GroupId run = 0; run < part.size(); ++run)
              states[first + part[run]] = engine::copy_bytes(fold.state(run), arena);
          },
          [](const pg::Error&) {}, [](Row, const pg::Error&) {});
    }
  }

  pg::ValueType result_;
};

class ReplayedTree final : public AggregateTree {
 public:
  explicit ReplayedTree(const TableCall& call)
      : AggregateTree(call, nullptr), replay_(call.call.aggref, call.context.workspace) {}

  void check(std::span<const Column> arguments, engine::Selection rows,
             engine::Arena& arena) override {
    replay_.check(arguments, rows, arena);
  }

  Column finish(std::span<const GroupId> groups, std::span<const int64> /*ids*/,
                std::span<const Column> direct, engine::Arena& arena) override {
    TreeParts parts(format_, arena, [&](const engine::AggregateInput& part, bool of_states) {
      if (of_states) throw engine::CorruptData("a tree has states that cannot be merged");
      replay_.add(arguments_of(call_.arguments, part, arena), part.rows, part.weights);
    });
    return finish_each(groups.size(), arena, [&](Row row) {
      replay_.begin();
      cover(groups[row], parts, 0);
      parts.drain();
      return replay_.finish(direct, row, arena);
    });
  }

 private:
  pg::AggregateReplay replay_;
};

}  // namespace

std::unique_ptr<TableAggregate> make_aggregate_tree(const TableCall& call) {
  const Aggref* aggref = call.call.aggref;
  if (pg::call([&] { return pg::can_merge(aggref); }) && !counts_initial_value(aggref))
    return std::make_unique<MergingTree>(call);
  return std::make_unique<ReplayedTree>(call);
}

}  // namespace weir::runtime
