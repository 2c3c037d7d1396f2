// On the coordinator: the functions that read a group's parts (engine/aggregates/node_parts.h).
// Anybody can call them, with any bytes and for any aggregate.

#include <algorithm>
#include <array>
#include <memory_resource>
#include <utility>
#include <vector>

#include "engine/aggregates/node_parts.h"
#include "engine/value_bytes.h"
#include "pg/aggregates.h"
#include "pg/nodes.h"
#include "pg/portable_state.h"
#include "pg/rows.h"

extern "C" {
#include "catalog/pg_aggregate.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "funcapi.h"
#include "nodes/makefuncs.h"
#include "parser/parse_coerce.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/regproc.h"
#include "utils/syscache.h"
}

namespace weir::runtime {
namespace {

// The arguments of weir_internal._merge_states().
enum { kParts, kAggregate, kResult, kFirstArgument };

// Runs `read` on the first argument.
template <typename Read>
void read_parts(FunctionCallInfo fcinfo, Read read) {
  if (PG_ARGISNULL(kParts)) return;
  engine::ByteReader parts(pg::call([&] { return pg::bytes_of(PG_GETARG_DATUM(kParts)); }));
  while (parts.remaining() > 0) read(engine::read_part(parts));
}

// The usual message for damage speaks of stored data.
template <typename Body>
auto blaming_nodes(Body body) {
  std::string cause;
  try {
    return body();
  } catch (const engine::CorruptData& error) {
    cause = error.what();
  }
  return pg::call([&]() -> decltype(body()) {
    ereport(ERROR, errcode(ERRCODE_INVALID_BINARY_REPRESENTATION),
            errmsg("a node has sent a state that cannot be read: %s", cause.c_str()),
            errhint("Run one version of pg_weir on all servers, and define aggregates alike."));
  });
}

// As the parser would have checked a call with these types. Raises.
bool fits_signature(const Aggref* aggref) {
  HeapTuple row = SearchSysCacheCopy1(AGGFNOID, ObjectIdGetDatum(aggref->aggfnoid));
  if (row == nullptr ||
      reinterpret_cast<Form_pg_aggregate>(GETSTRUCT(row))->aggkind != AGGKIND_NORMAL) {
    return false;
  }
  Oid* declared = nullptr;
  int count = 0;
  const Oid result = get_func_signature(aggref->aggfnoid, &declared, &count);
  const int given = list_length(aggref->aggargtypes);
  if (get_func_variadictype(aggref->aggfnoid) == ANYOID ? given < count : given != count)
    return false;
  std::array<Oid, FUNC_MAX_ARGS> actual{};
  for (int i = 0; i < count; ++i) actual[i] = list_nth_oid(aggref->aggargtypes, i);
  if (enforce_generic_type_consistency(actual.data(), declared, count, result, false) !=
      aggref->aggtype) {
    return false;
  }
  return std::equal(declared, declared + count, actual.begin(),
                    [](Oid wanted, Oid type) { return IsBinaryCoercible(type, wanted); });
}

// Raises.
Aggref* aggregate_called(FunctionCallInfo fcinfo) {
  auto* aggref = makeNode(Aggref);
  aggref->aggfnoid = PG_ARGISNULL(kAggregate) ? InvalidOid : PG_GETARG_OID(kAggregate);
  aggref->aggkind = AGGKIND_NORMAL;
  aggref->aggtype = get_fn_expr_argtype(fcinfo->flinfo, kResult);
  aggref->inputcollid = PG_GET_COLLATION();
  for (int i = kFirstArgument; i < PG_NARGS(); ++i) {
    const Oid type = get_fn_expr_argtype(fcinfo->flinfo, i);
    Const* null =
        makeNullConst(type, -1, type_is_collatable(type) ? PG_GET_COLLATION() : InvalidOid);
    const auto place = static_cast<AttrNumber>(list_length(aggref->args) + 1);
    aggref->aggargtypes = lappend_oid(aggref->aggargtypes, type);
    aggref->args =
        lappend(aggref->args, makeTargetEntry(pg::as<Expr>(null), place, nullptr, false));
  }
  if (!get_fn_expr_arg_stable(fcinfo->flinfo, kAggregate) || !fits_signature(aggref) ||
      !pg::can_merge(aggref) || !pg::has_portable_state(aggref)) {
    ereport(
        ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
        errmsg("cannot merge states of %s with these types", format_procedure(aggref->aggfnoid)),
        errhint("Define the aggregate on the coordinator as it is on the nodes."));
  }
  return aggref;
}

class StateMerger {
 public:
  explicit StateMerger(const Aggref* aggref)
      : type_(pg::call([&] { return pg::value_type(aggref->aggtype); })),
        portable_(aggref),
        merged_(pg::make_aggregate(aggref, workspace_, std::pmr::new_delete_resource())) {
    merged_->grow(1);
  }

  NullableDatum merge(FunctionCallInfo fcinfo) {
    constexpr engine::GroupId kGroup = 0;
    arena_.reset();
    merged_->reset(kGroup);
    read_parts(fcinfo, [&](std::string_view part) {
      const engine::Word state = engine::value_from_bytes({engine::Layout::Kind::kVarlena},
                                                          portable_.to_saved(part), arena_);
      const engine::Column column{&state};
      merged_->merge({{&column, 1}, engine::all_rows(1), &kGroup}, arena_);
    });
    const engine::Column value = merged_->finish({&kGroup, 1}, arena_);
    if (value.is_null(0)) return pg::kNull;
    return pg::datum(
        pg::call([&] { return datumCopy(value.values[0], type_.by_value, type_.length); }));
  }

 private:
  pg::Workspace workspace_;
  engine::Arena arena_;
  pg::ValueType type_;
  pg::PortableState portable_;
  std::unique_ptr<engine::Aggregate> merged_;
};

class InputReader {
 public:
  explicit InputReader(TupleDesc columns) : texts_(columns->natts) {
    for (int i = 0; i < columns->natts; ++i) {
      const FormData_pg_attribute* column = TupleDescAttr(columns, i);
      types_.push_back(pg::call([&] {
        if (column->atttypmod >= 0) {
          ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
                  errmsg("the type of a merged input cannot have a modifier"));
        }
        return pg::value_type(column->atttypid);
      }));
    }
  }

  void read(std::string_view part, const ReturnSetInfo& result) {
    for (engine::ByteReader rows(part); rows.remaining() > 0; scratch_.reset()) {
      const int64 count = engine::read_input_row(rows, texts_);
      pg::call_in(scratch_.get(), [&] { put_row(count, result); });
    }
  }

 private:
  // Raises.
  void put_row(int64 count, const ReturnSetInfo& result) const {
    auto* values = static_cast<Datum*>(palloc(sizeof(Datum) * types_.size()));
    auto* nulls = static_cast<bool*>(palloc(types_.size()));
    for (std::size_t i = 0; const engine::InputText& text : texts_) {
      nulls[i] = !text;
      values[i] = text ? pg::from_foreign_text(types_[i], *text) : 0;
      ++i;
    }
    for (; count > 0; --count) {
      CHECK_FOR_INTERRUPTS();
      tuplestore_putvalues(result.setResult, result.setDesc, values, nulls);
    }
  }

  pg::OwnedContext scratch_{"pg_weir merged inputs"};
  std::vector<pg::ValueType> types_;
  std::vector<engine::InputText> texts_;
};

}  // namespace

WEIR_SQL_FUNCTION(weir_merge_states) {
  FmgrInfo* function = fcinfo->flinfo;
  // PL/pgSQL evaluates an expression again after an error, which has spoilt the merger.
  auto* merger = static_cast<StateMerger*>(std::exchange(function->fn_extra, nullptr));
  if (merger == nullptr) {
    const Aggref* aggref = pg::call([&] { return aggregate_called(fcinfo); });
    merger = pg::owned_by(function->fn_mcxt, std::make_unique<StateMerger>(aggref));
  }
  const NullableDatum value = blaming_nodes([&] { return merger->merge(fcinfo); });
  function->fn_extra = merger;
  fcinfo->isnull = value.isnull;
  return value.value;
}

WEIR_SQL_FUNCTION(weir_merge_inputs) {
  pg::call([&] { InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC); });
  const auto& result = *reinterpret_cast<ReturnSetInfo*>(fcinfo->resultinfo);
  InputReader reader(result.setDesc);
  blaming_nodes(
      [&] { read_parts(fcinfo, [&](std::string_view part) { reader.read(part, result); }); });
  PG_RETURN_VOID();
}

}  // namespace weir::runtime
