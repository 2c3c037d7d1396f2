#include "catalog/settings.h"

#include <algorithm>
#include <array>

#include "catalog/options.h"
#include "pg/compat.h"
#include "pg/nodes.h"

extern "C" {
#include "access/reloptions.h"
#include "catalog/namespace.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
#include "utils/varlena.h"
}

namespace weir::catalog {
namespace {

constexpr std::array kFixedSettings{"TimeZone",
                                    "DateStyle",
                                    "IntervalStyle",
                                    "extra_float_digits",
                                    "bytea_output",
                                    "xmlbinary",
                                    "xmloption",
                                    "array_nulls",
                                    "timezone_abbreviations",
                                    "lc_monetary",
                                    "lc_time",
                                    "lc_numeric",
                                    "default_text_search_config"};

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

}  // namespace

const char* capture_settings() {
  List* settings = with_option(NIL, "search_path", current_search_path());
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
  return with_option(settings, "row_security", "on");
}

}  // namespace weir::catalog
