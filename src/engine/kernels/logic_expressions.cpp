#include "engine/kernels/logic_expressions.h"

#include "engine/selection.h"

namespace weir::engine {
namespace {

// AND, which a false term decides, or OR, which a true one does. A term's memory is given back
// once it has been read, so that a long list of them works in the same few cache lines.
class Junction : public Expression {
 public:
  Junction(Expressions terms, bool decisive) : terms_(std::move(terms)), decisive_(decisive) {}

  Column evaluate(const Batch& batch, Selection rows, Arena& arena) final {
    Word* values = arena.filled<Word>(batch.rows, decisive_ ? 0 : 1);
    auto* nulls = arena.filled<std::uint8_t>(batch.rows, 0);
    Row* undecided = arena.allocate<Row>(rows.size());
    const Arena::Mark mark = arena.mark();
    bool nullable = false;
    for (const ExpressionPtr& term : terms_) {
      if (rows.empty()) break;
      const Column column = term->evaluate(batch, rows, arena);
      nullable = nullable || column.nulls != nullptr;
      rows = keep_rows(rows, undecided, [&](Row row) {
        const bool is_null = column.is_null(row);
        const bool decides = !is_null && (column.values[row] != 0) == decisive_;
        values[row] = decides == decisive_ ? 1 : 0;
        nulls[row] = !decides && (is_null || nulls[row] != 0) ? 1 : 0;
        return !decides;
      });
      arena.rewind(mark);
    }
    return {values, nullable ? nulls : nullptr};
  }

 protected:
  [[nodiscard]] const Expressions& terms() const { return terms_; }

 private:
  Expressions terms_;
  bool decisive_;
};

class Or final : public Junction {
 public:
  explicit Or(Expressions terms) : Junction(std::move(terms), true) {}

  Selection select(const Batch& batch, Selection rows, Arena& arena) override {
    Row* buffer = arena.allocate<Row>(rows.size());
    const Arena::Mark mark = arena.mark();
    Selection unmatched = rows;
    for (const ExpressionPtr& term : terms()) {
      if (unmatched.empty()) break;
      unmatched = other_rows(unmatched, term->select(batch, unmatched, arena), buffer);
      arena.rewind(mark);
    }
    return other_rows(rows, unmatched, arena.allocate<Row>(rows.size()));
  }
};

class Filter final : public Junction {
 public:
  explicit Filter(Expressions terms) : Junction(std::move(terms), false) {}

  Selection select(const Batch& batch, Selection rows, Arena& arena) override {
    for (const ExpressionPtr& term : terms()) {
      if (rows.empty()) break;
      rows = term->select(batch, rows, arena);
    }
    return rows;
  }
};

class Not final : public Expression {
 public:
  explicit Not(ExpressionPtr operand) : operand_(std::move(operand)) {}

  Column evaluate(const Batch& batch, Selection rows, Arena& arena) override {
    const Column column = operand_->evaluate(batch, rows, arena);
    Word* values = arena.allocate<Word>(batch.rows);
    for_each_row(rows, [&](std::size_t row) { values[row] = column.values[row] ^ 1U; });
    return {values, column.nulls};
  }

 private:
  ExpressionPtr operand_;
};

// A test that is never null. `Holds` maps a column and a row to its outcome.
template <typename Holds>
class Test final : public Expression {
 public:
  Test(ExpressionPtr operand, Holds holds) : operand_(std::move(operand)), holds_(holds) {}

  Column evaluate(const Batch& batch, Selection rows, Arena& arena) override {
    const Column column = operand_->evaluate(batch, rows, arena);
    Word* values = arena.allocate<Word>(batch.rows);
    for (const Row row : rows) values[row] = holds_(column, row) ? 1 : 0;
    return {values};
  }

  Selection select(const Batch& batch, Selection rows, Arena& arena) override {
    const Column column = operand_->evaluate(batch, rows, arena);
    return keep_rows(rows, arena, [&](Row row) { return holds_(column, row); });
  }

 private:
  ExpressionPtr operand_;
  Holds holds_;
};

template <typename Holds>
ExpressionPtr make_test(ExpressionPtr operand, Holds holds) {
  return std::make_unique<Test<Holds>>(std::move(operand), holds);
}

}  // namespace

ExpressionPtr make_and(Expressions terms) {
  return std::make_unique<Junction>(std::move(terms), false);
}

ExpressionPtr make_or(Expressions terms) { return std::make_unique<Or>(std::move(terms)); }

ExpressionPtr make_filter(Expressions terms) { return std::make_unique<Filter>(std::move(terms)); }

ExpressionPtr make_not(ExpressionPtr operand) { return std::make_unique<Not>(std::move(operand)); }

ExpressionPtr make_null_test(ExpressionPtr operand, bool negated) {
  return make_test(std::move(operand),
                   [=](const Column& column, Row row) { return column.is_null(row) != negated; });
}

ExpressionPtr make_truth_test(ExpressionPtr operand, bool truth, bool negated) {
  return make_test(std::move(operand), [=](const Column& column, Row row) {
    return (!column.is_null(row) && (column.values[row] != 0) == truth) != negated;
  });
}

}  // namespace weir::engine
