#include "engine/kernels/conditional_expressions.h"

#include "engine/selection.h"

namespace weir::engine {
namespace {

// A column that is put together from several expressions, each giving some of its rows.
class Patchwork {
 public:
  Patchwork(const Batch& batch, Arena& arena)
      : batch_(batch), arena_(arena), values_(arena.allocate<Word>(batch.rows)) {}

  void fill(Expression& source, Selection rows) {
    if (rows.empty()) return;
    if (const std::optional<Word> constant = source.constant()) {
      for (const Row row : rows) values_[row] = *constant;
    } else {
      fill(source.evaluate(batch_, rows, arena_), rows);
    }
  }

  void fill(const Column& source, Selection rows) {
    for_each_row(rows, [&](std::size_t row) { values_[row] = source.values[row]; });
    if (source.nulls == nullptr) return;
    if (nulls_ == nullptr) nulls_ = arena_.filled<std::uint8_t>(batch_.rows, 0);
    for (const Row row : rows) nulls_[row] = source.nulls[row];
  }

  [[nodiscard]] Column column() const { return {values_, nulls_}; }

 private:
  const Batch& batch_;
  Arena& arena_;
  Word* values_;
  std::uint8_t* nulls_ = nullptr;
};

Batch with_column(Batch batch, const Column& column, Arena& arena) {
  const std::size_t count = batch.columns.size();
  auto* columns = arena.allocate<Column>(count + 1);
  std::construct_at(std::uninitialized_copy_n(batch.columns.data(), count, columns), column);
  batch.columns = {columns, count + 1};
  return batch;
}

class Case final : public Expression {
 public:
  Case(ExpressionPtr operand, std::vector<CaseBranch> branches, ExpressionPtr otherwise)
      : operand_(std::move(operand)),
        branches_(std::move(branches)),
        otherwise_(std::move(otherwise)) {}

  Column evaluate(const Batch& batch, Selection rows, Arena& arena) override {
    const Batch tested =
        operand_ ? with_column(batch, operand_->evaluate(batch, rows, arena), arena) : batch;
    Patchwork result(batch, arena);
    Row* unmatched = arena.allocate<Row>(rows.size());
    for (const CaseBranch& branch : branches_) {
      if (rows.empty()) break;
      const Selection matched = branch.condition->select(tested, rows, arena);
      result.fill(*branch.result, matched);
      rows = other_rows(rows, matched, unmatched);
    }
    result.fill(*otherwise_, rows);
    return result.column();
  }

 private:
  ExpressionPtr operand_;
  std::vector<CaseBranch> branches_;
  ExpressionPtr otherwise_;
};

class CaseOperand final : public Expression {
 public:
  Column evaluate(const Batch& batch, Selection /*rows*/, Arena& /*arena*/) override {
    return batch.columns.back();
  }
};

class Coalesce final : public Expression {
 public:
  explicit Coalesce(Expressions choices) : choices_(std::move(choices)) {}

  Column evaluate(const Batch& batch, Selection rows, Arena& arena) override {
    Column choice = choices_.front()->evaluate(batch, rows, arena);
    if (choice.nulls == nullptr) return choice;
    Patchwork result(batch, arena);
    Row* missing = arena.allocate<Row>(rows.size());
    for (const ExpressionPtr& next : std::span(choices_).subspan(1)) {
      result.fill(Column{choice.values}, rows);  // its null rows are overwritten below
      rows = keep_rows(rows, missing, [&](Row row) { return choice.is_null(row); });
      if (rows.empty()) return result.column();
      choice = next->evaluate(batch, rows, arena);
    }
    result.fill(choice, rows);
    return result.column();
  }

 private:
  Expressions choices_;
};

}  // namespace

ExpressionPtr make_case(ExpressionPtr operand, std::vector<CaseBranch> branches,
                        ExpressionPtr otherwise) {
  return std::make_unique<Case>(std::move(operand), std::move(branches), std::move(otherwise));
}

ExpressionPtr make_case_operand() { return std::make_unique<CaseOperand>(); }

ExpressionPtr make_coalesce(Expressions choices) {
  return std::make_unique<Coalesce>(std::move(choices));
}

}  // namespace weir::engine
