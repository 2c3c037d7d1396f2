// CREATE VIEW ... WITH (weir.continuous).
//
// The server first creates the view as it was typed, with all its checks. Its SELECT then moves to
// the definition, and the view is made to read the result table. A dump has these as separate
// objects already, and its CREATE VIEW only attaches them.

#include "catalog/options.h"
#include "catalog/progress.h"
#include "catalog/schema.h"
#include "catalog/settings.h"
#include "catalog/view.h"
#include "ddl/command.h"
#include "ddl/dependants.h"
#include "ddl/restart.h"
#include "ddl/storage.h"
#include "ddl/window_source.h"
#include "ddl/window_syntax.h"
#include "pg/identity.h"
#include "pg/nodes.h"
#include "pg/transaction.h"
#include "plan/inputs.h"
#include "plan/layout.h"
#include "plan/sources.h"
#include "stream/commit.h"

extern "C" {
#include "access/table.h"
#include "access/xact.h"
#include "catalog/namespace.h"
#include "commands/defrem.h"
#include "commands/tablecmds.h"
#include "commands/view.h"
#include "nodes/makefuncs.h"
#include "tcop/tcopprot.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
}

namespace weir::ddl {
namespace {

// Removes an option that only steers the command, and returns it.
bool take_flag(List*& options, const char* name) {
  const bool value = catalog::OptionReader(options, "continuous view").boolean(name, false);
  options = catalog::with_option(options, name, nullptr);
  return value;
}

// These would fail obscurely, as unknown functions or columns.
bool refuse_unavailable(Node* node) {
  if (node == nullptr) return false;
  if (List* name = IsA(node, FuncCall) ? pg::as<FuncCall>(node)->funcname : NIL) {
    const char* text = NameListToString(name);
    if (strcmp(text, "weir.sample_weight") == 0 &&
        FuncnameGetCandidates(name, -1, NIL, false, false, false, true) == nullptr) {
      plan::refuse(psprintf("%s()", text), "It is not available yet.");
    }
  }
  auto visit = &refuse_unavailable;
  return pg::walk_raw_children(node, visit);
}

void check_form(const ViewStmt* statement, const List* stock_options) {
  if (statement->withCheckOption != NO_CHECK_OPTION ||
      catalog::find_option(stock_options, "check_option") != nullptr) {
    plan::refuse("CHECK OPTION", "A continuous view takes no writes. Leave it out.");
  }
  if (catalog::OptionReader(stock_options, "view").boolean("security_invoker", false)) {
    plan::refuse("security_invoker", "A continuous query runs as its owner. Leave the option out.");
  }
  refuse_unavailable(statement->query);
}

void name_targets(Query* query, Oid view) {
  for (TargetEntry* target : pg::each<TargetEntry>(query->targetList)) {
    if (!target->resjunk) target->resname = get_attname(view, target->resno, false);
  }
}

void create_storage(Oid view, Query* query, const char* storage,
                    const catalog::ViewOptions& options) {
  name_targets(query, view);
  const Oid definition = create_definition(query, storage, catalog::owner_of(view));
  const plan::Plan* plan = plan::make_plan(catalog::query_of_view(definition), options);
  const plan::Layout* layout = plan::make_layout(*plan);

  // The SQL must be written under the search path that it will run under.
  const pg::SavedIdentity saved = pg::become_superuser();
  create_internal(plan::create_tables_sql(*layout, storage));
  const char* sql = plan::result_sql(*plan, *layout, storage);
  StoreViewQuery(view, analyze_select(pg::as<RawStmt>(linitial(pg_parse_query(sql)))->stmt, sql),
                 true);
  CommandCounterIncrement();
  pg::restore(saved);
  plan::give_notices(*plan);
}

void refuse_replacing(Oid view) {
  if (catalog::is_continuous_view(view)) {
    ereport(
        ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
        errmsg("replacing continuous view \"%s\" is not supported yet", get_rel_name(view)),
        errhint("Drop it and create it again. It then starts from the events that are retained."));
  }
  if (get_rel_relkind(view) == RELKIND_VIEW && has_continuous_dependant(RelationRelationId, view) &&
      plan::has_input(catalog::query_of_view(view))) {
    check_may_replace(RelationRelationId, view);
  }
}

}  // namespace

bool create_rule(const Command& command) {
  const auto* statement = pg::as<RuleStmt>(command.statement());
  // Another way to say CREATE OR REPLACE VIEW.
  if (statement->event == CMD_SELECT && OidIsValid(catalog::internal_schema()))
    refuse_replacing(peek(statement->relation));
  return false;
}

bool create_view(const Command& command) {
  auto* statement = pg::as<ViewStmt>(command.statement());
  catalog::SortedOptions options = catalog::sort_options(statement->options);
  if (options.ours == NIL && !statement->replace) return false;
  const Oid schema = RangeVarGetCreationNamespace(statement->view);
  const Oid existing = get_relname_relid(statement->view->relname, schema);
  if (statement->replace && OidIsValid(existing) && OidIsValid(catalog::internal_schema()))
    refuse_replacing(existing);
  if (options.ours == NIL) return false;

  statement = pg::copy(statement);
  statement->options = options.stock;
  if (!take_flag(options.ours, "continuous")) {
    if (options.ours != NIL) {
      ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
              errmsg("option \"weir.%s\" is for continuous views",
                     pg::as<DefElem>(linitial(options.ours))->defname),
              errhint("Add the option weir.continuous."));
    }
    command.run(statement);
    return true;
  }
  if (!OidIsValid(catalog::internal_schema())) {
    ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
            errmsg("this database does not have the extension pg_weir"),
            errhint("Run CREATE EXTENSION pg_weir."));
  }
  const bool if_not_exists = take_flag(options.ours, "if_not_exists");
  const bool paused = take_flag(options.ours, "paused");
  const catalog::ViewOptions parsed = catalog::read_view_options(options.ours);
  check_form(statement, options.stock);
  if (OidIsValid(existing) && if_not_exists) {
    ereport(NOTICE, errcode(ERRCODE_DUPLICATE_TABLE),
            errmsg("relation \"%s\" already exists, skipping", statement->view->relname));
    return true;
  }
  if (OidIsValid(existing) && statement->replace) {
    ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
            errmsg("\"%s\" is not a continuous view", statement->view->relname),
            errhint("Drop it first."));
  }

  statement->replace = false;
  rewrite_windows(statement->query, command.text);
  command.run(statement);
  const Oid view = get_relname_relid(statement->view->relname, schema);
  if (!OidIsValid(view) || get_rel_persistence(view) == RELPERSISTENCE_TEMP) {
    plan::refuse("TEMPORARY, or a temporary relation,",
                 "A background worker runs the query, and cannot see such objects.");
  }

  const bool restoring = parsed.storage != nullptr && catalog::can_adopt_storage(parsed.storage);
  const char* storage =
      restoring ? parsed.storage : catalog::choose_storage_name(statement->view->relname);
  if (!restoring) {
    Query* query = analyze_select(statement->query, command.text);
    create_storage(view, query, storage, parsed);
    options.ours = catalog::with_option(options.ours, "storage", storage);
    options.ours = catalog::with_option(options.ours, "settings", catalog::capture_settings(query));
  }
  options.ours = list_concat(catalog::with_option(NIL, "continuous", "true"), options.ours);
  catalog::store_view_options(view, options);
  catalog::attach_storage(view, storage);
  give_storage_to_owner(view);
  stream::note_definitions_changed(!restoring);
  if (restoring) return true;

  const std::string_view text = command.own_text();
  pg::with_latest_snapshot([&] {
    catalog::write_status(
        view, {.paused = paused,
               .definition = text.empty() ? nullptr : pnstrdup(text.data(), text.size())});
  });
  start_view(view, parsed.start_at_latest);
  return true;
}

}  // namespace weir::ddl
