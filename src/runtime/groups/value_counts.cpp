#include "runtime/groups/value_counts.h"

#include <algorithm>

#include "catalog/schema.h"
#include "engine/seal.h"
#include "engine/selection.h"
#include "engine/value_bytes.h"
#include "pg/rows.h"

extern "C" {
#include "utils/fmgroids.h"
}

namespace weir::runtime {
namespace {

using engine::Column;
using engine::GroupId;
using engine::Row;

// Starting afresh costs a look in the index for each value, so it is not done for a few.
constexpr std::size_t kFewDead = 16384;

}  // namespace

ValueCounts::ValueCounts(const plan::TableLayout& layout, const Context& context,
                         std::pmr::memory_resource* memory)
    : layout_(layout),
      context_(context),
      memory_(memory),
      table_(std::make_unique<KeyedTable>(layout, context, memory)),
      counts_(memory),
      changed_(memory),
      forgotten_(memory) {}

int64 ValueCounts::count_in(std::string_view state) {
  const auto count = static_cast<int64>(engine::ByteReader(state).varint());
  if (count <= 0) throw engine::CorruptData("a value has no count");
  return count;
}

ValueCounts::Added ValueCounts::add(const TableInput& input, engine::Arena& arena) {
  const std::size_t width = input.inputs.size() + 1;
  const std::span keys(arena.filled(width, input.group_ids), width);
  std::ranges::copy(input.inputs, keys.begin() + 1);
  auto* numbers = arena.allocate<GroupId>(input.rows.back() + 1);
  const KeyedTable::Located located = table_->locate(keys, input.rows, numbers, arena);
  counts_.resize(table_->size());
  for (const KeyedTable::Loaded& row : located.loaded) {
    const int64 count = layout_.state_column < 0 ? 1 : count_in(row.state);
    counts_[row.group] = {count, count};
  }
  live_ += located.loaded.size();
  changed_.add(numbers, layout_.state_column < 0 ? located.created : input.rows, table_->size());

  auto* counts = arena.allocate<int64>(input.rows.back() + 1);
  for (const Row row : input.rows) {
    counts[row] = counts_[numbers[row]].now += input.weights == nullptr ? 1 : input.weights[row];
    if (counts[row] < 0) throw engine::CorruptData("a row leaves that never arrived");
  }
  return {numbers, counts};
}

void ValueCounts::flush(engine::Arena& arena, const Observer& observer) {
  std::ranges::sort(forgotten_);
  std::vector<GroupId> changed = changed_.take();
  table_->sort_for_writing(changed, arena);
  each_chunk(changed, engine::kBatchRows, arena,
             [&](std::span<const GroupId> numbers) { write(numbers, observer, arena); });
  forgotten_.clear();

  // The cache cannot drop one key, so it drops them all when most are dead.
  if (counts_.size() > 4 * live_ + kFewDead) {
    table_ = std::make_unique<KeyedTable>(layout_, context_, memory_);
    counts_ = std::pmr::vector<Count>(memory_);
    changed_ = ChangedGroups(memory_);
    live_ = 0;
  }
}

void ValueCounts::write(std::span<const GroupId> numbers, const Observer& observer,
                        engine::Arena& arena) {
  const std::span<const Column> keys = keys_of(numbers, arena);
  const engine::Selection rows =
      engine::keep_rows(engine::all_rows(numbers.size()), arena, [&](Row row) {
        return counts_[numbers[row]].now != counts_[numbers[row]].written &&
               !std::ranges::binary_search(forgotten_, static_cast<int64>(keys[0].values[row]));
      });
  if (observer) observer(numbers, keys, rows);

  std::vector<GroupId> gone;
  std::vector<Row> kept;
  auto* states = arena.allocate<engine::Word>(numbers.size());
  for (const Row row : rows) {
    Count& count = counts_[numbers[row]];
    live_ += count.written == 0 ? 1 : 0;
    count.written = count.now;
    if (count.now == 0) {
      gone.push_back(numbers[row]);
      continue;
    }
    kept.push_back(row);
    std::string state;
    engine::ByteWriter(state).varint(count.now);
    states[row] = engine::sealed_value(state, arena);
  }
  live_ -= std::min(live_, gone.size());
  table_->erase(gone);

  const auto width = static_cast<std::size_t>(layout_.columns.size());
  const std::span columns(arena.allocate<Column>(width), width);
  if (layout_.state_column >= 0) columns[layout_.state_column] = {states};
  if (!kept.empty()) table_->write(numbers, keys, columns, kept, arena);
}

void ValueCounts::forget(int64 group_id) {
  forgotten_.push_back(group_id);
  const pg::OwnedContext scratch("pg_weir values");
  pg::call_in(scratch.get(), [&] {
    for (const bool of_hashes : {false, true}) {
      if (of_hashes ? layout_.hash_column < 0 : !layout_.has_btree) continue;
      const Oid index =
          catalog::internal_relation(plan::index_name(context_.storage, layout_, of_hashes));
      const ScanKeyData key =
          pg::index_key(1, BTEqualStrategyNumber, F_INT8EQ, Int64GetDatum(group_id));
      live_ -= std::min(live_, erase_rows(oid(), index, {key}));
    }
  });
}

}  // namespace weir::runtime
