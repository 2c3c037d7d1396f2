// A query's shed_by, compiled for one of its streams. Use it as the query's owner.
#pragma once

#include "runtime/operator.h"
#include "runtime/ranking/scores.h"
#include "stream/event_batch.h"

namespace weir::runtime {

class ShedBy {
 public:
  // Checks that the owner may compute it.
  ShedBy(const char* text, Oid stream, Context& context);

  // For so many events from `first` on; the most valued has the least. One for which the expression
  // fails gets the least of all, so that no event is lost to an error.
  const std::uint64_t* ranks(stream::EventBatch& events, engine::Row first, engine::Row count,
                             engine::Arena& arena);

 private:
  Context& context_;
  std::vector<AttrNumber> attributes_;  // by the expression's columns
  engine::ExpressionPtr value_;
  std::optional<Scores> scores_;
};

}  // namespace weir::runtime
