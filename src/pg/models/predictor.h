// weir.predict() over a batch. A plain query calls it with batches of one row.
#pragma once

#include "pg/function_use.h"
#include "pg/models/features.h"
#include "pg/models/named_models.h"

namespace weir::pg {

// All of this throws.
class Predictor {
 public:
  enum class Source : std::uint8_t {
    kValue,
    kName,
    // If such a model is absent or the row does not fit it, no event is to blame. The SQLSTATE says
    // so, and a continuous query then waits where it would otherwise set every event aside.
    kFixedName,
  };

  Predictor(Source source, std::unique_ptr<Features> features)
      : source_(source), features_(std::move(features)) {}

  // The first argument is the model, and the rest are the features. `rows` are those to score, and
  // their model is not null. The garbage is left in the current memory context.
  engine::Column predict(const engine::Call& call);

  // Call it before the first use in each later transaction.
  void expire() { named_.expire(); }

 private:
  SharedModel model_of(Datum argument);
  void score(const SharedModel& model, const engine::Call& call, engine::Word* results);

  Source source_;
  std::unique_ptr<Features> features_;
  NamedModels named_;
  SharedModel latest_;
  engine::models::Sheet sheet_;
};

// The kernel for a call of weir.predict(), and the expressions for its arguments; or no function,
// for any other call. A row, an array or an object that the call would only build to take apart is
// replaced by its parts.
struct PredictionCall {
  engine::FunctionPtr function;
  std::vector<Expr*> arguments;
};
PredictionCall plan_prediction(const FunctionUse& use, Workspace& workspace);

}  // namespace weir::pg
