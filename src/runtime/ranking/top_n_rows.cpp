#include "runtime/ranking/top_n_rows.h"

#include <utility>

#include "engine/aggregates/typed_aggregate.h"

extern "C" {
#include "utils/builtins.h"
}

namespace weir::runtime {
namespace {

using engine::RankedRow;
using engine::SortValue;

std::vector<int> image_columns(const plan::TopN& top, const plan::Stage& stage) {
  std::vector<int> columns;
  for (const plan::TopN::SortKey& key : top.order) columns.push_back(key.column);
  if (top.tie_column >= 0) columns.push_back(top.tie_column);
  return with_carried(std::move(columns), stage);
}

}  // namespace

TopNRows::TopNRows(const plan::TopN& top, const plan::Stage& stage, const Context& context)
    : plan_(*context.plan),
      ties_by_arrival_(top.ties_by_arrival),
      sort_keys_(top.order.size()),
      columns_(image_columns(top, stage)),
      images_(types_of(columns_, plan_)) {
  for (const plan::TopN::SortKey& key : top.order) {
    keys_.push_back(pg::call_in(context.memory.get(), [&] {
      return pg::ValueOrder(plan_.columns[key.column], key.order, key.nulls_first, garbage_.get());
    }));
  }
  if (top.tie_column >= 0) keys_.emplace_back();
  values_.resize(keys_.size());
}

std::vector<std::string> TopNRows::fallbacks() const {
  std::vector<std::string> found;
  for (std::size_t i = 0; i < keys_.size(); ++i) {
    if (keys_[i].method() != pg::ValueOrder::Method::kServer) continue;
    found.push_back(std::string("order of ") +
                    pg::call([&] { return format_type_be(plan_.columns[columns_[i]].type); }));
  }
  return found;
}

// Frees what the last call left behind.
template <typename Body>
auto TopNRows::call_server(Body body) {
  garbage_.reset();
  return pg::call_in(garbage_.get(), body);
}

const RankedRow& TopNRows::row_of(const engine::Batch& batch, engine::Row row) {
  image_.clear();
  call_server([&] {
    for (std::size_t i = 0; i < columns_.size(); ++i) {
      const engine::Column& column = batch.columns[columns_[i]];
      images_.append(i, {column.values[row], column.is_null(row)}, image_);
      if (i < values_.size()) values_[i] = {column.values[row], column.is_null(row)};
    }
  });
  return row_ = {image_, values_.data()};
}

int TopNRows::compare_keys(const RankedRow& left, const RankedRow& right, std::size_t count) {
  for (std::size_t i = 0; i < count; ++i) {
    if (const int order = compare(keys_[i], left.keys[i], right.keys[i])) return order;
  }
  return 0;
}

int TopNRows::compare(const RankedRow& left, const RankedRow& right) {
  const int order = compare_keys(left, right, keys_.size());
  return order != 0 || ties_by_arrival_ ? order : left.image.compare(right.image);
}

bool TopNRows::are_peers(const RankedRow& left, const RankedRow& right) {
  return compare_keys(left, right, sort_keys_) == 0;
}

const SortValue* TopNRows::keys_of(std::string_view image, engine::Arena& arena) {
  auto* values = arena.filled(keys_.size(), SortValue{0, true});
  engine::ByteReader in(image);
  call_server([&] {
    for (std::size_t i = 0; i < keys_.size(); ++i) {
      if (engine::load_flag(in)) continue;
      const pg::ValueType& type = plan_.columns[columns_[i]];
      values[i] = {pg::import_value(type, pg::load_value(type, in), arena)};
    }
  });
  return values;
}

void TopNRows::read(std::span<const std::string_view> images, std::span<engine::Column> columns,
                    engine::Arena& arena) const {
  const std::span<engine::Column> stored = images_.read(images, arena);
  for (std::size_t i = 0; i < columns_.size(); ++i) columns[columns_[i]] = stored[i];
}

}  // namespace weir::runtime
