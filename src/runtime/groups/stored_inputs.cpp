#include "runtime/groups/stored_inputs.h"

#include <algorithm>
#include <vector>

#include "catalog/schema.h"
#include "engine/column_ops.h"
#include "engine/seal.h"
#include "pg/rows.h"
#include "plan/merging.h"
#include "runtime/groups/node_table.h"
#include "runtime/groups/retained_inputs.h"
#include "runtime/groups/value_counts.h"
#include "runtime/tables/table_writer.h"

extern "C" {
#include "utils/fmgroids.h"
#include "utils/snapmgr.h"
}

namespace weir::runtime {
namespace {

int64 id_in(std::string_view part) { return engine::ByteReader(part).fixed<int64>(); }

// A table of values, whose key is the group's ID and then the inputs.
class StoredValues final : public StoredInputs {
 public:
  StoredValues(const char* storage, const plan::TableLayout& layout, bool repeats)
      : layout_(layout), repeats_(repeats) {
    pg::call([&] {
      table_ = find_table(storage, layout);
      for (const bool of_hashes : {false, true}) {
        if (of_hashes ? layout.hash_column >= 0 : layout.has_btree)
          indexes_.push_back(
              catalog::internal_relation(plan::index_name(storage, layout, of_hashes)));
      }
    });
  }

  void read(std::string_view part, engine::Arena& arena, const TreeParts::Take& take) override {
    pg::call_in(scratch_.get(), [&] {
      const ScanKeyData key =
          pg::index_key(1, BTEqualStrategyNumber, F_INT8EQ, Int64GetDatum(id_in(part)));
      for (const Oid index : indexes_) {
        pg::scan_in_order({table_, index, {key}, GetActiveSnapshot()}, [&](pg::RowView row) {
          pass(row, arena, take);
          return true;
        });
      }
    });
    scratch_.reset();
  }

 private:
  // Raises and throws.
  void pass(pg::RowView row, engine::Arena& arena, const TreeParts::Take& take) const {
    const engine::Arena::Mark mark = arena.mark();
    const std::span columns = layout_.key_columns.span().subspan(1);
    const std::span inputs(arena.allocate<engine::Column>(columns.size()), columns.size());
    for (std::size_t i = 0; const int column : columns) {
      const NullableDatum value = row.at(column + 1);
      const engine::Word word =
          value.isnull ? 0 : pg::import_value(layout_.columns[column].type, value.value, arena);
      inputs[i++] = engine::constant_column(word, value.isnull, 1, arena);
    }
    const NullableDatum state = repeats_ ? row.at(layout_.state_column + 1) : pg::kNull;
    const engine::Weight count =
        repeats_
            ? ValueCounts::count_in(engine::unsealed(state.isnull ? "" : pg::bytes_of(state.value)))
            : 1;
    take({.arguments = inputs, .rows = engine::all_rows(1), .weights = &count}, false);
    arena.rewind(mark);
  }

  const plan::TableLayout& layout_;
  bool repeats_;  // whether a value counts as often as it came
  Oid table_ = InvalidOid;
  std::vector<Oid> indexes_;
  pg::OwnedContext scratch_{"pg_weir stored values"};
};

class StoredBatches final : public StoredInputs {
 public:
  StoredBatches(const char* storage, const plan::AggregateCall& call, int number)
      : table_(call, number, storage) {}

  void read(std::string_view part, engine::Arena& arena, const TreeParts::Take& take) override {
    table_.read(id_in(part), GetActiveSnapshot(), arena, [&](const engine::Batch& inputs) {
      take({inputs.columns, inputs.selection}, false);
    });
  }

 private:
  InputsTable table_;
};

class StoredTrees final : public StoredInputs {
 public:
  StoredTrees(const char* storage, const plan::AggregateCall& call)
      : storage_(storage), format_(call) {}

  [[nodiscard]] std::string_view part_of(const int64& /*id*/,
                                         std::string_view saved) const override {
    return engine::ByteReader(saved).sized();
  }

  void read(std::string_view root, engine::Arena& arena, const TreeParts::Take& take) override {
    NodeTable nodes(storage_, GetActiveSnapshot());
    TreeParts parts(format_, arena, take);
    engine::cover_tree(
        engine::NodeReader(root), nodes,
        [&](const engine::TreeItem& item, bool is_state) { parts.add(0, item, is_state); });
    parts.drain();
  }

 private:
  const char* storage_;
  EntryFormat format_;
};

bool has_values(const plan::AggregateCall& call) {
  return !call.distinct.empty() || call.method == pg::AggregateMethod::kCounts;
}

}  // namespace

std::unique_ptr<StoredInputs> make_stored_inputs(const Context& context, int call) {
  const plan::Grouping& grouping = *plan::top_grouping(*context.plan);
  const plan::AggregateCall& planned = grouping.aggregates[call];
  if (has_values(planned)) {
    const auto earlier = std::ranges::count_if(grouping.aggregates.span().first(call), has_values);
    return std::make_unique<StoredValues>(context.storage,
                                          context.layout->groups[grouping.number].values[earlier],
                                          planned.distinct.empty());
  }
  if (planned.method == pg::AggregateMethod::kTree)
    return std::make_unique<StoredTrees>(context.storage, planned);
  return std::make_unique<StoredBatches>(context.storage, planned, call);
}

}  // namespace weir::runtime
