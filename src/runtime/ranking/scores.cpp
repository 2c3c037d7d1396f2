#include "runtime/ranking/scores.h"

extern "C" {
#include "utils/builtins.h"
#include "utils/typcache.h"
}

namespace weir::runtime {

using Method = pg::ValueOrder::Method;

Scores::Scores(const char* shape, std::span<const pg::ValueType> types, MemoryContext memory)
    : rules{engine::Preference::of_shape(shape).value(), {}} {
  for (const pg::ValueType& type : types) {
    orders_.push_back(pg::call_in(memory, [&] {
      return pg::ValueOrder(type, lookup_type_cache(type.base, TYPECACHE_LT_OPR)->lt_opr, false,
                            garbage_.get());
    }));
    if (orders_.back().method() == Method::kServer)
      fallbacks_.push_back(std::string("order of ") +
                           pg::call([&] { return format_type_be(type.type); }));
    flips_.push_back(rules.preference.prefers_more(flips_.size()) ? ~std::uint64_t{0} : 0);
    rules.layouts.push_back(type.layout());
  }
  rules.preference.compare_values_by([this](std::size_t i, engine::Word left, engine::Word right) {
    return orders_[i].compare({left, false}, {right, false});
  });
}

const engine::Score* Scores::of(std::span<const engine::Column> columns, engine::Selection rows,
                                engine::Arena& arena) const {
  auto* scores = arena.allocate<engine::Score>(rows.empty() ? 0 : (rows.back() + 1) * width());
  for (std::size_t i = 0; i < width(); ++i) {
    const engine::Column& column = columns[i];
    for (const engine::Row row : rows)
      scores[row * width() + i] =
          column.is_null(row) ? engine::kNullScore : of(i, column.values[row]);
  }
  return scores;
}

}  // namespace weir::runtime
