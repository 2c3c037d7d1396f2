#include "runtime/top_n_rows.h"

#include <algorithm>

#include "engine/numeric_order.h"
#include "engine/typed_aggregate.h"

extern "C" {
#include "catalog/pg_type_d.h"
#include "utils/builtins.h"
#include "utils/float.h"
#include "utils/typcache.h"
}

namespace weir::runtime {
namespace {

using engine::RankedRow;
using engine::SortValue;

std::vector<int> image_columns(const plan::TopN& top, const plan::Stage& stage) {
  std::vector<int> columns;
  for (const plan::TopN::SortKey& key : top.order) columns.push_back(key.column);
  if (top.tie_column >= 0) columns.push_back(top.tie_column);
  for (int column = -1; (column = bms_next_member(stage.carried, column)) >= 0;) {
    if (std::ranges::count(columns, column) == 0) columns.push_back(column);
  }
  return columns;
}

std::vector<pg::ValueType> types_of(const std::vector<int>& columns, const plan::Plan& plan) {
  std::vector<pg::ValueType> types(columns.size());
  std::ranges::transform(columns, types.begin(), [&](int each) { return plan.columns[each]; });
  return types;
}

}  // namespace

TopNRows::TopNRows(const plan::TopN& top, const plan::Stage& stage, const Context& context)
    : plan_(*context.plan),
      ties_by_arrival_(top.ties_by_arrival),
      sort_keys_(top.order.size()),
      columns_(image_columns(top, stage)),
      images_(types_of(columns_, plan_)) {
  for (const plan::TopN::SortKey& key : top.order) {
    keys_.push_back(
        pg::call_in(context.memory.get(), [&] { return prepare(key, plan_.columns[key.column]); }));
  }
  if (top.tie_column >= 0) keys_.emplace_back();
  values_.resize(keys_.size());
}

// Raises.
TopNRows::Key TopNRows::prepare(const plan::TopN::SortKey& key, const pg::ValueType& type) {
  const TypeCacheEntry* own = lookup_type_cache(type.base, TYPECACHE_LT_OPR | TYPECACHE_GT_OPR);
  const bool descends = key.order == own->gt_opr;
  switch (descends || key.order == own->lt_opr ? type.base : InvalidOid) {
    case BOOLOID:
    case INT2OID:
    case INT4OID:
    case INT8OID:
    case DATEOID:
    case TIMEOID:
    case TIMESTAMPOID:
    case TIMESTAMPTZOID:
      return {Method::kInteger, descends, key.nulls_first};
    case FLOAT8OID:
      return {Method::kFloat8, descends, key.nulls_first};
    case NUMERICOID:
      return {Method::kNumeric, descends, key.nulls_first};
    default:
      break;
  }
  auto* support = pg::make<SortSupportData>();
  support->ssup_cxt = CurrentMemoryContext;
  support->ssup_collation = type.collation;
  PrepareSortSupportFromOrderingOp(key.order, support);
  return {Method::kServer, support->ssup_reverse, key.nulls_first, support};
}

std::vector<std::string> TopNRows::fallbacks() const {
  std::vector<std::string> found;
  for (std::size_t i = 0; i < keys_.size(); ++i) {
    if (keys_[i].method != Method::kServer) continue;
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

int TopNRows::compare_values(const Key& key, engine::Word left, engine::Word right) {
  if (key.method == Method::kFloat8)
    return float8_cmp_internal(DatumGetFloat8(left), DatumGetFloat8(right));
  if (key.method == Method::kServer)
    return call_server([&] { return key.support->comparator(left, right, key.support); });
  const std::weak_ordering order =
      engine::compare_numeric(engine::payload(left), engine::payload(right));
  return std::is_lt(order) ? -1 : std::is_gt(order) ? 1 : 0;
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
