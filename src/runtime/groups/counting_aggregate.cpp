#include "runtime/groups/counting_aggregate.h"

#include "engine/selection.h"
#include "pg/nodes.h"

extern "C" {
#include "utils/datum.h"
#include "utils/typcache.h"
}

namespace weir::runtime {

void HeldValue::set(const pg::ValueType& type, engine::Word value) {
  const std::size_t size = type.by_value ? sizeof value : datumGetSize(value, false, type.length);
  words_.resize(MAXALIGN(size) / sizeof value);
  std::memcpy(words_.data(),
              type.by_value ? static_cast<const void*>(&value) : engine::to_pointer(value), size);
}

void HeldValue::save(const pg::ValueType& type, engine::ByteWriter& out) const {
  pg::call([&] { pg::save_value(type, get(type), out); });
}

void HeldValue::load(const pg::ValueType& type, engine::ByteReader& in) {
  pg::call([&] {
    const Datum value = pg::load_value(type, in);
    set(type, type.by_value ? pg::sign_extend(type, value) : value);
  });
}

CountingAggregate::CountingAggregate(const TableCall& call)
    : type_(call.counts->key_types[1].value),
      memory_(call.memory),
      counts_(*call.counts, call.context, call.memory) {
  TypeCacheEntry* type = pg::call(
      [&] { return lookup_type_cache(type_.base, TYPECACHE_CMP_PROC_FINFO | TYPECACHE_LT_OPR); });
  compare_ = &type->cmp_proc_finfo;
  descending_ = pg::each<SortGroupClause>(call.call.aggref->aggorder)[0]->sortop != type->lt_opr;
}

bool CountingAggregate::is_less(engine::Word left, engine::Word right) const {
  return DatumGetInt32(FunctionCall2Coll(compare_, type_.collation, left, right)) < 0;
}

void CountingAggregate::add(const TableInput& input, engine::Arena& arena) {
  TableInput values = input;
  values.rows = engine::non_null_rows(input.inputs[0], input.rows, arena);
  if (values.rows.empty()) return;
  const ValueCounts::Added added = counts_.add(values, arena);
  pg::call([&] { counted(values, added); });
}

}  // namespace weir::runtime
