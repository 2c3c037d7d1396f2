#include "pg/identity.h"

#include "pg/nodes.h"

extern "C" {
#include "catalog/pg_authid.h"
#include "executor/spi.h"
#include "utils/guc.h"
}

namespace weir::pg {
namespace {

bool changes_session_user = false;

void set(const char* name, const char* value) {
  const char* current = GetConfigOption(name, true, false);
  if (current != nullptr && strcmp(current, value) == 0) return;
  set_config_option(name, value, PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE, true, 0, false);
}

SavedIdentity switch_to(Oid role, int security_flags) {
  SavedIdentity saved;
  GetUserIdAndSecContext(&saved.user, &saved.security_context);
  saved.settings_level = NewGUCNestLevel();
  if (changes_session_user && saved.security_context == 0 && role != GetSessionUserId()) {
    char* name = GetUserNameFromId(role, false);
    set("session_authorization", name);
    pfree(name);
  }
  SetUserIdAndSecContext(role, saved.security_context | security_flags);
  return saved;
}

}  // namespace

SavedIdentity become(Oid role, const List* settings) {
  const SavedIdentity saved =
      switch_to(role, SECURITY_LOCAL_USERID_CHANGE | SECURITY_RESTRICTED_OPERATION);
  for (const DefElem* setting : each<DefElem>(settings)) {
    set(setting->defname, strVal(setting->arg));
  }
  return saved;
}

SavedIdentity become_superuser() {
  const SavedIdentity saved = switch_to(BOOTSTRAP_SUPERUSERID, SECURITY_LOCAL_USERID_CHANGE);
  set("search_path", "pg_catalog, pg_temp");
  return saved;
}

void restore(SavedIdentity saved) {
  // In this order, as the session's user can change only outside a restricted operation.
  SetUserIdAndSecContext(saved.user, saved.security_context);
  AtEOXact_GUC(false, saved.settings_level);
}

void let_session_user_follow() {
  // So that there is a value to go back to.
  SetConfigOption("session_authorization", GetUserNameFromId(GetUserId(), false), PGC_BACKEND,
                  PGC_S_OVERRIDE);
  changes_session_user = true;
}

void run_as_superuser(const char* sql) {
  const SavedIdentity saved = become_superuser();
  SPI_connect();
  if (SPI_execute(sql, false, 0) < 0) elog(ERROR, "could not run \"%s\"", sql);
  SPI_finish();
  restore(saved);
}

}  // namespace weir::pg
