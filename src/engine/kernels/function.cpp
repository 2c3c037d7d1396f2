#include "engine/kernels/function.h"

#include <functional>

#include "engine/column_ops.h"
#include "engine/selection.h"

namespace weir::engine {
namespace {

class CallExpression final : public Expression {
 public:
  CallExpression(FunctionPtr function, Expressions arguments)
      : function_(std::move(function)), arguments_(std::move(arguments)) {}

  Column evaluate(const Batch& batch, Selection rows, Arena& arena) override {
    return function_->apply(prepare(batch, rows, arena));
  }

  Selection select(const Batch& batch, Selection rows, Arena& arena) override {
    return function_->select(prepare(batch, rows, arena));
  }

 private:
  Call prepare(const Batch& batch, Selection rows, Arena& arena) {
    auto* values = arena.allocate<Argument>(arguments_.size());
    for (std::size_t i = 0; i < arguments_.size(); ++i) {
      const std::optional<Word> constant = arguments_[i]->constant();
      std::construct_at(values + i, constant
                                        ? Argument{{}, *constant, true}
                                        : Argument{arguments_[i]->evaluate(batch, rows, arena)});
    }
    return {{values, arguments_.size()}, batch.rows, rows, arena};
  }

  FunctionPtr function_;
  Expressions arguments_;
};

}  // namespace

Column Call::column(std::size_t argument) const {
  const Argument& source = arguments[argument];
  return source.is_constant ? constant_column(source.constant, false, batch_rows, arena)
                            : source.column;
}

Selection Call::complete_rows() const {
  Selection complete = rows;
  for (const Argument& argument : arguments) {
    complete = non_null_rows(argument.column, complete, arena);
  }
  return complete;
}

const std::uint8_t* Call::strict_nulls() const {
  const std::uint8_t* nulls = nullptr;
  for (const Argument& argument : arguments) {
    const std::uint8_t* more = argument.column.nulls;
    if (more == nullptr) continue;
    if (nulls == nullptr) {
      nulls = more;
    } else {
      auto* either = arena.allocate<std::uint8_t>(batch_rows);
      std::transform(nulls, nulls + batch_rows, more, either, std::bit_or<std::uint8_t>{});
      nulls = either;
    }
  }
  return nulls;
}

Selection Function::select(const Call& call) {
  return true_rows(apply(call), call.rows, call.arena);
}

ExpressionPtr make_call(FunctionPtr function, Expressions arguments) {
  return std::make_unique<CallExpression>(std::move(function), std::move(arguments));
}

}  // namespace weir::engine
