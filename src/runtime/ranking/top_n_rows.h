// The rows of a top-N: what is stored of each, and their order. An image (runtime/row_image.h) has
// the sort keys, then the tie column if there is one, and then the other columns that are read
// later.
#pragma once

#include "engine/ranking/rank_trees.h"
#include "pg/value_order.h"
#include "plan/top_n.h"
#include "runtime/operator.h"
#include "runtime/row_image.h"

namespace weir::runtime {

class TopNRows final : public engine::RowOrder {
 public:
  TopNRows(const plan::TopN& top, const plan::Stage& stage, const Context& context);

  // The types whose values only the server can compare.
  [[nodiscard]] std::vector<std::string> fallbacks() const;

  // A row of a batch, which is good until the next call.
  const engine::RankedRow& row_of(const engine::Batch& batch, engine::Row row);

  // By the sort keys alone.
  int compare(const engine::Batch& batch, engine::Row row, const engine::RankedRow& other) {
    for (std::size_t i = 0; i < sort_keys_; ++i) {
      const engine::Column& column = batch.columns[columns_[i]];
      if (const int order =
              compare(keys_[i], {column.values[row], column.is_null(row)}, other.keys[i]))
        return order;
    }
    return 0;
  }

  int compare(const engine::RankedRow& left, const engine::RankedRow& right) override;
  bool are_peers(const engine::RankedRow& left, const engine::RankedRow& right) override;
  const engine::SortValue* keys_of(std::string_view image, engine::Arena& arena) override;

  // Fills in the plan's columns from images.
  void read(std::span<const std::string_view> images, std::span<engine::Column> columns,
            engine::Arena& arena) const;

 private:
  static int compare(const pg::ValueOrder& key, engine::SortValue left, engine::SortValue right) {
    return key.compare({left.value, left.is_null}, {right.value, right.is_null});
  }
  int compare_keys(const engine::RankedRow& left, const engine::RankedRow& right,
                   std::size_t count);

  template <typename Body>
  auto call_server(Body body);

  const plan::Plan& plan_;
  bool ties_by_arrival_;
  std::size_t sort_keys_;
  std::vector<int> columns_;  // those of an image
  RowImages images_;
  std::vector<pg::ValueOrder> keys_;  // the sort keys and the tie column
  pg::OwnedContext garbage_{"pg_weir top-N"};

  std::string image_;
  std::vector<engine::SortValue> values_;
  engine::RankedRow row_;
};

}  // namespace weir::runtime
