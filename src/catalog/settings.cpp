#include "catalog/settings.h"

#include <algorithm>
#include <array>

#include "catalog/options.h"
#include "catalog/view.h"
#include "pg/compat.h"
#include "pg/identity.h"
#include "pg/nodes.h"

extern "C" {
#include "access/reloptions.h"
#include "catalog/namespace.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_type.h"
#include "executor/spi.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
#include "utils/varlena.h"
}

namespace weir::catalog {
namespace {

constexpr std::array kFixedSettings{
    "TimeZone",  "DateStyle",  "IntervalStyle",         "extra_float_digits",        "bytea_output",
    "xmlbinary", "xmloption",  "array_nulls",           "timezone_abbreviations",    "lc_monetary",
    "lc_time",   "lc_numeric", "quote_all_identifiers", "default_text_search_config"};

const char* current_search_path() {
  const char* path = "";
  const ListCell* cell = nullptr;
  const List* schemas = fetch_search_path(false);
  foreach (cell, schemas) {
    if (isAnyTempNamespace(lfirst_oid(cell))) continue;
    path = psprintf("%s%s%s", path, *path == '\0' ? "" : ",",
                    quote_identifier(get_namespace_name(lfirst_oid(cell))));
  }
  return path;
}

bool is_trusted(Oid role, Oid owner) {
  if (role == ROLE_PG_DATABASE_OWNER) {
    HeapTuple row = SearchSysCache1(DATABASEOID, ObjectIdGetDatum(MyDatabaseId));
    role = reinterpret_cast<Form_pg_database>(GETSTRUCT(row))->datdba;
    ReleaseSysCache(row);
  }
  return role != ACL_ID_PUBLIC && has_privs_of_role(role, owner);
}

bool is_safe_schema(const char* name, Oid owner) {
  HeapTuple row = SearchSysCache1(NAMESPACENAME, CStringGetDatum(name));
  if (row == nullptr) return false;
  bool safe = is_trusted(reinterpret_cast<Form_pg_namespace>(GETSTRUCT(row))->nspowner, owner);
  bool is_null = false;
  const Datum grants = SysCacheGetAttr(NAMESPACENAME, row, Anum_pg_namespace_nspacl, &is_null);
  if (!is_null) {
    const Acl* acl = DatumGetAclP(grants);
    for (const AclItem& grant : std::span(ACL_DAT(acl), ACL_NUM(acl))) {
      if ((ACLITEM_GET_PRIVS(grant) & ACL_CREATE) != 0) safe &= is_trusted(grant.ai_grantee, owner);
    }
  }
  ReleaseSysCache(row);
  return safe;
}

const char* safe_search_path(const char* captured, Oid owner) {
  List* schemas = NIL;
  SplitIdentifierString(pstrdup(captured), ',', &schemas);
  const char* path = "pg_catalog";
  for (const char* schema : pg::each<const char>(schemas)) {
    if (is_safe_schema(schema, owner)) path = psprintf("%s, %s", path, quote_identifier(schema));
  }
  return psprintf("%s, pg_temp", path);
}

bool is_custom(const char* name) { return strchr(name, '.') != nullptr; }

List* with_extension_settings(List* settings) {
  MemoryContext outer = CurrentMemoryContext;
  SPI_connect();
  const pg::SavedIdentity saved = pg::become_superuser();
  SPI_execute(
      "SELECT name, current_setting(name) FROM pg_settings WHERE name LIKE '%.%' AND name NOT LIKE "
      "'weir.%'"
      " AND context = 'user' AND vartype <> 'string' AND source IN ('session', 'client', 'user', "
      "'database user')",
      true, 0);
  pg::restore(saved);
  MemoryContextSwitchTo(outer);
  for (HeapTuple row : std::span(SPI_tuptable->vals, SPI_processed)) {
    settings = with_option(settings, SPI_getvalue(row, SPI_tuptable->tupdesc, 1),
                           SPI_getvalue(row, SPI_tuptable->tupdesc, 2));
  }
  SPI_finish();
  return settings;
}

List* with_settings_read_by(const Query* query, List* settings) {
  check_stack_depth();
  pg::any_node(query, [&](Node* node, Index) {
    const auto* entry = pg::as<RangeTblEntry>(node);
    if (IsA(node, RangeTblEntry) && entry->inFromCl && entry->relkind == RELKIND_VIEW) {
      settings = with_settings_read_by(query_of_view(entry->relid), settings);
    }
    const auto* call = pg::as<FuncExpr>(node);
    if (!IsA(node, FuncExpr) ||
        (call->funcid != F_CURRENT_SETTING_TEXT && call->funcid != F_CURRENT_SETTING_TEXT_BOOL))
      return false;
    const Const* argument = pg::each<Const>(call->args)[0];
    const char* name = IsA(argument, Const) && !argument->constisnull
                           ? TextDatumGetCString(argument->constvalue)
                           : "";
    if (is_custom(name) && (GetConfigOptionFlags(name, true) & GUC_CUSTOM_PLACEHOLDER) != 0) {
      settings = with_option(settings, name, GetConfigOption(name, true, true));
    }
    return false;
  });
  return settings;
}

}  // namespace

const char* capture_settings(const Query* query) {
  List* settings = with_option(NIL, "search_path", current_search_path());
  settings = with_settings_read_by(query, with_extension_settings(settings));
  for (const char* name : kFixedSettings) {
    settings = with_option(settings, name, GetConfigOption(name, false, false));
  }
  return OidOutputFunctionCall(F_ARRAY_OUT, transformRelOptions(PointerGetDatum(nullptr), settings,
                                                                nullptr, nullptr, false, false));
}

List* settings_for(const char* captured, Oid owner) {
  const List* stored = captured == nullptr
                           ? NIL
                           : untransformRelOptions(OidInputFunctionCall(
                                 F_ARRAY_IN, const_cast<char*>(captured), TEXTOID, -1));
  const auto value_of = [&](const char* name) -> const char* {
    const DefElem* setting = find_option(stored, name);
    return setting == nullptr || setting->arg == nullptr ? nullptr : strVal(setting->arg);
  };
  const char* path = value_of("search_path");
  List* settings =
      with_option(NIL, "search_path", safe_search_path(path == nullptr ? "" : path, owner));
  for (const char* name : kFixedSettings) settings = with_option(settings, name, value_of(name));
  for (const DefElem* setting : pg::each<DefElem>(stored)) {
    if (is_custom(setting->defname))
      settings = with_option(settings, setting->defname, value_of(setting->defname));
  }
  return with_option(settings, "row_security", "on");
}

}  // namespace weir::catalog
