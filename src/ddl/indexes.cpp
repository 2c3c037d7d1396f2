// Indexes on a continuous view. They are really on its result table, and so in the internal schema,
// where their owner could not otherwise name them.

#include <utility>

#include "catalog/schema.h"
#include "catalog/view.h"
#include "ddl/command.h"
#include "pg/compat.h"
#include "pg/identity.h"
#include "pg/nodes.h"

extern "C" {
#include "access/xact.h"
#include "catalog/index.h"
#include "catalog/namespace.h"
#include "commands/tablespace.h"
#include "nodes/makefuncs.h"
#include "parser/parse_utilcmd.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"
}

namespace weir::ddl {
namespace {

void check_tablespace(const char* name) {
  const Oid tablespace = name != nullptr ? get_tablespace_oid(name, false)
                                         : GetDefaultTablespace(RELPERSISTENCE_PERMANENT, false);
  if (OidIsValid(tablespace) && tablespace != MyDatabaseTableSpace &&
      !pg::may_create_in_tablespace(tablespace)) {
    aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_TABLESPACE, get_tablespace_name(tablespace));
  }
}

bool is_reserved(const char* name) { return strchr(name, '$') != nullptr || name[0] == '_'; }

void check_name(const char* name) {
  if (!is_reserved(name)) return;
  ereport(
      ERROR, errcode(ERRCODE_RESERVED_NAME), errmsg("the index name \"%s\" is reserved", name),
      errhint("On a continuous view, use a name that has no \"$\" and does not begin with \"_\"."));
}

// If a name means nothing where the server would look, but is that of a user's index on a
// continuous view, points it there.
bool redirect(RangeVar* name) {
  if (OidIsValid(peek(name)) || is_reserved(name->relname)) return false;
  const Oid index = catalog::find_internal_relation(name->relname);
  if (get_rel_relkind(index) != RELKIND_INDEX || !catalog::is_internal(index)) return false;
  const Oid view = catalog::user_of_storage(IndexGetRelation(index, false));
  const bool in_sight = name->schemaname == nullptr
                            ? OidIsValid(view) && RelationIsVisible(view)
                            : get_namespace_oid(name->schemaname, true) == get_rel_namespace(view);
  if (!in_sight) return false;
  if (!pg::owns_relation(index)) aclcheck_error(ACLCHECK_NOT_OWNER, OBJECT_INDEX, name->relname);
  name->schemaname = pstrdup(catalog::kInternalSchema);
  return true;
}

// The caller's right to the index has been checked, and the statement runs none of their code.
void run_redirected(const Command& command, const void* statement) {
  const pg::SavedIdentity saved = pg::become_superuser();
  command.run(statement);
  pg::restore(saved);
}

bool drop_indexes(const Command& command) {
  DropStmt* ours = pg::copy(pg::as<DropStmt>(command.statement()));
  DropStmt* others = pg::copy(ours);
  const List* names = std::exchange(ours->objects, NIL);
  others->objects = NIL;
  for (List* parts : pg::each<List>(names)) {
    RangeVar* name = makeRangeVarFromNameList(parts);
    if (redirect(name)) {
      ours->objects = lappend(ours->objects,
                              list_make2(makeString(name->schemaname), makeString(name->relname)));
    } else {
      others->objects = lappend(others->objects, parts);
    }
  }
  if (ours->objects == NIL) return false;
  // CONCURRENTLY commits as it goes, which a changed role does not survive.
  ours->concurrent = false;
  run_redirected(command, ours);
  if (others->objects != NIL) command.run(others);
  return true;
}

}  // namespace

bool create_index(const Command& command) {
  auto* statement = pg::as<IndexStmt>(command.statement());
  if (!catalog::is_continuous_view(peek(statement->relation))) return false;
  PreventCommandIfReadOnly("CREATE INDEX");
  if (statement->concurrent) {
    PreventInTransactionBlock(command.context == PROCESS_UTILITY_TOPLEVEL,
                              "CREATE INDEX CONCURRENTLY");
  }
  const Oid view = lock_owned(statement->relation, AccessShareLock);
  if (statement->unique) {
    ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
            errmsg("a continuous view cannot have a unique index"),
            errdetail("It holds whatever its SELECT returns."),
            errhint("Create the index without UNIQUE."));
  }
  if (statement->idxname != nullptr) check_name(statement->idxname);
  check_tablespace(statement->tableSpace);
  const Oid table = catalog::internal_relation(catalog::view_options(view).storage);
  LockRelationOid(table, statement->concurrent ? ShareUpdateExclusiveLock : ShareLock);
  pg::define_index(table, transformIndexStmt(table, pg::copy(statement), command.text));
  CommandCounterIncrement();
  return true;
}

bool name_index(const Command& command) {
  Node* statement = command.statement();
  if (IsA(statement, DropStmt)) return drop_indexes(command);
  RenameStmt* rename = pg::copy(pg::as<RenameStmt>(statement));
  if (!redirect(rename->relation)) return false;
  check_name(rename->newname);
  run_redirected(command, rename);
  return true;
}

}  // namespace weir::ddl
