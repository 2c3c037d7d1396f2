#include "runtime/cluster/description.h"

#include "catalog/options.h"
#include "catalog/schema.h"
#include "catalog/settings.h"
#include "catalog/stream.h"
#include "catalog/view.h"
#include "pg/compat_collation.h"
#include "pg/nodes.h"
#include "pg/transaction.h"
#include "plan/layout_sql.h"
#include "plan/meaning.h"
#include "plan/merging.h"

extern "C" {
#include "access/transam.h"
#include "access/xlog.h"
#include "catalog/namespace.h"
#include "catalog/pg_aggregate.h"
#include "catalog/pg_class.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "lib/stringinfo.h"
#include "mb/pg_wchar.h"
#include "parser/analyze.h"
#include "parser/parser.h"
#include "utils/array.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/regproc.h"
#include "utils/ruleutils.h"
#include "utils/timestamp.h"
}

namespace weir::runtime {
namespace {

constexpr int kDigestLength = 32;

const char* text_of(Oid function, Oid object) {
  return TextDatumGetCString(OidFunctionCall1(function, ObjectIdGetDatum(object)));
}

// A view's query as it would come back from a dump, which changes the spelling of BETWEEN, IN and
// more. An owner that has no right on some schema cannot read it again, and leaves it as it is.
Query* as_if_restored(Oid view) {
  const char* sql = text_of(F_PG_GET_VIEWDEF_OID, view);
  Query* query = nullptr;
  const auto read = [&] {
    const pg::SavedIdentity saved = pg::become(catalog::owner_of(view), NIL);
    auto* statement = linitial_node(RawStmt, raw_parser(sql, RAW_PARSE_DEFAULT));
    query = parse_analyze_fixedparams(statement, sql, nullptr, 0, nullptr);
    pg::restore(saved);
  };
  pg::entry([&] {
    const std::optional<pg::Error> error = pg::try_subtransaction([&] { pg::call(read); });
    if (error && error->sqlstate() != ERRCODE_INSUFFICIENT_PRIVILEGE) throw pg::Error(*error);
  });
  return query != nullptr ? query : catalog::query_of_view(view);
}

class DefinitionWriter {
 public:
  const char* write(Oid view) {
    const catalog::ViewOptions options = catalog::view_options(view);
    const Oid definition = catalog::definition_of(view);
    Query* query = catalog::query_of_view(definition);
    appendStringInfo(text_, "PostgreSQL %d\nemit = %s\n", PG_VERSION_NUM / 10000,
                     options.emit_final ? "final" : "updates");
    appendStringInfo(text_, "ttl = " INT64_FORMAT " us of %s\n", options.ttl.value_or(0),
                     options.ttl ? options.ttl_column : "nothing");
    add_view(definition);
    for (const plan::Output& output : plan::outline_of(view)->outputs) {
      appendStringInfo(text_, "column %s %s\n", output.name == nullptr ? "" : output.name,
                       plan::type_name(output.type.type, output.type.typmod));
    }
    if (!plan::may_read_settings(query)) return text_->data;
    for (const DefElem* setting :
         pg::each<DefElem>(catalog::settings_for(options.settings, catalog::owner_of(view)))) {
      if (strcmp(setting->defname, "search_path") != 0)
        appendStringInfo(text_, "%s = %s\n", setting->defname, strVal(setting->arg));
    }
    return text_->data;
  }

 private:
  void add_view(Oid view) {
    check_stack_depth();
    const Query* query = as_if_restored(view);
    appendStringInfo(text_, "%s;\n", pg_get_querydef(pg::copy(query), false));
    pg::any_node(query, [&](Node* node, Index) {
      const auto* entry = pg::as<RangeTblEntry>(node);
      if (IsA(node, Var)) add_column(pg::as<Var>(node));
      if (!IsA(node, RangeTblEntry)) return check_functions_in_node(node, on_function, this);
      if (entry->rtekind == RTE_RELATION && entry->inFromCl) add_relation(entry->relid);
      return false;
    });
  }

  // The text of a query does not show the types of its columns.
  void add_column(const Var* var) {
    appendStringInfo(text_, "reads %s %s\n", plan::type_name(var->vartype, var->vartypmod),
                     OidIsValid(var->varcollid) ? generate_collation_name(var->varcollid) : "");
  }

  void add_relation(Oid relation) {
    if (list_member_oid(relations_, relation)) return;
    relations_ = lappend_oid(relations_, relation);
    if (get_rel_relkind(relation) == RELKIND_VIEW) return add_view(relation);
    if (!catalog::is_stream(relation)) return;
    const catalog::StreamOptions options = catalog::stream_options(relation);
    appendStringInfo(text_, "stream %s, on %s %s\n", catalog::qualified_name(relation),
                     options.event_time == nullptr ? "arrival time" : options.event_time,
                     options.time_zone == nullptr ? "" : options.time_zone);
  }

  static bool on_function(Oid function, void* writer) {
    static_cast<DefinitionWriter*>(writer)->add_function(function);
    return false;
  }

  void add_function(Oid function) {
    if (function < FirstNormalObjectId || list_member_oid(functions_, function) ||
        get_func_namespace(function) == get_namespace_oid("weir", false)) {
      return;
    }
    functions_ = lappend_oid(functions_, function);
    if (get_func_prokind(function) != PROKIND_AGGREGATE)
      return appendStringInfoString(text_, text_of(F_PG_GET_FUNCTIONDEF, function));

    HeapTuple row = SearchSysCacheCopy1(AGGFNOID, ObjectIdGetDatum(function));
    const auto* form = reinterpret_cast<Form_pg_aggregate>(GETSTRUCT(row));
    bool is_null = false;
    const Datum initial = SysCacheGetAttr(AGGFNOID, row, Anum_pg_aggregate_agginitval, &is_null);
    appendStringInfo(text_, "aggregate %s starts from %s\n", format_procedure(function),
                     is_null ? "null" : quote_literal_cstr(TextDatumGetCString(initial)));
    for (const Oid part : {form->aggtransfn, form->aggcombinefn, form->aggfinalfn}) {
      appendStringInfo(text_, "and calls %s\n", format_procedure(part));
      add_function(part);
    }
  }

  StringInfo text_ = makeStringInfo();
  List* relations_ = NIL;
  List* functions_ = NIL;
};

const char* columns_text(const plan::Merging& merging) {
  ArrayBuildState* array = initArrayResult(TEXTOID, CurrentMemoryContext, false);
  for (const auto& [name, type, keeps_domain] : merging.columns) {
    const char* collation =
        OidIsValid(type.collation) ? generate_collation_name(type.collation) : "";
    for (const char* field : {name, plan::type_name(type.type, type.typmod), collation})
      accumArrayResult(array, CStringGetTextDatum(field), false, TEXTOID, CurrentMemoryContext);
  }
  return OidOutputFunctionCall(F_ARRAY_OUT, makeArrayResult(array, CurrentMemoryContext));
}

}  // namespace

ViewDescription describe_view(Oid view) {
  const pg::SavedIdentity saved = use_neutral_settings();
  const plan::Merging merging = plan::merging_of(view);
  ViewDescription description{};
  description[kOrigin] = psprintf(UINT64_FORMAT " %u", GetSystemIdentifier(), MyDatabaseId);
  description[kStartTime] = psprintf(INT64_FORMAT, PgStartTime);
  description[kIsStandby] = RecoveryInProgress() ? "t" : "f";
  description[kLocale] = locale_text();
  description[kDefinition] = definition_text(view);
  description[kQuery] = plan::merged_sql(merging);
  description[kColumns] = columns_text(merging);
  description[kHasHorizons] = merging.has_horizons() ? "t" : "f";
  description[kNeedsCommonClock] = merging.needs_common_clock ? "t" : "f";
  pg::restore(saved);
  return description;
}

const char* definition_text(Oid view) {
  const pg::SavedIdentity saved = use_neutral_settings();
  const char* text = DefinitionWriter().write(view);
  pg::restore(saved);
  return text;
}

const char* digest_of(const char* definition) {
  const Datum hash = OidFunctionCall1(F_SHA256, CStringGetTextDatum(definition));
  return pnstrdup(TextDatumGetCString(OidFunctionCall2(F_ENCODE, hash, CStringGetTextDatum("hex"))),
                  kDigestLength);
}

const char* locale_text() {
  return psprintf("encoding %s and collation %s", GetDatabaseEncodingName(),
                  pg::database_collation());
}

pg::SavedIdentity use_neutral_settings() {
  constexpr auto kSettings = std::to_array<std::pair<const char*, const char*>>({
      {"search_path", "pg_catalog, pg_temp"},
      {"standard_conforming_strings", "on"},
      {"quote_all_identifiers", "off"},
      {"TimeZone", "UTC"},
      {"DateStyle", "ISO, MDY"},
      {"IntervalStyle", "postgres"},
      {"extra_float_digits", "3"},
      {"bytea_output", "hex"},
      {"lc_monetary", "C"},
      {"array_nulls", "on"},
      {"transform_null_equals", "off"},
  });
  List* settings = NIL;
  for (const auto& [name, value] : kSettings)
    settings = catalog::with_option(settings, name, value);
  return pg::become(GetUserId(), settings);
}

}  // namespace weir::runtime
