#include "runtime/groups/tree_parts.h"

#include <algorithm>
#include <utility>

#include "engine/aggregates/typed_aggregate.h"
#include "engine/value_bytes.h"
#include "pg/nodes.h"
#include "runtime/operator.h"
#include "runtime/row_image.h"

namespace weir::runtime {
namespace {

using engine::Column;
using engine::Row;
using engine::Word;

constexpr std::size_t kPartBytes = std::size_t{1} << 20U;

}  // namespace

EntryFormat::EntryFormat(const plan::AggregateCall& call) : holds_states_(call.merges) {
  pg::call([&] {
    for (const Expr* input : pg::each<Expr>(call.inputs))
      types_.push_back(pg::value_type_of(input));
  });
}

std::string_view EntryFormat::write(std::span<const Column> inputs, Row row,
                                    std::string& buffer) const {
  if (holds_states_) return inputs[0].is_null(row) ? "" : engine::payload(inputs[0].values[row]);
  buffer.clear();
  engine::ByteWriter out(buffer);
  for (std::size_t i = 0; i < types_.size(); ++i) {
    out.varint(inputs[i].is_null(row) ? 1 : 0);
    if (!inputs[i].is_null(row))
      pg::save_value(types_[i], with_plain_nan(types_[i], inputs[i].values[row]), out);
  }
  return buffer;
}

std::span<const Column> EntryFormat::read(std::span<const Word> entries,
                                          engine::Arena& arena) const {
  const std::size_t count = entries.size();
  auto* values = arena.filled<Word>(types_.size() * count, 0);
  auto* nulls = arena.allocate<std::uint8_t>(types_.size() * count);
  for (std::size_t row = 0; row < count; ++row) {
    engine::ByteReader in(engine::payload(entries[row]));
    for (std::size_t i = 0; i < types_.size(); ++i) {
      nulls[i * count + row] = engine::load_flag(in) ? 1 : 0;
      if (nulls[i * count + row] == 0) values[i * count + row] = pg::load_value(types_[i], in);
    }
    if (in.remaining() > 0) throw engine::CorruptData("a tree's entry is too long");
  }
  auto* columns = arena.allocate<Column>(types_.size());
  for (std::size_t i = 0; i < types_.size(); ++i)
    columns[i] = {values + i * count, nulls + i * count};
  return {columns, types_.size()};
}

std::span<const Column> arguments_of(const engine::Expressions& arguments,
                                     const engine::AggregateInput& part, engine::Arena& arena) {
  const std::span inputs(arena.allocate<Column>(part.arguments.size()), part.arguments.size());
  std::ranges::copy(part.arguments, inputs.begin());
  const engine::Batch batch{static_cast<Row>(part.rows.size()), inputs, part.rows};
  return evaluate_all(arguments, batch, part.rows, arena);
}

void TreeParts::add(engine::GroupId group, const engine::TreeItem& item, bool is_state) {
  const bool of_states = is_state || format_.holds_states();
  if (of_states && item.bytes.empty()) return;
  Queue& queue = of_states ? states_ : inputs_;
  Queue& other = of_states ? inputs_ : states_;
  if (!other.groups.empty() && other.groups.back() == group) drain(other, !of_states);

  const std::size_t size = engine::kVarlenaHeaderBytes + item.bytes.size();
  if (queue.values.size() < queue.used + size) queue.values.resize(2 * queue.used + size);
  engine::write_varlena(&queue.values[queue.used], item.bytes);
  queue.rows.push_back(std::exchange(queue.used, queue.used + size));
  queue.groups.push_back(group);
  queue.weights.push_back(is_state ? 1 : item.count);
  if (queue.rows.size() == engine::kBatchRows || queue.used >= kPartBytes) drain(queue, of_states);
}

void TreeParts::drain() {
  drain(inputs_, false);
  drain(states_, true);
}

void TreeParts::drain(Queue& queue, bool of_states) {
  if (queue.rows.empty()) return;
  pg::check_for_interrupts();
  const engine::Arena::Mark mark = arena_.mark();
  for (Word& row : queue.rows) row = engine::to_word(&queue.values[row]);
  const Column saved{queue.rows.data()};
  engine::AggregateInput part{
      {&saved, 1}, engine::all_rows(queue.rows.size()), queue.groups.data()};
  if (std::ranges::any_of(queue.weights, [](engine::Weight weight) { return weight != 1; }))
    part.weights = queue.weights.data();
  const pg::OwnedContext values("pg_weir tree entries");
  if (!of_states)
    part.arguments = pg::call_in(values.get(), [&] { return format_.read(queue.rows, arena_); });
  take_(part, of_states);
  arena_.rewind(mark);
  queue.used = 0;
  queue.rows.clear();
  queue.groups.clear();
  queue.weights.clear();
}

}  // namespace weir::runtime
