#include "runtime/steps/postponed_events.h"

#include <algorithm>

#include "runtime/operator.h"

namespace weir::runtime {
namespace {

// A guess at what the columns that get decoded add to an event.
constexpr std::size_t kDecodedBytes = 40;

}  // namespace

void PostponedEvents::begin(const stream::EventBatch& events) {
  batches_.push_back(events.copy());
  if (!gathered_) gathered_ = events.copy();
  bytes_ += 2 * events.stored_bytes() + kDecodedBytes * events.rows();
}

void PostponedEvents::add(std::size_t query, engine::Row first, engine::Selection rows) {
  for (const engine::Row row : rows) saved_[query].push_back({batches_.back().get(), first + row});
  bytes_ += rows.size() * sizeof(stream::EventBatch::Origin);
}

bool PostponedEvents::is_full() const { return bytes_ > state_memory_bytes() / 4; }

void PostponedEvents::release(std::size_t query, const Deliver& deliver) {
  for (std::span rest = saved_[query]; !rest.empty();) {
    const auto rows =
        static_cast<engine::Row>(std::min<std::size_t>(rest.size(), engine::kBatchRows));
    gathered_->gather(rest.first(rows));
    deliver(query,
            {stream::Delivery::Kind::kEvents, gathered_->stream(), gathered_.get(), 0, rows});
    rest = rest.subspan(rows);
  }
  saved_[query].clear();
}

void PostponedEvents::release_all(const Deliver& deliver) {
  for (std::size_t query = 0; !batches_.empty() && query < saved_.size(); ++query)
    release(query, deliver);
  batches_.clear();
  bytes_ = 0;
}

}  // namespace weir::runtime
