// CREATE VIEW ... WITH (weir.continuous).
//
// The server first creates the view as it was typed, with all its checks. Its SELECT then moves to
// the definition, and the view is made to read the result table. A dump has these as separate
// objects already, and its CREATE VIEW only attaches them.

#include "ddl/create_view.h"
#include "catalog/frame.h"
#include "catalog/options.h"
#include "catalog/progress.h"
#include "catalog/rules.h"
#include "catalog/schema.h"
#include "catalog/settings.h"
#include "catalog/view.h"
#include "ddl/command.h"
#include "ddl/dependants.h"
#include "ddl/replace_view.h"
#include "ddl/restart.h"
#include "ddl/shared_views.h"
#include "ddl/source_locks.h"
#include "ddl/storage.h"
#include "ddl/stray_calls.h"
#include "ddl/window_source.h"
#include "ddl/window_syntax.h"
#include "pg/compat.h"
#include "pg/nodes.h"
#include "pg/transaction.h"
#include "plan/inputs.h"
#include "plan/meaning.h"
#include "plan/sources.h"
#include "stream/commit.h"

extern "C" {
#include "access/xact.h"
#include "catalog/namespace.h"
#include "commands/defrem.h"
#include "nodes/makefuncs.h"
#include "rewrite/rewriteSupport.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
}

namespace weir::ddl {
namespace {

// Removes an option that only steers the command, and returns it.
bool take_flag(List*& options, const char* name) {
  const bool value = catalog::OptionReader(options, "continuous view").boolean(name, false);
  options = catalog::with_option(options, name, nullptr);
  return value;
}

void check_form(const ViewStmt* statement, const List* stock_options) {
  if (statement->withCheckOption != NO_CHECK_OPTION ||
      catalog::find_option(stock_options, "check_option") != nullptr) {
    plan::refuse("CHECK OPTION", "A continuous view takes no writes. Leave it out.");
  }
  if (catalog::OptionReader(stock_options, "view").boolean("security_invoker", false)) {
    plan::refuse("security_invoker", "A continuous query runs as its owner. Leave the option out.");
  }
}

void create_storage(Oid view, Query* query, const char* storage,
                    const catalog::ViewOptions& options) {
  name_targets(query, view);
  const Oid definition = create_definition(query, storage, catalog::owner_of(view));
  const plan::Plan* plan = plan::make_plan(catalog::query_of_view(definition), options);
  create_tables(*plan, storage);
  show_result(view, *plan, storage);
  plan::give_notices(*plan);
}

void attach(Oid view, catalog::SortedOptions options, const char* storage) {
  options.ours = list_concat(catalog::with_option(NIL, "continuous", "true"), options.ours);
  catalog::store_view_options(view, options);
  catalog::attach_storage(view, storage);
}

// For a view that depends on a primary key, a dump has one without FROM until that key is there.
bool is_stand_in_of_restore(Oid view) {
  return catalog::query_of_view(view)->jointree->fromlist == NIL && !catalog::is_ready();
}

// The plain view that replace_plain_view() has locked for the present statement, and answers for.
Oid vetted_view = InvalidOid;

// A plain SELECT is to take the place of a view's.
bool replace_plain_view(const Command& command, const RangeVar* name) {
  if (!OidIsValid(catalog::internal_schema()) || get_rel_relkind(peek(name)) != RELKIND_VIEW ||
      XactReadOnly || !pg::owns_relation(peek(name))) {
    return false;
  }
  const Oid view = lock_owned(name, AccessExclusiveLock);
  if (catalog::is_continuous_view(view)) {
    ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
            errmsg("\"%s\" is a continuous view", name->relname),
            errhint("Use CREATE OR REPLACE CONTINUOUS VIEW, or drop it first."));
  }
  vetted_view = view;
  note_dropped_reader(get_rewrite_oid(view, ViewSelectRuleName, true));
  if (!has_indirect_dependant(view) || is_stand_in_of_restore(view)) return false;
  // On the way from a stream, before or after, it is a part of the plans that read it.
  Query* before = catalog::query_of_view(view);
  const Oid user =
      plan::has_input(before) ? continuous_dependant(RelationRelationId, view) : InvalidOid;
  command.run();
  CommandCounterIncrement();
  Query* after = catalog::query_of_view(view);
  if (equal(plan::meaning_of(before), plan::meaning_of(after))) return true;
  if (OidIsValid(user)) refuse_replacing(RelationRelationId, view, user);
  if (plan::has_input(after)) check_may_replace(RelationRelationId, view);
  return true;
}

}  // namespace

void make_continuous(Oid view, Query* select, catalog::SortedOptions options, ViewOrigin origin) {
  const catalog::ViewOptions parsed = catalog::read_view_options(options.ours);
  const char* storage = catalog::choose_storage_name(get_rel_name(view));
  create_storage(view, select, storage, parsed);
  options.ours = catalog::with_option(options.ours, "storage", storage);
  options.ours = catalog::with_option(options.ours, "settings", origin.settings);
  attach(view, options, storage);
  stream::note_query_changed(view, true);
  give_storage_to_owner(view);
  pg::with_latest_snapshot([&] {
    catalog::write_status(view, {.paused = origin.is_paused, .definition = origin.definition});
  });
  start_view(view, parsed.start_at_latest);
}

void check_new_rule(Oid rule) {
  const auto [view, is_query] = catalog::find_rule(rule);
  if (is_query && view != vetted_view && OidIsValid(catalog::internal_schema()) &&
      !catalog::is_internal(view) && !catalog::is_frame(view) && catalog::storage_of(view) == NIL) {
    check_may_replace(RelationRelationId, view);
  }
}

bool create_rule(const Command& command) {
  vetted_view = InvalidOid;
  const auto* statement = pg::as<RuleStmt>(command.statement());
  // Another way to say CREATE OR REPLACE VIEW.
  return statement->event == CMD_SELECT && replace_plain_view(command, statement->relation);
}

bool create_view(const Command& command) {
  vetted_view = InvalidOid;
  auto* statement = pg::as<ViewStmt>(command.statement());
  catalog::SortedOptions options = catalog::sort_options(statement->options);
  if (options.ours == NIL) refuse_stray_calls(statement->query, command.text);
  if (options.ours == NIL && (!statement->replace || !OidIsValid(peek(statement->view))))
    return false;
  const Oid schema = RangeVarGetCreationNamespace(statement->view);
  const Oid existing = get_relname_relid(statement->view->relname, schema);
  const auto replace_plain = [&](const Command& plain) {
    return statement->replace && OidIsValid(existing) &&
           replace_plain_view(
               plain, makeRangeVar(get_namespace_name(schema), statement->view->relname, -1));
  };
  if (options.ours == NIL) return replace_plain(command);

  statement = pg::copy(statement);
  statement->options = options.stock;
  if (!take_flag(options.ours, "continuous")) {
    if (options.ours != NIL) {
      ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
              errmsg("option \"weir.%s\" is for continuous views",
                     pg::as<DefElem>(linitial(options.ours))->defname),
              errhint("Add the option weir.continuous."));
    }
    Command plain = command;
    plain.planned = pg::make(*command.planned);
    plain.planned->utilityStmt = pg::as(statement);
    if (!replace_plain(plain)) plain.run();
    return true;
  }
  if (!OidIsValid(catalog::internal_schema())) {
    ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
            errmsg("this database does not have the extension pg_weir"),
            errhint("Run CREATE EXTENSION pg_weir."));
  }
  const bool if_not_exists = take_flag(options.ours, "if_not_exists");
  const bool paused = take_flag(options.ours, "paused");
  const bool allow_partial = take_flag(options.ours, "allow_partial");
  const catalog::ViewOptions parsed = catalog::read_view_options(options.ours);
  check_form(statement, options.stock);
  if (OidIsValid(existing) && if_not_exists) {
    ereport(NOTICE, errcode(ERRCODE_DUPLICATE_TABLE),
            errmsg("relation \"%s\" already exists, skipping", statement->view->relname));
    return true;
  }
  PreventCommandIfReadOnly("CREATE VIEW");
  lock_source_views(statement->query);
  if (OidIsValid(existing) && statement->replace) {
    replace_view(command, statement, options, {allow_partial, paused});
    return true;
  }

  statement->replace = false;
  rewrite_windows(statement->query, command.text);
  command.run(statement);
  const Oid view = get_relname_relid(statement->view->relname, schema);
  // If the server has put it elsewhere, the name may be that of another role's relation.
  if (!OidIsValid(view) || view == existing || !pg::owns_relation(view) ||
      get_rel_persistence(view) == RELPERSISTENCE_TEMP) {
    plan::refuse("TEMPORARY, or a temporary relation,",
                 "A background worker runs the query, and cannot see such objects.");
  }

  // A restored definition has its owner already, and must not run as the role that restores it.
  if (parsed.storage != nullptr && catalog::can_adopt_storage(parsed.storage)) {
    attach(view, options, parsed.storage);
    stream::note_query_changed(view, false);
    return true;
  }
  Query* query = analyze_select(statement->query, command.text);
  const std::string_view text = command.own_text();
  make_continuous(view, query, options,
                  {catalog::capture_settings(query),
                   text.empty() ? nullptr : pnstrdup(text.data(), text.size()), paused});
  return true;
}

}  // namespace weir::ddl
