// ALTER of a continuous view: its options, PAUSE and RESUME, and its owner.

#include <algorithm>

#include "catalog/options.h"
#include "catalog/progress.h"
#include "catalog/transform.h"
#include "catalog/view.h"
#include "ddl/command.h"
#include "ddl/shared_views.h"
#include "ddl/shedding.h"
#include "ddl/storage.h"
#include "pg/nodes.h"
#include "pg/transaction.h"
#include "plan/sources.h"
#include "stream/stop_query.h"

extern "C" {
#include "access/xact.h"
#include "commands/defrem.h"
#include "commands/tablecmds.h"
#include "nodes/makefuncs.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
}

namespace weir::ddl {
namespace {

void set_paused(Oid view, bool paused) {
  pg::with_latest_snapshot([&] {
    catalog::Status status = catalog::read_status(view);
    // RESUME asks for a new try; and a failed query that is paused keeps its reason.
    if (!paused) status.error_code = status.error_message = nullptr;
    status.paused = paused;
    catalog::write_status(view, status);
  });
}

void change_options(Oid view, const List* changes, bool reset, List*& options) {
  for (DefElem* change : pg::each<DefElem>(changes)) {
    const std::string_view name = change->defname;
    if (name == "paused") {
      set_paused(
          view,
          !reset &&
              catalog::OptionReader(changes, catalog::noun_for(view)).boolean("paused", false));
    } else if (name == "continuous" || name == "start" || name == "storage" || name == "settings" ||
               name == "transform" || name == "emit" || name == "ttl_column") {
      ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
              errmsg("option \"%s\" of a %s cannot be changed", change->defname,
                     catalog::noun_for(view)),
              errhint("Use CREATE OR REPLACE CONTINUOUS %s.",
                      catalog::is_transform(view) ? "TRANSFORM" : "VIEW"));
    } else {
      catalog::check_option_names(list_make1(change),
                                  [](const List* known) { catalog::read_view_options(known); });
      options =
          catalog::with_option(options, change->defname, reset ? nullptr : defGetString(change));
    }
  }
}

void change_ttl(Oid view, std::optional<int64> before, std::optional<int64> after) {
  if (before == after) return;
  if (!before || !after || after > before) {
    ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
            errmsg("the ttl of a continuous view can only be shortened"),
            before
                ? errdetail("A late event would bring a removed row back with a part of its state.")
                : 0,
            errhint("Use CREATE OR REPLACE CONTINUOUS VIEW."));
  }
  // The worker plans the view again, and looks at once for what has now expired.
  CacheInvalidateRelcacheByRelid(catalog::definition_of(view));
  pg::with_latest_snapshot([&] {
    const pg::Array<catalog::Position> positions = catalog::read_positions(view);
    for (catalog::Position& position : positions) position.alarm.clock = engine::kDawn;
    catalog::write_positions(positions.span());
  });
  CommandCounterIncrement();
}

// The server still checks the kind of relation and fires event triggers. An empty list of options
// would do too, but takes a lock that waits for readers.
void do_nothing(AlterTableCmd* action) {
  action->subtype = AT_ResetRelOptions;
  action->def = pg::as(list_make1(makeDefElem(pstrdup("weir"), nullptr, -1)));
}

bool changes_our_options(const AlterTableCmd* action) {
  return (action->subtype == AT_SetRelOptions || action->subtype == AT_ResetRelOptions) &&
         catalog::sort_options(pg::as<List>(action->def)).ours != NIL;
}

// The options of a view that was opened from a frame are those of the shared view behind it. Null
// if the statement does not concern a continuous query.
AlterTableStmt* aimed_at_query(const AlterTableStmt* typed) {
  const bool is_ours =
      std::ranges::all_of(pg::each<AlterTableCmd>(typed->cmds), changes_our_options);
  RangeVar* name = is_ours ? name_of_query(typed->relation) : typed->relation;
  if (!catalog::is_continuous_view(peek(name))) return nullptr;
  AlterTableStmt* statement = pg::copy(typed);
  statement->relation = pg::copy(name);
  return statement;
}

}  // namespace

bool alter_view(const Command& command) {
  AlterTableStmt* statement = aimed_at_query(pg::as<AlterTableStmt>(command.statement()));
  if (statement == nullptr) return false;
  PreventCommandIfReadOnly("ALTER VIEW");
  const Oid view = lock_owned(statement->relation, AlterTableGetLockLevel(statement->cmds));
  stream::stop_query(view);

  const catalog::SortedOptions before = catalog::stored_view_options(view);
  List* ours = list_copy(before.ours);
  for (AlterTableCmd* action : pg::each<AlterTableCmd>(statement->cmds)) {
    if (action->subtype == AT_SetRelOptions || action->subtype == AT_ResetRelOptions) {
      const bool reset = action->subtype == AT_ResetRelOptions;
      const catalog::SortedOptions changes = catalog::sort_options(pg::as<List>(action->def));
      change_options(view, changes.ours, reset, ours);
      if (!reset &&
          catalog::OptionReader(changes.stock, "view").boolean("security_invoker", false)) {
        plan::refuse("security_invoker",
                     "A continuous query runs as its owner. Leave the option out.");
      }
      action->def = pg::as(changes.stock);
      if (changes.stock == NIL) do_nothing(action);
    }
  }
  change_ttl(view, catalog::read_view_options(before.ours).ttl,
             catalog::read_view_options(ours).ttl);

  // The server checks all of a view's options, and does not know ours.
  catalog::store_view_options(view, {NIL, before.stock});
  command.run(statement);
  give_storage_to_owner(view);
  catalog::store_view_options(view, {ours, catalog::stored_view_options(view).stock});
  check_new_shedding(view, before.ours);
  return true;
}

}  // namespace weir::ddl
