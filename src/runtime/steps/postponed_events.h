// The few events of each batch that concern a query are saved up, and given to it as one batch. A
// turn costs about as much as a hundred events, and among thousands of queries each gets one or
// two.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "stream/merged_reader.h"

namespace weir::runtime {

// For one stream. Queries are numbered from 0. Methods throw.
class PostponedEvents {
 public:
  explicit PostponedEvents(std::size_t queries) : saved_(queries) {}

  // Keeps a copy of the batch, and then some of its rows for each query.
  void begin(const stream::EventBatch& events);
  void add(std::size_t query, engine::Row first, engine::Selection rows);

  [[nodiscard]] bool is_full() const;

  // Passes on a query's events, in order, and forgets them.
  using Deliver = std::function<void(std::size_t query, const stream::Delivery&)>;
  void release(std::size_t query, const Deliver& deliver);
  void release_all(const Deliver& deliver);

 private:
  std::vector<std::unique_ptr<stream::EventBatch>> batches_;
  std::unique_ptr<stream::EventBatch> gathered_;
  std::vector<std::vector<stream::EventBatch::Origin>> saved_;  // by query
  std::size_t bytes_ = 0;
};

}  // namespace weir::runtime
