// weir.create_frame(). Each variant of the query is analyzed and planned before anything is kept.

#include <algorithm>
#include <array>

#include "catalog/schema.h"
#include "catalog/settings.h"
#include "ddl/extended_parser.h"
#include "ddl/shared_views.h"
#include "ddl/storage.h"
#include "ddl/window_source.h"
#include "ddl/window_syntax.h"
#include "pg/compat.h"
#include "pg/identity.h"
#include "pg/json.h"
#include "pg/transaction.h"
#include "plan/sources.h"
#include "runtime/privileges.h"

extern "C" {
#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/pg_type.h"
#include "commands/view.h"
#include "nodes/makefuncs.h"
#include "parser/parse_coerce.h"
#include "parser/parse_relation.h"
#include "rewrite/rewriteSupport.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
}

namespace weir::ddl {
namespace {

constexpr std::size_t kMaxQueryBytes = 1U << 20U;
constexpr std::size_t kMaxProseBytes = 1U << 16U;

// Stand-ins for a parameter that has no default. Windows limit their sizes by each other, so the
// frame is tried with each until it plans.
constexpr std::array kSampleHours{1, 24, 24 * 7, 24 * 28};
constexpr int kSampleRounds = 4;

// Makes an error speak of the text that was being read, and not of the call.
struct Reading {
  const char* frame;
  const char* text = nullptr;
  const char* with = nullptr;  // the levels and stand-ins

  static void add_context(void* argument) {
    const auto& reading = *static_cast<const Reading*>(argument);
    if (const int position = geterrposition(); position > 0) {
      errposition(0);
      internalerrposition(position);
      internalerrquery(reading.text);
    }
    if (reading.with != nullptr) errcontext("frame \"%s\", with%s", reading.frame, reading.with);
  }

  void note(const char* name, const char* value) {
    with = psprintf("%s%s %s = %s", with == nullptr ? "" : with, with == nullptr ? "" : ",", name,
                    value);
  }

  void note_levels(const FrameParameters& parameters, int variant) {
    with = nullptr;
    for (const FrameParameter& each : parameters) {
      if (each.levels != NIL) note(each.name, level_in_variant(parameters, each, variant));
    }
  }
};

const char* text_argument(FunctionCallInfo fcinfo, int number, const char* name,
                          std::size_t most_bytes) {
  if (PG_ARGISNULL(number)) return nullptr;
  const char* value = text_to_cstring(PG_GETARG_TEXT_PP(number));
  if (strlen(value) <= most_bytes) return value;
  ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
          errmsg("the %s of a frame can have at most %zu bytes", name, most_bytes));
}

Jsonb* json_argument(FunctionCallInfo fcinfo, int number) {
  return PG_ARGISNULL(number) ? DatumGetJsonbP(DirectFunctionCall1(jsonb_in, CStringGetDatum("{}")))
                              : PG_GETARG_JSONB_P(number);
}

Query* analyze_variant(const char* text) {
  const List* statements = parse_extended(text, true);
  Node* select = list_length(statements) == 1 ? linitial_node(RawStmt, statements)->stmt : nullptr;
  if (select != nullptr && IsA(select, SelectStmt)) rewrite_windows(select, text);
  Query* query =
      select != nullptr && IsA(select, SelectStmt) ? analyze_select(select, text) : nullptr;
  if (query == nullptr || query->commandType != CMD_SELECT || query->hasModifyingCTE) {
    ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
            errmsg("the query of a frame must be one SELECT, which writes nothing"),
            errhint("Give what would follow AS in CREATE CONTINUOUS VIEW."));
  }
  if (isQueryUsingTempRelation(query)) {
    plan::refuse("a temporary relation",
                 "A background worker runs the query, and cannot see such objects.");
  }
  return query;
}

List* analyze_variants(const catalog::Frame& frame, Reading& reading) {
  const FrameParameters parameters = read_parameters(frame);
  pg::Array<const char*> placeholders;
  for (const FrameParameter& each : parameters) {
    reading.text = each.type;
    reading.with = psprintf(" the type of parameter \"%s\"", each.name);
    placeholders.push_back(each.type == nullptr ? nullptr : placeholder_sql(each));
  }
  List* variants = NIL;
  for (int variant = 0; variant < count_variants(parameters); ++variant) {
    reading = {frame.name, frame.query};
    reading.text = fill_query(frame, parameters, variant, placeholders);
    reading.note_levels(parameters, variant);
    variants = lappend(variants, analyze_variant(reading.text));
  }
  reading.with = nullptr;
  return variants;
}

// Null if a null will do. In the odd rounds, intervals differ: rising, and then falling.
const char* sample_of(Oid type, int round, int place) {
  type = getBaseType(type);
  if (type == INTERVALARRAYOID) return "{1 hour}";
  if (type == INTERVALOID) {
    const int last = kSampleHours.size() - 1;
    const int index = round == 1   ? std::min(place, last)
                      : round == 3 ? std::max(last - place, 0)
                                   : 0;
    return round == 2 ? "1 second" : psprintf("%d hours", kSampleHours[index]);
  }
  if (TypeCategory(type) != TYPCATEGORY_NUMERIC) return nullptr;
  const bool is_whole = type == INT2OID || type == INT4OID || type == INT8OID;
  return round % 2 == 0 ? "10" : is_whole ? "1" : "0.5";
}

void set_samples(FrameArguments& arguments, int round, Reading& reading) {
  int intervals = 0;
  for (const FrameParameter& each : arguments.parameters()) {
    if (each.levels != NIL || each.otherwise != nullptr) continue;
    const Oid type = arguments.type_of(each);
    const JsonbValue* value = each.choices != NIL     ? pg::each<JsonbValue>(each.choices)[0]
                              : each.least != nullptr ? each.least
                                                      : each.greatest;
    if (round >= 2 && each.greatest != nullptr) value = each.greatest;
    if (value != nullptr) {
      arguments.set(each, value);
      reading.note(each.name, pg::json_text(value));
    } else if (const char* text = sample_of(type, round, type == INTERVALOID ? intervals++ : 0)) {
      arguments.assume(each, text);
      reading.note(each.name, psprintf("%s, for want of a default", text));
    }
  }
}

// The first variant goes all the way, as when it is opened. That would take too long for each.
void try_variant(const catalog::Frame& frame, FrameArguments& arguments, int variant) {
  arguments.set_variant(variant);
  if (variant == 0) {
    share_view(frame, arguments);
    return;
  }
  const Oid definition =
      create_definition(arguments.select(), catalog::choose_storage_name(frame.name), GetUserId());
  runtime::check_privileges(
      definition,
      *plan_as_owner(definition, catalog::read_view_options(read_frame_options(frame))));
}

// Runs `body` in a subtransaction, and undoes it whether or not it raises. Throws.
template <typename Body>
std::optional<pg::Error> rehearse(Body body) {
  bool has_passed = false;
  const std::optional<pg::Error> error = pg::try_subtransaction([&] {
    pg::call(body);
    has_passed = true;
    throw std::exception();
  });
  return has_passed ? std::nullopt : error;
}

void check_plans(const catalog::Frame& frame, Reading& reading) {
  const pg::SavedIdentity saved = pg::become(catalog::owner_of(frame.id), NIL);
  FrameArguments arguments(frame);
  const auto try_all = [&](int round) {
    for (int variant = 0; variant < list_length(frame.variants); ++variant) {
      std::optional<pg::Error> error = rehearse([&] {
        reading.note_levels(arguments.parameters(), variant);
        set_samples(arguments, round, reading);
        try_variant(frame, arguments, variant);
      });
      reading.with = nullptr;
      if (error) return error;
    }
    return std::optional<pg::Error>();
  };
  pg::entry([&] {
    const std::optional<pg::Error> first = try_all(0);
    if (!first) return;
    const int category = ERRCODE_TO_CATEGORY(first->sqlstate());
    for (int round = 1; round < kSampleRounds && category == ERRCODE_DATA_EXCEPTION; ++round) {
      const std::optional<pg::Error> error = try_all(round);
      if (!error) return;
      if (ERRCODE_TO_CATEGORY(error->sqlstate()) == ERRCODE_OPERATOR_INTERVENTION)
        throw pg::Error(*error);
    }
    throw pg::Error(*first);
  });
  pg::restore(saved);
}

// InvalidOid if there is none.
Oid lock_namesake(const char* name, bool may_replace) {
  const Oid frame = get_relname_relid(name, catalog::frame_schema());
  if (!OidIsValid(frame)) return InvalidOid;
  if (!may_replace || !catalog::is_frame(frame)) {
    ereport(ERROR, errcode(ERRCODE_DUPLICATE_OBJECT), errmsg("frame \"%s\" already exists", name),
            errhint("Its owner can pass replace => true."));
  }
  return catalog::lock_own_frame(name, AccessExclusiveLock);
}

void create_frame(catalog::Frame frame, bool may_replace) {
  // It takes what the continuous view would, which includes a schema to create it in.
  RangeVarGetAndCheckCreationNamespace(makeRangeVar(nullptr, pstrdup(frame.name), -1), NoLock,
                                       nullptr);
  frame.id = lock_namesake(frame.name, may_replace);
  read_frame_options(frame);

  Reading reading{frame.name};
  ErrorContextCallback callback{error_context_stack, Reading::add_context, &reading};
  error_context_stack = &callback;
  frame.variants = analyze_variants(frame, reading);
  frame.settings = catalog::capture_settings(linitial_node(Query, frame.variants));
  if (OidIsValid(frame.id)) {
    note_dropped_reader(get_rewrite_oid(frame.id, ViewSelectRuleName, false));
    StoreViewQuery(frame.id, catalog::query_of_frame(frame), true);
    tend_frame(frame.id);
  } else {
    frame.id =
        define_view(catalog::kFrameSchema, frame.name, catalog::query_of_frame(frame), GetUserId());
  }
  check_plans(frame, reading);
  error_context_stack = callback.previous;
}

}  // namespace

WEIR_SQL_FUNCTION(weir_create_frame) {
  PreventCommandIfReadOnly("weir.create_frame()");
  catalog::Frame frame;
  frame.name = text_argument(fcinfo, 0, "name", NAMEDATALEN - 1);
  frame.query = text_argument(fcinfo, 1, "query", kMaxQueryBytes);
  frame.parameters = json_argument(fcinfo, 2);
  frame.description = text_argument(fcinfo, 3, "description", kMaxProseBytes);
  frame.help = text_argument(fcinfo, 4, "help", kMaxProseBytes);
  frame.options = json_argument(fcinfo, 5);
  if (frame.name == nullptr || *frame.name == '\0' || frame.query == nullptr) {
    ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
            errmsg("a frame needs a name and a query"));
  }
  create_frame(frame, !PG_ARGISNULL(6) && PG_GETARG_BOOL(6));
  PG_RETURN_VOID();
}

}  // namespace weir::ddl
