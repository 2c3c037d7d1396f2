#include "engine/kernels/once_per_value.h"

#include <utility>

#include "engine/column_ops.h"
#include "engine/selection.h"

namespace weir::engine {
namespace {

bool is_variable(const Argument& argument) { return !argument.is_constant; }

// The one argument that varies, if its dictionary is small enough to be worth the detour.
const Column* dictionary_argument(const Call& call) {
  if (std::count_if(call.arguments.begin(), call.arguments.end(), is_variable) != 1) return nullptr;
  const Column& column =
      std::find_if(call.arguments.begin(), call.arguments.end(), is_variable)->column;
  const bool pays = column.codes != nullptr && column.dictionary.size() < call.rows.size();
  return pays ? &column : nullptr;
}

// Rows with the same value share a slot: their code, or for a null the one after the last code.
class Slots {
 public:
  explicit Slots(const Column& column) : column_(column) {}

  [[nodiscard]] std::size_t size() const { return column_.dictionary.size() + 1; }
  [[nodiscard]] std::size_t of(Row row) const {
    return column_.is_null(row) ? column_.dictionary.size() : column_.codes[row];
  }

  // The first row of each slot that is in use.
  [[nodiscard]] Selection first_rows(Selection rows, Arena& arena) const {
    bool* seen = arena.filled(size(), false);
    Row* first = arena.allocate<Row>(size());
    const std::size_t possible = column_.nulls == nullptr ? size() - 1 : size();
    std::size_t count = 0;
    for (const Row row : rows) {
      first[count] = row;
      count += std::exchange(seen[of(row)], true) ? 0 : 1;
      if (count == possible) break;
    }
    return {first, count};
  }

 private:
  Column column_;
};

class OncePerValue final : public Function {
 public:
  explicit OncePerValue(FunctionPtr function) : function_(std::move(function)) {}

  Column apply(const Call& call) override {
    if (const Column* column = dictionary_argument(call)) return by_entry(call, Slots(*column));
    if (call.rows.size() < 2 ||
        std::any_of(call.arguments.begin(), call.arguments.end(), is_variable)) {
      return function_->apply(call);
    }
    const Row row = call.rows.front();
    const Column one = function_->apply(call.only(call.rows.first(1)));
    const bool is_null = one.is_null(row);
    return constant_column(is_null ? 0 : one.values[row], is_null, call.batch_rows, call.arena);
  }

  Selection select(const Call& call) override {
    const Column* column = dictionary_argument(call);
    if (column == nullptr) return Function::select(call);
    const Slots slots(*column);
    bool* passes = call.arena.filled(slots.size(), false);
    for (const Row row : function_->select(call.only(slots.first_rows(call.rows, call.arena)))) {
      passes[slots.of(row)] = true;
    }
    return keep_rows(call.rows, call.arena, [&](Row row) { return passes[slots.of(row)]; });
  }

 private:
  Column by_entry(const Call& call, const Slots& slots) {
    const Selection samples = slots.first_rows(call.rows, call.arena);
    const Column sampled = function_->apply(call.only(samples));

    // The results are the dictionary of the new column, so a function of this one is spared too.
    constexpr std::uint16_t kNull = 0xFFFF;
    static_assert(kBatchRows < kNull);
    auto* code_of = call.arena.allocate<std::uint16_t>(slots.size());
    Word* entries = call.arena.filled<Word>(samples.size(), 0);
    std::uint16_t size = 0;
    for (const Row row : samples) {
      code_of[slots.of(row)] = sampled.is_null(row) ? kNull : size;
      if (!sampled.is_null(row)) entries[size++] = sampled.values[row];
    }

    Word* values = call.arena.allocate<Word>(call.batch_rows);
    auto* codes = call.arena.filled<std::uint16_t>(call.batch_rows, 0);
    auto* nulls = call.arena.filled<std::uint8_t>(call.batch_rows, 0);
    for (const Row row : call.rows) {
      const std::uint16_t code = code_of[slots.of(row)];
      nulls[row] = code == kNull ? 1 : 0;
      codes[row] = code == kNull ? 0 : code;
      values[row] = entries[codes[row]];
    }
    if (size == 0) return {values, nulls};
    return {values, size == samples.size() ? nullptr : nulls, codes, {entries, size}};
  }

  FunctionPtr function_;
};

}  // namespace

FunctionPtr once_per_value(FunctionPtr function) {
  return std::make_unique<OncePerValue>(std::move(function));
}

}  // namespace weir::engine
