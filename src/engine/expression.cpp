#include "engine/expression.h"

#include "engine/column_ops.h"
#include "engine/selection.h"

namespace weir::engine {
namespace {

class ColumnReference final : public Expression {
 public:
  explicit ColumnReference(std::size_t index) : index_(index) {}

  Column evaluate(const Batch& batch, Selection /*rows*/, Arena& /*arena*/) override {
    return batch.columns[index_];
  }

 private:
  std::size_t index_;
};

class Constant final : public Expression {
 public:
  explicit Constant(std::optional<Word> value) : value_(value) {}
  explicit Constant(std::string_view bytes)
      : storage_((bytes.size() / sizeof(Word)) + 1), value_(to_word(storage_.data())) {
    std::memcpy(storage_.data(), bytes.data(), bytes.size());
  }

  Column evaluate(const Batch& batch, Selection /*rows*/, Arena& arena) override {
    return constant_column(value_.value_or(0), !value_.has_value(), batch.rows, arena);
  }

  Selection select(const Batch& /*batch*/, Selection rows, Arena& /*arena*/) override {
    return value_.value_or(0) != 0 ? rows : Selection{};
  }

  [[nodiscard]] std::optional<Word> constant() const override { return value_; }

 private:
  std::vector<Word> storage_;  // words, for their alignment
  std::optional<Word> value_;
};

}  // namespace

Selection Expression::select(const Batch& batch, Selection rows, Arena& arena) {
  return true_rows(evaluate(batch, rows, arena), rows, arena);
}

ExpressionPtr make_column(std::size_t index) { return std::make_unique<ColumnReference>(index); }

ExpressionPtr make_null() { return std::make_unique<Constant>(std::nullopt); }

ExpressionPtr make_constant(Word value) { return std::make_unique<Constant>(value); }

ExpressionPtr make_constant_bytes(std::string_view bytes) {
  return std::make_unique<Constant>(bytes);
}

}  // namespace weir::engine
