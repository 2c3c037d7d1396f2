// percentile_disc() and percentile_cont(), exactly, at a cost that follows the change.
//
// The counts' btree holds a group's values in order. For each fraction the group keeps a bookmark
// in it: a value, and how many of its inputs are less. An input moves the wanted rank by at most
// one place from the bookmark, so finding it again is a walk no longer than the step's input.
// A bookmark's value may have left: it still divides those that are less from the others.

#include <cmath>

#include "catalog/schema.h"
#include "engine/seal.h"
#include "pg/compat.h"
#include "pg/nodes.h"
#include "pg/rows.h"
#include "runtime/groups/counting_aggregate.h"

extern "C" {
#include "catalog/pg_type.h"
#include "utils/array.h"
#include "utils/datum.h"
#include "utils/fmgroids.h"
#include "utils/fmgrprotos.h"
#include "utils/lsyscache.h"
}

namespace weir::runtime {
namespace {

using engine::GroupId;

// Raises.
double checked_fraction(Datum value) {
  const double fraction = DatumGetFloat8(value);
  if (!(fraction >= 0 && fraction <= 1)) {
    ereport(ERROR, errcode(ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE),
            errmsg("percentile value %g is not between 0 and 1", fraction));
  }
  return fraction;
}

// The value that is `part` of the way from one to the other. Raises.
Datum interpolate(Oid type, Datum from, Datum to, double part) {
  if (type == FLOAT8OID) {
    return Float8GetDatum(DatumGetFloat8(from) +
                          part * (DatumGetFloat8(to) - DatumGetFloat8(from)));
  }
  const Datum way = DirectFunctionCall2(interval_mul, DirectFunctionCall2(interval_mi, to, from),
                                        Float8GetDatum(part));
  return DirectFunctionCall2(interval_pl, way, from);
}

class Percentile final : public CountingAggregate {
 public:
  explicit Percentile(const TableCall& call)
      : CountingAggregate(call), state_column_(call.counts->state_column), groups_(call.memory) {
    const Aggref* aggref = call.call.aggref;
    pg::call([&] {
      continuous_ = strcmp(get_func_name(aggref->aggfnoid), "percentile_cont") == 0;
      takes_array_ =
          exprType(static_cast<Node*>(linitial(aggref->aggdirectargs))) == FLOAT8ARRAYOID;
      element_ = takes_array_ ? get_element_type(aggref->aggtype) : InvalidOid;
      result_ = pg::value_type(aggref->aggtype);
      index_ =
          catalog::internal_relation(plan::index_name(call.context.storage, *call.counts, false));
    });
  }

  void grow(std::size_t groups) override {
    while (groups_.size() < groups) groups_.push_back({0, std::pmr::vector<Bookmark>(memory_)});
  }

  void save(GroupId group, engine::ByteWriter& out) override {
    out.varint(groups_[group].inputs);
    out.varint(groups_[group].bookmarks.size());
    for (const Bookmark& bookmark : groups_[group].bookmarks) {
      out.varint(bookmark.less);
      bookmark.value.save(type_, out);
    }
  }

  void load(GroupId group, engine::ByteReader& in) override {
    groups_[group].inputs = static_cast<int64>(in.varint());
    for (uint64 left = in.varint(); left > 0; --left) {
      groups_[group].bookmarks.push_back({static_cast<int64>(in.varint()), HeldValue(memory_)});
      groups_[group].bookmarks.back().value.load(type_, in);
    }
  }

  void forget(GroupId group, int64 id) override {
    counts_.forget(id);
    groups_[group] = {0, std::pmr::vector<Bookmark>(memory_)};
  }

  engine::Column finish(std::span<const GroupId> groups, std::span<const int64> ids,
                        std::span<const engine::Column> direct, engine::Arena& arena) override {
    return finish_each(groups.size(), arena, [&](engine::Row row) {
      if (direct[0].is_null(row)) return pg::kNull;
      scratch_.reset();
      return pg::call_in(scratch_.get(), [&] {
        return value_of(groups_[groups[row]], ids[groups[row]], direct[0].values[row], arena);
      });
    });
  }

 private:
  struct Bookmark {
    int64 less;
    HeldValue value;
  };
  struct Group {
    int64 inputs;
    std::pmr::vector<Bookmark> bookmarks;
  };
  struct Place {
    int64 less = 0;
    std::optional<Datum> value;  // nothing: before the first
  };

  // All that follows raises and throws.

  void counted(const TableInput& input, ValueCounts::Added /*added*/) override {
    for (const engine::Row row : input.rows) {
      const engine::Weight weight = input.weights == nullptr ? 1 : input.weights[row];
      Group& group = groups_[input.groups[row]];
      group.inputs += weight;
      for (Bookmark& bookmark : group.bookmarks) {
        if (is_less(input.inputs[0].values[row], bookmark.value.get(type_)))
          bookmark.less += weight;
      }
    }
  }

  NullableDatum value_of(Group& group, int64 id, Datum argument, engine::Arena& arena) {
    if (!takes_array_) checked_fraction(argument);
    if (group.inputs == 0) return pg::kNull;
    const Datum value = takes_array_ ? at_fractions(group, id, DatumGetArrayTypeP(argument))
                                     : at_fraction(group, id, 0, DatumGetFloat8(argument));
    return pg::datum(pg::import_value(result_, value, arena));
  }

  Datum at_fractions(Group& group, int64 id, ArrayType* fractions) {
    Datum* values = nullptr;
    bool* nulls = nullptr;
    int count = 0;
    deconstruct_array(fractions, FLOAT8OID, sizeof(float8), true, TYPALIGN_DOUBLE, &values, &nulls,
                      &count);
    std::size_t bookmark = 0;
    for (int i = 0; i < count; ++i) {
      if (!nulls[i]) values[i] = at_fraction(group, id, bookmark++, checked_fraction(values[i]));
    }
    int16 length = 0;
    bool by_value = false;
    char alignment = 0;
    get_typlenbyvalalign(element_, &length, &by_value, &alignment);
    return PointerGetDatum(construct_md_array(values, nulls, ARR_NDIM(fractions),
                                              ARR_DIMS(fractions), ARR_LBOUND(fractions), element_,
                                              length, by_value, alignment));
  }

  Datum at_fraction(Group& group, int64 id, std::size_t number, double fraction) {
    const auto inputs = static_cast<double>(group.inputs);
    const double exact =
        continuous_ ? fraction * (inputs - 1) : std::max(std::ceil(fraction * inputs), 1.0) - 1;
    const auto ascending = [&](double rank) {
      return descending_ ? group.inputs - 1 - static_cast<int64>(rank) : static_cast<int64>(rank);
    };

    const bool is_new = number == group.bookmarks.size();
    const Place start =
        is_new ? Place{}
               : Place{group.bookmarks[number].less, group.bookmarks[number].value.get(type_)};
    const Place place = walk(id, start, ascending(std::floor(exact)));
    const Datum value = place.value.value_or(0);
    if (is_new) group.bookmarks.push_back({0, HeldValue(memory_)});
    group.bookmarks[number].value.set(type_, value);
    group.bookmarks[number].less = place.less;

    if (exact == std::floor(exact)) return value;
    return interpolate(type_.base, value,
                       walk(id, place, ascending(std::ceil(exact))).value.value_or(0),
                       exact - std::floor(exact));
  }

  // The place of the input that has this rank, from 0, in ascending order.
  [[nodiscard]] Place walk(int64 id, Place place, int64 rank) const {
    const bool forward = rank >= place.less;
    Relation table = table_open(counts_.oid(), AccessShareLock);
    Relation index = index_open(index_, AccessShareLock);
    const StrategyNumber side = forward ? BTGreaterEqualStrategyNumber : BTLessStrategyNumber;
    const Oid test = get_opfamily_member(index->rd_opfamily[1], index->rd_opcintype[1],
                                         index->rd_opcintype[1], static_cast<int16>(side));
    std::array keys{pg::index_key(1, BTEqualStrategyNumber, F_INT8EQ, Int64GetDatum(id)),
                    pg::index_key(2, side, get_opcode(test), place.value.value_or(0))};
    keys[1].sk_collation = type_.collation;
    const int key_count = place.value ? 2 : 1;
    IndexScanDesc scan = pg::begin_index_scan(table, index, SnapshotSelf, key_count);
    index_rescan(scan, keys.data(), key_count, nullptr, 0);
    TupleTableSlot* row = table_slot_create(table, nullptr);
    for (;;) {
      CHECK_FOR_INTERRUPTS();
      if (!index_getnext_slot(scan, forward ? ForwardScanDirection : BackwardScanDirection, row)) {
        throw engine::CorruptData("a percentile's values are missing");
      }
      slot_getallattrs(row);
      const int64 count = ValueCounts::count_in(engine::unsealed(
          row->tts_isnull[state_column_] ? "" : pg::bytes_of(row->tts_values[state_column_])));
      if (!forward) place.less -= count;
      if (rank >= place.less && rank < place.less + count) break;
      if (forward) place.less += count;
    }
    if (row->tts_isnull[1]) throw engine::CorruptData("a percentile's value is null");
    place.value = datumCopy(row->tts_values[1], type_.by_value, type_.length);
    ExecDropSingleTupleTableSlot(row);
    index_endscan(scan);
    index_close(index, NoLock);
    table_close(table, NoLock);
    return place;
  }

  int state_column_;
  bool continuous_ = false;
  bool takes_array_ = false;
  Oid element_ = InvalidOid;
  pg::ValueType result_;
  Oid index_ = InvalidOid;
  std::pmr::vector<Group> groups_;
  pg::OwnedContext scratch_{"pg_weir percentile"};
};

}  // namespace

std::unique_ptr<TableAggregate> make_percentile(const TableCall& call) {
  return std::make_unique<Percentile>(call);
}

}  // namespace weir::runtime
