// Does a query's errands over the events of one stream, in an assistant. Call all of it as the
// query's owner.
#pragma once

#include "engine/parcel.h"
#include "runtime/operators.h"
#include "stream/event_batch.h"

namespace weir::runtime {

class ErrandRunner {
 public:
  ErrandRunner(Oid stream, Context& context);
  ErrandRunner(const ErrandRunner&) = delete;
  ErrandRunner& operator=(const ErrandRunner&) = delete;
  ~ErrandRunner();

  [[nodiscard]] const plan::Errands& errands() const { return errands_; }

  void begin_step();

  // Adds the answers, whose contents go into the parcel. It stops at one that does not fit, and
  // leaves out a lookup in which an event has several matches, with all that comes after it.
  // Returns whether it had to do neither.
  bool run(stream::EventBatch& events, engine::Parcel& parcel, std::vector<Answer>& answers);

  [[nodiscard]] std::size_t cached_bytes() const;
  void release_caches();

 private:
  class Collector;

  Context& context_;
  const plan::Errands& errands_;
  std::unique_ptr<Collector> collector_;
  std::vector<std::vector<OperatorPtr>> operators_;  // by errand
};

}  // namespace weir::runtime
