#include "engine/kernels/kernel.h"

#include "engine/kernels/kernel_loops.h"

namespace weir::engine {
namespace {

// The call as a kernel's loops expect it.
Call kernel_call(const Call& call) {
  Call result = call.only(call.complete_rows());
  if (call.arguments.front().is_constant && call.arguments.back().is_constant) {
    Argument* arguments = call.arena.allocate<Argument>(call.arguments.size());
    std::uninitialized_copy(call.arguments.begin(), call.arguments.end(), arguments);
    arguments[0] = Argument{call.column(0)};
    result.arguments = {arguments, call.arguments.size()};
  }
  return result;
}

class KernelFunction final : public Function {
 public:
  KernelFunction(Kernel kernel, FunctionPtr exact) : kernel_(kernel), exact_(std::move(exact)) {}

  Column apply(const Call& call) override {
    Word* values = call.arena.allocate<Word>(call.batch_rows);
    const Selection declined = kernel_.compute(kernel_call(call), values);
    if (!declined.empty()) {
      const Column exact = exact_->apply(call.only(declined));
      for (const Row row : declined) values[row] = exact.values[row];
    }
    return {values, call.strict_nulls()};
  }

  Selection select(const Call& call) override {
    return kernel_.select != nullptr ? kernel_.select(kernel_call(call)) : Function::select(call);
  }

 private:
  Kernel kernel_;
  FunctionPtr exact_;
};

}  // namespace

std::optional<Kernel> find_kernel(const Signature& signature) {
  if (signature.operation <= Operation::kGreaterOrEqual) return kernels::comparison(signature);
  if (signature.left == Scalar::kNumeric || signature.result == Scalar::kNumeric) {
    return kernels::numeric_operation(signature);
  }
  if (signature.operation == Operation::kCast) return kernels::cast(signature);
  if (is_integer(signature.left) && is_integer(signature.right)) {
    return kernels::integer_arithmetic(signature);
  }
  return kernels::float_arithmetic(signature);
}

FunctionPtr make_kernel_function(Kernel kernel, FunctionPtr exact) {
  return std::make_unique<KernelFunction>(kernel, std::move(exact));
}

}  // namespace weir::engine
