// Indexes on a continuous view. They are really on its result table, and so in the internal schema,
// where their owner could not otherwise name them.

#include "ddl/indexes.h"

#include <algorithm>
#include <utility>

#include "catalog/frame.h"
#include "catalog/schema.h"
#include "catalog/transform.h"
#include "catalog/view.h"
#include "ddl/command.h"
#include "ddl/names.h"
#include "ddl/shared_views.h"
#include "pg/compat.h"
#include "pg/identity.h"
#include "pg/nodes.h"
#include "plan/layout.h"

extern "C" {
#include "access/xact.h"
#include "catalog/index.h"
#include "catalog/namespace.h"
#include "catalog/pg_type.h"
#include "commands/event_trigger.h"
#include "commands/tablespace.h"
#include "nodes/makefuncs.h"
#include "optimizer/optimizer.h"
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

// A frame's shared view is also wherever it has been opened.
bool is_in_sight(Oid view, const char* schema) {
  const List* names =
      lcons_oid(view, catalog::is_shared_view(view) ? catalog::opened_views_of(view) : NIL);
  for (int i = 0; i < list_length(names); ++i) {
    const Oid each = list_nth_oid(names, i);
    if (schema == nullptr ? RelationIsVisible(each)
                          : get_namespace_oid(schema, true) == get_rel_namespace(each)) {
      return true;
    }
  }
  return false;
}

// If a name means nothing where the server would look, but is that of a user's index on a
// continuous view, points it there.
bool redirect(RangeVar* name) {
  if (!can_look_up(name) || OidIsValid(peek(name)) || is_reserved(name->relname)) return false;
  const Oid index = catalog::find_internal_relation(name->relname);
  if (get_rel_relkind(index) != RELKIND_INDEX || !catalog::is_internal(index)) return false;
  const Oid view = catalog::user_of_storage(IndexGetRelation(index, false));
  if (!OidIsValid(view) || !is_in_sight(view, name->schemaname)) return false;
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

List* parts_of(const RangeVar* name) {
  return list_make2(makeString(name->schemaname), makeString(name->relname));
}

void refuse_whole_row(Node* expression) {
  Bitmapset* columns = nullptr;
  pull_varattnos(expression, 1, &columns);
  if (bms_is_member(-FirstLowInvalidHeapAttributeNumber, columns)) {
    ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
            errmsg("an index on a continuous view cannot use its whole row"),
            errhint("Name the columns."));
  }
}

// The result table begins with the view's columns, in order, but may have other names for them.
void move_to_table(const List* elements, Oid view, Oid table) {
  for (IndexElem* element : pg::each<IndexElem>(elements)) {
    refuse_whole_row(element->expr);
    if (element->name == nullptr) continue;
    const AttrNumber column = get_attnum(view, element->name);
    if (column <= 0) {
      ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
              errmsg("column \"%s\" does not exist", element->name));
    }
    element->indexcolname = std::exchange(element->name, get_attname(table, column, false));
  }
}

// IF NOT EXISTS must not take something of another schema for the index.
void check_name_is_free(const char* name, Oid view) {
  const Oid holder = catalog::find_internal_relation(name);
  if (!OidIsValid(holder) || (get_rel_relkind(holder) == RELKIND_INDEX &&
                              get_rel_namespace(catalog::user_of_storage(
                                  IndexGetRelation(holder, false))) == get_rel_namespace(view))) {
    return;
  }
  ereport(ERROR, errcode(ERRCODE_DUPLICATE_TABLE), errmsg("the index name \"%s\" is taken", name),
          errdetail("The indexes and result tables of all continuous views share one schema."),
          errhint("Choose another name, or leave it out."));
}

void define_index(const Command& command) {
  auto* statement = pg::copy(pg::as<IndexStmt>(command.statement()));
  const LOCKMODE mode = statement->concurrent ? ShareUpdateExclusiveLock : ShareLock;
  const Oid view = lock_owned(name_of_query(statement->relation), mode);
  if (statement->unique) {
    ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
            errmsg("a continuous view cannot have a unique index"),
            errdetail("It holds whatever its SELECT returns."),
            errhint("Create the index without UNIQUE."));
  }
  if (statement->idxname != nullptr) {
    check_name(statement->idxname);
    check_name_is_free(statement->idxname, view);
  }
  check_tablespace(statement->tableSpace);
  const Oid table = catalog::internal_relation(catalog::view_options(view).storage);
  LockRelationOid(table, mode);
  statement = transformIndexStmt(view, statement, command.text);
  refuse_whole_row(statement->whereClause);
  move_to_table(statement->indexParams, view, table);
  move_to_table(statement->indexIncludingParams, view, table);
  leave_out_hidden_rows(statement, plan::make_layout(*plan::outline_of(view))->result);
  const ObjectAddress index = pg::define_index(table, statement);
  if (OidIsValid(index.objectId))
    EventTriggerCollectSimpleCommand(index, InvalidObjectAddress, pg::as(statement));
  CommandCounterIncrement();
}

}  // namespace

void leave_out_hidden_rows(IndexStmt* statement, const plan::TableLayout& table) {
  if (statement->whereClause == nullptr &&
      std::ranges::none_of(pg::each<IndexElem>(statement->indexParams), &IndexElem::expr)) {
    return;
  }
  const int column = table.hidden_column;
  if (column < 0) return;
  // Spelled as in the view, so that the planner knows the index to apply.
  List* less = list_make2(makeString(pstrdup("pg_catalog")), makeString(pstrdup("<")));
  Expr* is_shown = make_opclause(
      OpernameGetOprid(less, INT2OID, INT4OID), BOOLOID, false,
      pg::as<Expr>(makeVar(1, static_cast<AttrNumber>(column + 1), INT2OID, -1, InvalidOid, 0)),
      pg::as<Expr>(
          makeConst(INT4OID, -1, InvalidOid, sizeof(int32), Int32GetDatum(1), false, true)),
      InvalidOid, InvalidOid);
  statement->whereClause = make_and_qual(pg::as(is_shown), statement->whereClause);
}

bool create_index(const Command& command) {
  auto* statement = pg::as<IndexStmt>(command.statement());
  const Oid named = peek(name_of_query(statement->relation));
  if (!catalog::is_continuous_view(named) || catalog::is_transform(named)) return false;
  PreventCommandIfReadOnly("CREATE INDEX");
  if (statement->concurrent) {
    PreventInTransactionBlock(command.context == PROCESS_UTILITY_TOPLEVEL,
                              "CREATE INDEX CONCURRENTLY");
  }
  command.run_instead(define_index);
  return true;
}

bool alter_index(const Command& command) {
  auto* statement = pg::copy(pg::as<AlterTableStmt>(command.statement()));
  if (!redirect(statement->relation)) return false;
  for (const AlterTableCmd* action : pg::each<AlterTableCmd>(statement->cmds)) {
    if (action->subtype == AT_SetTableSpace) {
      check_tablespace(action->name);
    } else if (action->subtype != AT_SetRelOptions && action->subtype != AT_ResetRelOptions &&
               action->subtype != AT_SetStatistics) {
      ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
              errmsg("this form of ALTER INDEX is not supported on a continuous view"),
              errhint("Its name, options, statistics and tablespace can be changed."));
    }
  }
  run_redirected(command, statement);
  return true;
}

bool rename_index(const Command& command) {
  auto* statement = pg::copy(pg::as<RenameStmt>(command.statement()));
  if (!redirect(statement->relation)) return false;
  check_name(statement->newname);
  run_redirected(command, statement);
  return true;
}

bool comment_on_index(const Command& command) {
  auto* statement = pg::copy(pg::as<CommentStmt>(command.statement()));
  RangeVar* name = makeRangeVarFromNameList(pg::as<List>(statement->object));
  if (!redirect(name)) return false;
  statement->object = pg::as(parts_of(name));
  run_redirected(command, statement);
  return true;
}

bool drop_indexes(const Command& command) {
  DropStmt* ours = pg::copy(pg::as<DropStmt>(command.statement()));
  DropStmt* others = pg::copy(ours);
  const List* names = std::exchange(ours->objects, NIL);
  others->objects = NIL;
  for (List* parts : pg::each<List>(names)) {
    RangeVar* name = makeRangeVarFromNameList(parts);
    if (redirect(name)) {
      ours->objects = lappend(ours->objects, parts_of(name));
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

}  // namespace weir::ddl
