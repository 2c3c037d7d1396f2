// Work that several queries of a step would each do on the same events is done by the first, and
// the others take its result.
//
// Operators that compute the same thing, for the same role under the same settings, hold one
// CommonWork. Its inputs are told apart by their addresses, and so must be *common columns*: those
// of the scan, or earlier results. All of it lasts for one set of deliveries.
#pragma once

#include <array>
#include <functional>
#include <memory>
#include <string>

#include "engine/expression.h"
#include "pg/server.h"

namespace weir::runtime {

struct Context;

// While there is one, results are kept.
class CommonScope {
 public:
  CommonScope();
  CommonScope(const CommonScope&) = delete;
  CommonScope& operator=(const CommonScope&) = delete;
  ~CommonScope();
};

void note_common_column(const engine::Column& column);

class CommonWork {
 public:
  struct Result {
    std::array<engine::Column, 2> columns = {};
    std::span<const std::uint32_t> numbers = {};
  };
  using Compute = std::function<Result(engine::Arena&)>;

  // The one that goes by this name.
  static std::shared_ptr<CommonWork> named(const std::string& name);

  // `compute` takes its memory from the arena that it is given, which may be `own`.
  static Result once(const std::shared_ptr<CommonWork>& work,
                     std::span<const engine::Column> inputs, const engine::Batch& batch,
                     engine::Selection rows, engine::Arena& own, const Compute& compute);

  // How long it would have taken to compute all the results that this process has taken over.
  static int64 nanoseconds_saved;

 private:
  struct Done {
    std::span<const engine::Column> inputs;
    engine::Row batch_rows;
    engine::Selection rows;
    Result result;
    int64 nanoseconds;
  };

  uint64 scope_ = 0;
  std::vector<Done> done_;
};

// A name for what a tree computes in this query: the same for equal trees. Throws.
std::string common_name(const void* tree, const Context& context);

// Returns `compiled` itself unless that can be shared. Throws.
engine::ExpressionPtr in_common(Expr* source, engine::ExpressionPtr compiled,
                                const Context& context);

}  // namespace weir::runtime
