// Runs expressions over columns of plain values, and checks what holds for every expression.
#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <optional>
#include <random>
#include <vector>

#include "engine/kernels/function.h"

namespace weir::engine {

using Value = std::optional<Word>;
using Values = std::vector<Value>;
using Rows = std::vector<Row>;

template <typename... Items>
Expressions expressions(Items... items) {
  Expressions list;
  (list.push_back(std::move(items)), ...);
  return list;
}

// A function of one row at a time, which records the rows that it is asked for.
class SpyFunction final : public Function {
 public:
  using Compute = std::function<Value(const Values&)>;
  SpyFunction(Rows& seen, Compute compute) : seen_(seen), compute_(std::move(compute)) {}

  Column apply(const Call& call) override {
    Word* values = call.arena.filled<Word>(call.batch_rows, 0xBAD);
    auto* nulls = call.arena.filled<std::uint8_t>(call.batch_rows, 1);
    for (const Row row : call.rows) {
      Values arguments;
      for (const Argument& argument : call.arguments) {
        arguments.push_back(argument.is_null(row) ? Value{} : argument.value(row));
      }
      const Value result = compute_(arguments);
      values[row] = result.value_or(0xBAD);
      nulls[row] = result ? 0 : 1;
      seen_.push_back(row);
    }
    return {values, nulls};
  }

 private:
  Rows& seen_;
  Compute compute_;
};

class ExpressionFixture : public testing::Test {
 protected:
  // Sets the batch, with all rows selected. A null's word is one that cannot be dereferenced.
  void load(std::vector<Values> values) {
    arena.reset();
    data = std::move(values);
    const auto count = static_cast<Row>(data.front().size());
    columns.clear();
    for (const Values& column : data) {
      Word* words = arena.allocate<Word>(count);
      auto* nulls = arena.allocate<std::uint8_t>(count);
      for (Row row = 0; row < count; ++row) {
        words[row] = column[row].value_or(0xBAD);
        nulls[row] = column[row] ? 0 : 1;
      }
      columns.push_back({words, std::count(nulls, nulls + count, 1) > 0 ? nulls : nullptr});
    }
    batch = {.rows = count, .columns = columns};
    rows.assign(all_rows(count).begin(), all_rows(count).end());
  }

  // Random columns of values below `limit`. Some have nulls, and some batches a sparse selection.
  void load_random(std::size_t width, Word limit) {
    std::vector<Values> values(width, Values(1 + (random() % 200)));
    for (Values& column : values) {
      const bool nullable = random() % 3 != 0;
      for (Value& value : column) {
        if (!nullable || random() % 4 != 0) value = random() % limit;
      }
    }
    load(std::move(values));
    if (random() % 2 == 0) thin_out();
  }

  void thin_out() {
    std::erase_if(rows, [&](Row) { return random() % 3 == 0; });
  }

  // A column, which records the rows at which it is evaluated.
  static ExpressionPtr spy(std::size_t column, Rows& seen) {
    return make_call(std::make_unique<SpyFunction>(seen, [](const Values& in) { return in[0]; }),
                     expressions(make_column(column)));
  }

  Rows rows_where(const std::function<bool(Row)>& test) const {
    Rows kept;
    std::copy_if(rows.begin(), rows.end(), std::back_inserter(kept), test);
    return kept;
  }

  void expect_values(Expression& expression, const std::function<Value(Row)>& model) {
    const Column result = expression.evaluate(batch, rows, arena);
    for (const Row row : rows) {
      ASSERT_EQ(result.is_null(row) ? Value{} : result.values[row], model(row)) << "row " << row;
      if (result.codes == nullptr || result.is_null(row)) continue;
      ASSERT_LT(result.codes[row], result.dictionary.size());
      ASSERT_EQ(result.dictionary[result.codes[row]], result.values[row]) << "row " << row;
    }
  }

  void expect_selection(Expression& expression, const std::function<Value(Row)>& model) {
    const Selection selected = expression.select(batch, rows, arena);
    EXPECT_EQ(Rows(selected.begin(), selected.end()),
              rows_where([&](Row row) { return model(row) == Word{1}; }));
  }

  void expect_booleans(Expression& expression, const std::function<Value(Row)>& model) {
    expect_values(expression, model);
    expect_selection(expression, model);
  }

  static constexpr int kRounds = 200;

  std::mt19937_64 random{20240229};
  Arena arena;
  std::vector<Values> data;
  std::vector<Column> columns;
  Batch batch;
  Rows rows;
};

}  // namespace weir::engine
