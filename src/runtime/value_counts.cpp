#include "runtime/value_counts.h"

#include "engine/selection.h"
#include "engine/value_bytes.h"
#include "pg/nodes.h"

extern "C" {
#include "utils/datum.h"
#include "utils/typcache.h"
}

namespace weir::runtime {

void HeldValue::set(const pg::ValueType& type, engine::Word value) {
  const std::size_t size = type.by_value ? sizeof value : datumGetSize(value, false, type.length);
  words_.resize(MAXALIGN(size) / sizeof value);
  std::memcpy(words_.data(),
              type.by_value ? static_cast<const void*>(&value) : engine::to_pointer(value), size);
}

void HeldValue::save(const pg::ValueType& type, engine::ByteWriter& out) const {
  pg::call([&] { pg::save_value(type, get(type), out); });
}

void HeldValue::load(const pg::ValueType& type, engine::ByteReader& in) {
  pg::call([&] {
    const Datum value = pg::load_value(type, in);
    set(type, type.by_value ? pg::sign_extend(type, value) : value);
  });
}

CountingAggregate::CountingAggregate(const plan::AggregateCall& call,
                                     const plan::TableLayout& layout, const Context& context,
                                     std::pmr::memory_resource* memory)
    : layout_(layout),
      type_(layout.key_types[1].value),
      memory_(memory),
      table_(layout, context, memory),
      counts_(memory),
      changed_(memory) {
  TypeCacheEntry* type = pg::call(
      [&] { return lookup_type_cache(type_.base, TYPECACHE_CMP_PROC_FINFO | TYPECACHE_LT_OPR); });
  compare_ = &type->cmp_proc_finfo;
  descending_ = pg::each<SortGroupClause>(call.aggref->aggorder)[0]->sortop != type->lt_opr;
}

bool CountingAggregate::is_less(engine::Word left, engine::Word right) const {
  return DatumGetInt32(FunctionCall2Coll(compare_, type_.collation, left, right)) < 0;
}

int64 CountingAggregate::count_in(std::string_view state) {
  const auto count = static_cast<int64>(engine::ByteReader(state).varint());
  if (count <= 0) throw engine::CorruptData("a value has no count");
  return count;
}

void CountingAggregate::add(std::span<const engine::Column> inputs, engine::Selection rows,
                            const engine::GroupId* groups, const engine::Column& ids,
                            engine::Arena& arena) {
  rows = engine::non_null_rows(inputs[0], rows, arena);
  if (rows.empty()) return;
  auto* numbers = arena.allocate<engine::GroupId>(rows.back() + 1);
  const KeyedTable::Located located =
      table_.locate(std::array{ids, inputs[0]}, rows, numbers, arena);
  counts_.resize(table_.size());
  for (const KeyedTable::Loaded& row : located.loaded) counts_[row.group] = count_in(row.state);
  changed_.add(numbers, rows, table_.size());
  pg::call([&] {
    for (const engine::Row row : rows)
      counted(groups[row], inputs[0].values[row], ++counts_[numbers[row]]);
  });
}

void CountingAggregate::flush(engine::Arena& arena) {
  const auto width = static_cast<std::size_t>(layout_.columns.size());
  each_chunk(
      changed_.take(), engine::kBatchRows, arena, [&](std::span<const engine::GroupId> numbers) {
        auto* states = arena.allocate<engine::Word>(numbers.size());
        for (std::size_t row = 0; row < numbers.size(); ++row) {
          std::string state;
          engine::ByteWriter(state).varint(counts_[numbers[row]]);
          states[row] = engine::value_from_bytes({engine::Layout::Kind::kVarlena}, state, arena);
        }
        const std::span columns(arena.allocate<engine::Column>(width), width);
        columns[layout_.state_column] = {states};
        table_.write(numbers, table_.keys_of(numbers, arena), columns,
                     engine::all_rows(numbers.size()), arena);
      });
}

}  // namespace weir::runtime
