#include "engine/kernels/unary_kernel.h"

#include "engine/selection.h"

namespace weir::engine {
namespace {

class UnaryFunction final : public Function {
 public:
  UnaryFunction(UnaryKernel kernel, std::size_t varying, FunctionPtr exact)
      : kernel_(std::move(kernel)), varying_(varying), exact_(std::move(exact)) {}

  Column apply(const Call& call) override {
    using enum Answer::Kind;
    const Column input = call.column(varying_);
    Word* values = call.arena.allocate<Word>(call.batch_rows);
    Answer::Kind* kinds = call.arena.filled(call.batch_rows, kValue);
    kernel_({input.values, non_null_rows(input, call.rows, call.arena), call.arena, values, kinds});

    std::uint8_t unusual = 0;
    for (std::size_t row = 0; row < call.batch_rows; ++row)
      unusual |= static_cast<std::uint8_t>(kinds[row]);
    if (unusual == 0) return {values, input.nulls};

    auto* nulls = call.arena.filled<std::uint8_t>(call.batch_rows, 0);
    for (const Row row : call.rows) nulls[row] = input.is_null(row) || kinds[row] == kNull ? 1 : 0;
    const Selection declined =
        keep_rows(call.rows, call.arena, [&](Row row) { return kinds[row] == kDeclined; });
    const Column exact = exact_->apply(call.only(declined));
    for (const Row row : declined) {
      values[row] = exact.values[row];
      nulls[row] = exact.is_null(row) ? 1 : 0;
    }
    return {values, nulls};
  }

 private:
  UnaryKernel kernel_;
  std::size_t varying_;
  FunctionPtr exact_;
};

}  // namespace

FunctionPtr make_unary_function(UnaryKernel kernel, std::size_t varying, FunctionPtr exact) {
  return std::make_unique<UnaryFunction>(std::move(kernel), varying, std::move(exact));
}

}  // namespace weir::engine
