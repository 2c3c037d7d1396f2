#include "ddl/preference_constraints.h"

#include <utility>

#include "catalog/schema.h"
#include "ddl/cycles.h"
#include "pg/nodes.h"
#include "plan/plain_select.h"
#include "plan/preference_call.h"
#include "runtime/ranking/dominated_rows.h"

extern "C" {
#include "access/table.h"
#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_trigger.h"
#include "commands/trigger.h"
#include "optimizer/optimizer.h"
#include "parser/parse_collate.h"
#include "parser/parse_expr.h"
#include "parser/parse_relation.h"
#include "utils/acl.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
}

namespace weir::ddl {
namespace {

using runtime::PreferenceConstraint;

// Those of this statement, and perhaps some that were rolled back.
List* new_constraints = NIL;

[[noreturn]] void refuse_table(Oid table) {
  ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
          errmsg("CHECK PREFERRING is not supported on \"%s\"", get_rel_name(table)),
          errdetail("It needs an ordinary table that is neither partitioned, a partition, nor a "
                    "child of another."),
          errhint("To keep the best rows of each group, write CHECK PREFERRING (... GROUPING "
                  "column). For a stream, use a continuous view."));
}

// Among the parts of a CREATE TABLE or an ALTER TABLE, or null.
const FuncCall* typed_call_in(const Node* part) {
  if (part == nullptr) return nullptr;
  switch (nodeTag(part)) {
    case T_CreateStmt:
      // The server may have moved it from the one list to the other.
      return typed_call_in(pg::as(
          list_make2(pg::as<CreateStmt>(part)->tableElts, pg::as<CreateStmt>(part)->constraints)));
    case T_AlterTableStmt:
      return typed_call_in(pg::as(pg::as<AlterTableStmt>(part)->cmds));
    case T_AlterTableCmd:
      return typed_call_in(pg::as<AlterTableCmd>(part)->def);
    case T_ColumnDef:
      return typed_call_in(pg::as(pg::as<ColumnDef>(part)->constraints));
    case T_Constraint:
      return typed_call_in(pg::as<Constraint>(part)->raw_expr);
    case T_FuncCall:
      return strcmp(NameListToString(pg::as<FuncCall>(part)->funcname),
                    "weir_internal.dominated") == 0
                 ? pg::as<FuncCall>(part)
                 : nullptr;
    case T_List:
      for (const Node* each : pg::each<Node>(pg::as<List>(part))) {
        if (const FuncCall* found = typed_call_in(each)) return found;
      }
      return nullptr;
    default:
      return nullptr;
  }
}

// The stored expression has no positions, so the one that was typed is analyzed again. Returns
// where its target is.
int check_as_typed(const Command& command, Oid table, ParseState* errors) {
  const FuncCall* typed = typed_call_in(command.statement());
  if (typed == nullptr) return -1;
  Relation relation = table_open(table, AccessShareLock);
  addNSItemToQuery(
      errors,
      addRangeTableEntryForRelation(errors, relation, AccessShareLock, nullptr, false, true), true,
      true, true);
  table_close(relation, NoLock);
  Node* preference =
      transformExpr(errors, pg::copy(pg::each<Node>(typed->args)[0]), EXPR_KIND_CHECK_CONSTRAINT);
  assign_expr_collations(errors, preference);
  plan::check_clause_calls(preference, errors);
  return exprLocation(pg::each<Node>(typed->args)[1]);
}

void check_preference(const PreferenceConstraint& constraint) {
  const plan::PreferenceCall call = plan::read_preference(constraint.preference);
  if (call.top != nullptr ||
      contain_mutable_functions(pg::as(list_make2(call.scores, call.keys)))) {
    ereport(ERROR, errcode(ERRCODE_INVALID_OBJECT_DEFINITION),
            errmsg("CHECK PREFERRING must have only immutable functions, and no TOP"),
            errdetail("Which row beats which must not change while the rows stay the same."));
  }
}

void check_target(const PreferenceConstraint& constraint, ParseState* errors, int location) {
  wait_for_other_definitions();
  const List* chain = runtime::pushed_through(constraint.target);
  const char* path = get_rel_name(constraint.table);
  for (int i = 0; i < list_length(chain); ++i)
    path = psprintf("%s -> %s", path, get_rel_name(list_nth_oid(chain, i)));
  if (list_member_oid(chain, constraint.table)) {
    ereport(
        ERROR, errcode(ERRCODE_INVALID_OBJECT_DEFINITION),
        errmsg("PUSH INTO would make a cycle: %s", path),
        errhint(
            "End the chain with WITH DOMINATED DELETE, or with a table that has no preference."),
        parser_errposition(errors, location));
  }
  check_no_cycle_through(constraint.table);

  ParseCallbackState callback;
  setup_parser_errposition_callback(&callback, errors, location);
  const char kind = get_rel_relkind(constraint.target);
  if (kind != RELKIND_RELATION && kind != RELKIND_PARTITIONED_TABLE &&
      kind != RELKIND_FOREIGN_TABLE)
    ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
            errmsg("PUSH INTO needs a table or a stream"));
  if (get_rel_persistence(constraint.target) == RELPERSISTENCE_TEMP &&
      get_rel_persistence(constraint.table) != RELPERSISTENCE_TEMP)
    ereport(ERROR, errcode(ERRCODE_INVALID_TABLE_DEFINITION),
            errmsg("only a temporary table can push into a temporary table"));
  if (check_function_bodies) runtime::pushed_columns(constraint.table, constraint.target);
  if (pg_class_aclcheck(constraint.target, GetUserId(), ACL_INSERT) != ACLCHECK_OK)
    aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_TABLE, get_rel_name(constraint.target));
  cancel_parser_errposition_callback(&callback);
}

void add_trigger(const PreferenceConstraint& constraint, int16 timing, int16 events) {
  auto* statement = makeNode(CreateTrigStmt);
  statement->trigname = pstrdup("_weir_preferring");
  statement->timing = timing;
  statement->events = events;
  CreateTrigger(statement, nullptr, constraint.table, InvalidOid, constraint.constraint, InvalidOid,
                catalog::internal_function("_keep_unbeaten"), InvalidOid, nullptr, true, false);
  CommandCounterIncrement();
}

void enforce(const Command& command, const PreferenceConstraint& constraint) {
  if (get_rel_relkind(constraint.table) != RELKIND_RELATION || has_superclass(constraint.table))
    refuse_table(constraint.table);
  if (runtime::preference_constraints_of(constraint.table).size() > 1) {
    ereport(ERROR, errcode(ERRCODE_DUPLICATE_OBJECT),
            errmsg("\"%s\" can have only one CHECK PREFERRING", get_rel_name(constraint.table)),
            errhint("Join the preferences with AND or PRIOR TO."));
  }
  ParseState* errors = make_parsestate(nullptr);
  errors->p_sourcetext = command.text;
  const int location = check_as_typed(command, constraint.table, errors);
  // A restore turns that off. What has changed since the constraint was made must not cost it a
  // table.
  if (check_function_bodies) check_preference(constraint);
  if (OidIsValid(constraint.target)) check_target(constraint, errors, location);
  add_trigger(constraint, TRIGGER_TYPE_BEFORE,
              TRIGGER_TYPE_INSERT | TRIGGER_TYPE_UPDATE | TRIGGER_TYPE_DELETE);
  add_trigger(constraint, TRIGGER_TYPE_AFTER, TRIGGER_TYPE_INSERT | TRIGGER_TYPE_UPDATE);
  if (!IsBinaryUpgrade) runtime::remove_dominated(constraint, std::nullopt);
}

}  // namespace

void note_new_constraint(Oid constraint) {
  MemoryContext outer = MemoryContextSwitchTo(TopMemoryContext);
  new_constraints = lappend_oid(new_constraints, constraint);
  MemoryContextSwitchTo(outer);
}

// A write through the parent would fire none of the child's statement triggers.
void check_may_inherit(Oid child) {
  if (!runtime::preference_constraints_of(child).empty()) refuse_table(child);
}

void enforce_new_preferences(const Command& command) {
  if (new_constraints == NIL || command.context == PROCESS_UTILITY_SUBCOMMAND) return;
  const List* noted = list_copy(new_constraints);
  list_free(std::exchange(new_constraints, NIL));
  CommandCounterIncrement();
  for (int i = 0; i < list_length(noted); ++i) {
    if (const auto constraint = runtime::preference_constraint(list_nth_oid(noted, i)))
      enforce(command, *constraint);
  }
}

}  // namespace weir::ddl
