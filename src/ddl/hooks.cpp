// The server's hooks: which statement goes to which file.

#include <algorithm>
#include <utility>

#include "catalog/frame.h"
#include "catalog/options.h"
#include "catalog/schema.h"
#include "catalog/stream.h"
#include "catalog/view.h"
#include "ddl/change_logs.h"
#include "ddl/command.h"
#include "ddl/create_view.h"
#include "ddl/cycles.h"
#include "ddl/dependants.h"
#include "ddl/dumps.h"
#include "ddl/extended_parser.h"
#include "ddl/extension.h"
#include "ddl/followed_tables.h"
#include "ddl/names.h"
#include "ddl/node_tables.h"
#include "ddl/planning.h"
#include "ddl/preference_constraints.h"
#include "ddl/replication.h"
#include "ddl/servers.h"
#include "ddl/shared_views.h"
#include "ddl/storage.h"
#include "ddl/storage_guard.h"
#include "ddl/streams.h"
#include "ddl/subscribe.h"
#include "ddl/transforms.h"
#include "pg/compat.h"
#include "pg/nodes.h"
#include "plan/plain_select.h"
#include "runtime/workers/launcher.h"
#include "stream/commit.h"
#include "stream/copy.h"
#include "stream/signals.h"

extern "C" {
#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/namespace.h"
#include "catalog/objectaccess.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_foreign_table.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_rewrite.h"
#include "catalog/pg_trigger.h"
#include "commands/dbcommands.h"
#include "parser/analyze.h"
#include "parser/parsetree.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
}

namespace weir::ddl {
namespace {

ProcessUtility_hook_type next_utility_hook = nullptr;
object_access_hook_type next_access_hook = nullptr;
post_parse_analyze_hook_type next_analyze_hook = nullptr;

bool may_create_databases() {
  HeapTuple role = SearchSysCache1(AUTHOID, ObjectIdGetDatum(GetUserId()));
  if (role == nullptr) return false;
  const bool may = reinterpret_cast<Form_pg_authid>(GETSTRUCT(role))->rolcreatedb;
  ReleaseSysCache(role);
  return may || superuser();
}

// A worker's connection would make these fail.
void clear_database(const char* name, bool is_template) {
  const Oid database = get_database_oid(name, true);
  stream::note_databases_changed();
  if (OidIsValid(database) &&
      (is_template ? may_create_databases() : pg::owns_database(database))) {
    runtime::hold_off_worker(database);
  }
}

const char* template_of(const CreatedbStmt* statement) {
  DefElem* option = catalog::find_option(statement->options, "template");
  return option == nullptr || option->arg == nullptr ? "template1" : defGetString(option);
}

// Nothing tells which streams and tables it wrote, or whether it changed definitions.
void commit_prepared(const Command& command) {
  stream::ChangeCounter& counter = stream::signals().prepared;
  counter.begin();
  PG_TRY();
  { command.run(); }
  PG_FINALLY();
  { counter.end(); }
  PG_END_TRY();
  stream::Database* database =
      OidIsValid(catalog::internal_schema()) ? &stream::my_database() : nullptr;
  if (database == nullptr) return;
  database->in_use = true;
  stream::wake(*database);
}

void check_row_type(const AlterTableStmt* statement, Oid relation) {
  if (!OidIsValid(relation) ||
      std::ranges::none_of(pg::each<AlterTableCmd>(statement->cmds),
                           [](const AlterTableCmd* action) {
                             return action->subtype == AT_AddColumn ||
                                    action->subtype == AT_DropColumn ||
                                    action->subtype == AT_AlterColumnType;
                           }) ||
      !pg::owns_relation(relation)) {
    return;
  }
  const List* family = find_all_inheritors(relation, NoLock, nullptr);
  for (int i = 0; i < list_length(family); ++i)
    check_may_respell(get_rel_type_id(list_nth_oid(family, i)));
}

// A view's definition goes only after the view, and would hold on to other views dropped with it.
bool drop_views_in_turn(const Command& command, const DropStmt* statement) {
  DropStmt* first = pg::copy(statement);
  if (list_length(first->objects) < 2 || !OidIsValid(catalog::internal_schema())) return false;
  DropStmt* second = pg::copy(first);
  const List* names = std::exchange(first->objects, NIL);
  second->objects = NIL;
  for (List* parts : pg::each<List>(names)) {
    const Oid view = peek(makeRangeVarFromNameList(parts));
    DropStmt* turn =
        OidIsValid(view) && has_continuous_dependant(RelationRelationId, view) ? second : first;
    turn->objects = lappend(turn->objects, parts);
  }
  if (first->behavior == DROP_CASCADE || first->objects == NIL || second->objects == NIL)
    return false;
  command.run(first);
  drop_storage_of_views();
  if (!drop_views_in_turn(command, second)) command.run(second);
  return true;
}

bool drop(const Command& command) {
  const auto* statement = pg::as<DropStmt>(command.statement());
  const ObjectType type = statement->removeType;
  if (type == OBJECT_EXTENSION) drop_all_storage();
  if (type == OBJECT_INDEX && drop_indexes(command)) return true;
  if (type != OBJECT_TABLE && type != OBJECT_VIEW && type != OBJECT_FOREIGN_TABLE &&
      type != OBJECT_INDEX) {
    return false;
  }
  bool all_internal = true;
  for (List* parts : pg::each<List>(statement->objects)) {
    const RangeVar* name = makeRangeVarFromNameList(parts);
    if (command.subject() != syntax::Subject::kStock) check_subject(command, peek(name));
    if (type == OBJECT_VIEW) take_node_tables_along(name);
    all_internal = all_internal && name->schemaname != nullptr &&
                   (strcmp(name->schemaname, catalog::kInternalSchema) == 0 ||
                    (strcmp(name->schemaname, catalog::kFrameSchema) == 0 && is_restoring()) ||
                    (type == OBJECT_FOREIGN_TABLE && is_name_of_node_table(name->relname)));
  }
  if (!all_internal) return type == OBJECT_VIEW && drop_views_in_turn(command, statement);
  if (!OidIsValid(catalog::internal_schema())) return false;
  // A dump with --clean drops the storage too, which has by then gone with its stream or view, or
  // when that was replaced. So has a shared view, with the last that was opened on it.
  DropStmt* lenient = pg::copy(statement);
  lenient->missing_ok = true;
  command.run(lenient);
  return true;
}

bool rename(const Command& command) {
  const auto* statement = pg::as<RenameStmt>(command.statement());
  check_name_is_not_fixed(statement);
  if (statement->renameType == OBJECT_DATABASE) clear_database(statement->subname, false);
  if (statement->renameType == OBJECT_INDEX) return rename_index(command);
  if (command.subject() != syntax::Subject::kStock)
    check_subject(command, peek(statement->relation));
  return rename_column(command);
}

bool comment(const Command& command) {
  const auto* statement = pg::as<CommentStmt>(command.statement());
  if (statement->objtype == OBJECT_INDEX) return comment_on_index(command);
  if (command.subject() != syntax::Subject::kStock)
    check_subject(command, peek(makeRangeVarFromNameList(pg::as<List>(statement->object))));
  return false;
}

// Returns whether the statement has been run.
bool dispatch(const Command& command) {
  Node* statement = command.statement();
  switch (nodeTag(statement)) {
    case T_CreateForeignTableStmt:
      return create_stream(command);
    case T_AlterForeignServerStmt:
      return alter_server(command);
    case T_CreateUserMappingStmt:
    case T_AlterUserMappingStmt:
    case T_DropUserMappingStmt:
      return change_user_mapping(command);
    case T_ViewStmt:
      return create_stream_as(command) || create_transform(command) || create_view(command);
    case T_RuleStmt:
      return restore_insert(command) || create_rule(command);
    case T_AlterTableStmt: {
      if (pg::as<AlterTableStmt>(statement)->objtype == OBJECT_INDEX) return alter_index(command);
      const Oid relation = peek(pg::as<AlterTableStmt>(statement)->relation);
      check_subject(command, relation);
      check_row_type(pg::as<AlterTableStmt>(statement), relation);
      return alter_view(command) || alter_stream(command);
    }
    case T_AlterObjectSchemaStmt:
      if (command.subject() != syntax::Subject::kStock) {
        check_subject(command, peek(pg::as<AlterObjectSchemaStmt>(statement)->relation));
      }
      return false;
    case T_RenameStmt:
      return rename(command);
    case T_CommentStmt:
      return comment(command);
    case T_DropStmt:
      return drop(command);
    case T_TruncateStmt:
      return truncate(command);
    case T_VacuumStmt:
      return vacuum(command);
    case T_IndexStmt:
      return create_index(command);
    case T_AlterEnumStmt:
      if (const auto* change = pg::as<AlterEnumStmt>(statement); change->oldVal != nullptr) {
        check_may_respell(peek_type(change->typeName));
      }
      return false;
    case T_RefreshMatViewStmt:
      if (!catalog::is_internal(peek(pg::as<RefreshMatViewStmt>(statement)->relation)))
        return false;
      // pg_upgrade has carried over whether it is populated, and cannot give it a new file.
      if (IsBinaryUpgrade) return true;
      end_restore();
      return false;
    case T_CopyStmt:
      check_may_load(pg::as<CopyStmt>(statement));
      stream::run_copy([](const void* copy) { static_cast<const Command*>(copy)->run(); }, &command,
                       command.completion);
      return true;
    case T_LockStmt:
      command.run();
      check_snapshot_has_its_events(pg::as<LockStmt>(statement));
      return true;
    case T_CreateSubscriptionStmt:
    case T_AlterSubscriptionStmt:
      command.run();
      unsubscribe_internal_tables();
      return true;
    case T_AlterExtensionStmt:
      return update_extension(command);
    case T_DropRoleStmt:
      drop_all_storage();
      return false;
    case T_DropOwnedStmt:
      return drop_owned(command);
    case T_ReassignOwnedStmt:
      return reassign_owned(command);
    case T_TransactionStmt:
      if (pg::as<TransactionStmt>(statement)->kind != TRANS_STMT_COMMIT_PREPARED) return false;
      commit_prepared(command);
      return true;
    case T_CreatedbStmt:
      clear_database(template_of(pg::as<CreatedbStmt>(statement)), true);
      return false;
    case T_DropdbStmt:
      clear_database(pg::as<DropdbStmt>(statement)->dbname, false);
      return false;
    case T_AlterDatabaseStmt:
      stream::note_databases_changed();
      if (const auto* change = pg::as<AlterDatabaseStmt>(statement);
          catalog::find_option(change->options, "tablespace") != nullptr) {
        clear_database(change->dbname, false);
      }
      return false;
    default:
      return false;
  }
}

void run_command(const Command& command) {
  const bool controls_transaction = IsA(command.statement(), TransactionStmt);
  if (!controls_transaction) guard_followed_tables(command);
  if (!dispatch(command)) command.run();
  if (controls_transaction) return;
  drop_orphaned_transforms(command);
  check_new_cycles(command);
  enforce_new_preferences(command);
  drop_storage_of_views();
  tend_followed_tables(command);
  tend_frames(command);
  if (command.context != PROCESS_UTILITY_SUBCOMMAND) align_change_logs();
}

void on_utility(PlannedStmt* planned, const char* text, bool read_only_tree,
                ProcessUtilityContext context, ParamListInfo parameters,
                QueryEnvironment* environment, DestReceiver* receiver,
                QueryCompletion* completion) {
  const Command command{next_utility_hook != nullptr ? next_utility_hook : standard_ProcessUtility,
                        planned,
                        text,
                        read_only_tree,
                        context,
                        parameters,
                        environment,
                        receiver,
                        completion};
  with_storage_guarded(command, run_command);
}

void on_access(ObjectAccessType access, Oid catalog, Oid object, int part, void* argument) {
  if (next_access_hook != nullptr) next_access_hook(access, catalog, object, part, argument);
  if (access == OAT_NAMESPACE_SEARCH)
    guard_schema_search(object, static_cast<ObjectAccessNamespaceSearch*>(argument));
  if (catalog == RelationRelationId && part > 0)
    note_column_change(object, static_cast<AttrNumber>(part));
  if (access == OAT_POST_CREATE && catalog == RewriteRelationId) check_new_rule(object);
  if (access == OAT_POST_CREATE && catalog == ConstraintRelationId) note_new_constraint(object);
  if (access == OAT_POST_ALTER && catalog == InheritsRelationId) check_may_inherit(object);
  if (access == OAT_POST_ALTER && catalog == ForeignTableRelationId) check_altered_options(object);
  if (access == OAT_POST_ALTER && catalog == RelationRelationId && part > 0)
    check_altered_column(object, static_cast<AttrNumber>(part));
  if (access == OAT_DROP && catalog == TriggerRelationId &&
      (static_cast<ObjectAccessDrop*>(argument)->dropflags & PERFORM_DELETION_INTERNAL) == 0) {
    note_dropped_trigger(object);
  }
  if (access == OAT_DROP && catalog == RelationRelationId) {
    if (part != 0 && catalog::is_stream(object))
      drop_stream_column(object, static_cast<AttrNumber>(part));
    if (part == 0 && (catalog::is_stream(object) || catalog::is_continuous_view(object)))
      note_dropped(object);
  } else if (access == OAT_DROP && catalog == AuthIdRelationId) {
    check_owns_no_subscription(object);
  } else if (access == OAT_DROP && catalog == RewriteRelationId) {
    note_dropped_rule(object);
    note_dropped_reader(object);
  } else if (access == OAT_POST_CREATE && catalog == ProcedureRelationId &&
             get_func_name(object) != nullptr && get_func_prokind(object) == PROKIND_AGGREGATE) {
    // Being visible already, it is one that CREATE OR REPLACE AGGREGATE is changing.
    check_may_replace(ProcedureRelationId, object);
  }
}

void refuse_writes(const Query* query) {
  for (const CommonTableExpr* cte : pg::each<CommonTableExpr>(query->cteList))
    refuse_writes(pg::as<Query>(cte->ctequery));
  if (query->resultRelation == 0) return;
  const RangeTblEntry* target = rt_fetch(query->resultRelation, query->rtable);
  if (target->relkind == RELKIND_VIEW && catalog::is_continuous_view(target->relid)) {
    ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
            errmsg("cannot write to continuous view \"%s\"", get_rel_name(target->relid)),
            errhint("Write events to its stream. TRUNCATE empties the view."));
  }
}

void on_analyzed(ParseState* state, Query* query, JumbleState* jumble) {
  if (next_analyze_hook != nullptr) next_analyze_hook(state, query, jumble);
  refuse_writes(query);
  check_may_load(query);
  if (!has_parsed_clauses()) return;
  const Query* select =
      query->utilityStmt != nullptr ? UtilityContainsQuery(query->utilityStmt) : query;
  if (!catalog::has_placeholder(select)) plan::check_clause_calls(select, state);
}

}  // namespace

void install_hooks() {
  next_utility_hook = std::exchange(ProcessUtility_hook, on_utility);
  next_access_hook = std::exchange(object_access_hook, on_access);
  next_analyze_hook = std::exchange(post_parse_analyze_hook, on_analyzed);
  install_planner_hook();
  install_storage_guard();
  stream::install_commit_callbacks([] {
    drop_unused_shared_views();
    drop_all_storage();
  });
}

}  // namespace weir::ddl
