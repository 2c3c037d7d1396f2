#include "runtime/groups/retained_inputs.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "catalog/schema.h"
#include "pg/nodes.h"
#include "pg/row_codec.h"
#include "runtime/tables/table_writer.h"
#include "stream/numbers.h"

extern "C" {
#include "access/xact.h"
#include "utils/fmgroids.h"
#include "utils/snapmgr.h"
}

namespace weir::runtime {
namespace {

enum Column { kGroup = 1, kAggregate, kPart, kBatch };
constexpr std::size_t kBatchBytes = std::size_t{1} << 20U;

// Raises.
ScanKeyData is_equal(Column column, int64 value) {
  return pg::index_key(column, BTEqualStrategyNumber, F_INT8EQ, Int64GetDatum(value));
}

}  // namespace

InputsTable::InputsTable(const plan::AggregateCall& call, int number, const char* storage)
    : number_(number) {
  pg::call([&] {
    table_ = catalog::internal_relation(catalog::storage_relation_name(storage, "inputs"));
    index_ = catalog::internal_relation(catalog::storage_relation_name(storage, "inputs$key"));
    for (const Expr* input : pg::each<Expr>(call.inputs))
      types_.push_back(pg::value_type_of(input));
  });
}

void InputsTable::append(int64 group_id, std::string_view batch) const {
  pg::insert_row(table_, {pg::datum(group_id), pg::datum(number_), pg::datum(stream::next_id()),
                          pg::bytea_datum(batch)});
}

void InputsTable::erase(int64 group_id) const {
  erase_rows(table_, index_, {is_equal(kGroup, group_id), is_equal(kAggregate, number_)});
}

void InputsTable::read(int64 group_id, Snapshot snapshot, engine::Arena& arena,
                       const Visit& visit) const {
  const pg::OwnedContext scratch("pg_weir inputs");
  pg::call_in(scratch.get(), [&] {
    pg::OrderedScan scan(table_, index_,
                         {is_equal(kGroup, group_id), is_equal(kAggregate, number_)}, snapshot);
    pg::scan_in_order(scan, [&](pg::RowView part) {
      const Datum stored = part.at(kBatch).value;
      bytea* batch = DatumGetByteaPP(stored);
      decode(pg::bytes_of(PointerGetDatum(batch)), arena, visit);
      if (PointerGetDatum(batch) != stored) pfree(batch);
      return true;
    });
  });
}

void InputsTable::decode(std::string_view stored, engine::Arena& arena, const Visit& visit) const {
  const engine::Arena::Mark mark = arena.mark();
  const engine::BatchDecoder decoder(stored);
  const std::span inputs(arena.allocate<engine::Column>(types_.size()), types_.size());
  for (std::size_t i = 0; i < inputs.size(); ++i)
    inputs[i] = pg::decode_column(decoder, i, types_[i], arena);
  visit({decoder.rows(), inputs, engine::all_rows(decoder.rows())});
  arena.rewind(mark);
}

RetainedInputs::RetainedInputs(const TableCall& call)
    : table_(call.call, call.number, call.context.storage),
      arguments_(call.arguments),
      memory_(call.memory),
      replay_(call.call.aggref, call.context.workspace),
      unwritten_groups_(call.memory),
      forgotten_(call.memory) {}

void RetainedInputs::add(const TableInput& input, engine::Arena& /*arena*/) {
  if (input.weights != nullptr) throw std::logic_error("this aggregate takes no weighted rows");
  if (!unwritten_) {
    std::vector<engine::Layout> layouts;
    std::ranges::transform(table_.types(), std::back_inserter(layouts), &pg::ValueType::layout);
    unwritten_.emplace(layouts, memory_);
  }
  unwritten_->append(input.inputs, input.rows);
  for (const engine::Row row : input.rows)
    unwritten_groups_.push_back(static_cast<int64>(input.group_ids.values[row]));
}

void RetainedInputs::flush(engine::Arena& arena) {
  std::vector<engine::RowStore::Index> order(unwritten_groups_.size());
  std::iota(order.begin(), order.end(), 0);
  const auto group_of = [&](engine::RowStore::Index index) { return unwritten_groups_[index]; };
  std::ranges::sort(forgotten_);
  std::erase_if(order, [&](engine::RowStore::Index index) {
    return std::ranges::binary_search(forgotten_, group_of(index));
  });
  forgotten_.clear();
  std::ranges::stable_sort(order, {}, group_of);
  for (auto first = order.begin(); first != order.end();) {
    const int64 group = group_of(*first);
    const auto last = std::ranges::upper_bound(first, order.end(), group, {}, group_of);
    each_chunk(
        {first, last}, engine::kBatchRows, arena,
        [&](std::span<const engine::RowStore::Index> indexes) { write(group, indexes, arena); });
    first = last;
  }
  unwritten_.reset();
  unwritten_groups_.clear();
  unwritten_groups_.shrink_to_fit();
  pg::call(CommandCounterIncrement);
}

void RetainedInputs::write(int64 group_id, std::span<const engine::RowStore::Index> indexes,
                           engine::Arena& arena) {
  const auto count = static_cast<engine::Row>(indexes.size());
  engine::BatchBuilder builder;
  std::vector<engine::Column> columns;
  for (const pg::ValueType& type : table_.types()) {
    columns.push_back(unwritten_->fetch(builder.add_column(type.stored_layout()), indexes.data(),
                                        engine::all_rows(count), count, arena));
  }
  const pg::OwnedContext scratch("pg_weir inputs");
  std::string stored;
  pg::call_in(scratch.get(), [&] {
    for (engine::Row row = 0; row < count; ++row) {
      for (std::size_t i = 0; i < columns.size(); ++i) {
        pg::append_value(builder, i, table_.types()[i], columns[i].values[row],
                         columns[i].is_null(row));
      }
      builder.end_row();
    }
    for (std::size_t begin = 0; begin < count;) {
      const std::size_t end = builder.slice_end(begin, count, kBatchBytes);
      stored.clear();
      builder.encode(std::exchange(begin, end), end, stored);
      table_.append(group_id, stored);
    }
  });
}

void RetainedInputs::forget(engine::GroupId /*group*/, int64 id) {
  forgotten_.push_back(id);
  pg::call([&] { table_.erase(id); });
}

engine::Column RetainedInputs::finish(std::span<const engine::GroupId> groups,
                                      std::span<const int64> ids,
                                      std::span<const engine::Column> direct,
                                      engine::Arena& arena) {
  return finish_each(groups.size(), arena, [&](engine::Row row) {
    replay_.begin();
    table_.read(ids[groups[row]], SnapshotSelf, arena, [&](const engine::Batch& inputs) {
      replay_.add(evaluate_all(arguments_, inputs, inputs.selection, arena), inputs.selection);
    });
    return replay_.finish(direct, row, arena);
  });
}

}  // namespace weir::runtime
