#include "ddl/shared_views.h"

#include <algorithm>
#include <utility>

#include "catalog/change_log.h"
#include "catalog/options.h"
#include "catalog/rules.h"
#include "catalog/schema.h"
#include "catalog/subscription.h"
#include "catalog/view.h"
#include "ddl/change_logs.h"
#include "ddl/create_view.h"
#include "ddl/dependants.h"
#include "ddl/dumps.h"
#include "ddl/source_locks.h"
#include "ddl/storage.h"
#include "ddl/storage_guard.h"
#include "pg/compat.h"
#include "pg/identity.h"
#include "pg/nodes.h"
#include "pg/transaction.h"
#include "runtime/cluster/description.h"

extern "C" {
#include "access/xact.h"
#include "catalog/dependency.h"
#include "common/hashfn.h"
#include "nodes/makefuncs.h"
#include "rewrite/rewriteHandler.h"
#include "storage/lmgr.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/ruleutils.h"
}

namespace weir::ddl {
namespace {

// Parts of the lock on a database object, which keep these apart from the server's own.
constexpr uint16 kDropperPart = 1;
constexpr uint32 kMakerParts = 0x8000;

// Of this transaction. A drop may have been rolled back since.
List* maybe_unused = NIL;

const char* edition_of(const catalog::Frame& frame) {
  return runtime::digest_of(psprintf(
      "%s\n%s\n%s\n%s", frame.settings, JsonbToCString(nullptr, &frame.parameters->root, -1),
      JsonbToCString(nullptr, &frame.options->root, -1), frame.query));
}

// It is made of what users typed, and so outlasts a rename, a dump and a new version of the server.
const char* key_of(const char* edition, const FrameArguments& arguments) {
  const pg::SavedIdentity saved = runtime::use_neutral_settings();
  const char* key = runtime::digest_of(psprintf("%s %s", edition, arguments.spelling()));
  pg::restore(saved);
  return key;
}

// The same text may have been stored again, when its names meant other streams or functions.
bool runs_query(Oid view, const Query* select) {
  const auto spell = [](const Query* query) {
    return pg_get_querydef(catalog::as_with_query(pg::copy(query)), false);
  };
  const pg::SavedIdentity saved = runtime::use_neutral_settings();
  const bool is_same =
      strcmp(spell(select), spell(catalog::query_of_view(catalog::definition_of(view)))) == 0;
  pg::restore(saved);
  return is_same;
}

struct Lookup {
  const char* name;
  Oid view;  // InvalidOid if the name is free
};

// A name can be another frame's, if that was renamed or begins with the same letters.
Lookup lock_shared_view(const catalog::Frame& frame, const Query* select, const char* key) {
  int namesakes = 0;
  for (const char* label = key;;) {
    const char* name = makeObjectName(frame.name, nullptr, label);
    const Oid view = get_relname_relid(name, catalog::frame_schema());
    if (!OidIsValid(view)) return {name, InvalidOid};
    LockRelationOid(view, AccessShareLock);
    if (catalog::is_shared_view_of(view, frame.id) && runs_query(view, select)) return {name, view};
    if (get_relname_relid(name, catalog::frame_schema()) == view)
      label = psprintf("%s_%d", key, ++namesakes);
  }
}

List* roles_without(const List* roles, const List* others) {
  List* rest = NIL;
  for (const char* role : pg::each<const char>(roles)) {
    if (std::ranges::count(pg::each<const char>(others), std::string_view(role)) == 0)
      rest = lappend(rest, pg::as(role));
  }
  return rest;
}

// The statements that give a shared view its frame's grants. One of another edition gains no
// reader, as the frame may have been replaced to show less.
const char* grants_sql(Oid view, Oid frame, const char* edition) {
  StringInfo sql = makeStringInfo();
  const char* name = catalog::qualified_name(view);
  const List* wanted = grantees_of(frame, ACL_SELECT);
  const List* held = grantees_of(view, ACL_SELECT);
  for (const char* role : pg::each<const char>(roles_without(held, wanted)))
    appendStringInfo(sql, "REVOKE ALL ON %s FROM %s CASCADE;", name, role);
  const List* missing = roles_without(wanted, held);
  if (missing == NIL || !catalog::is_of_edition(view, edition)) return sql->data;
  for (const char* role : pg::each<const char>(missing))
    appendStringInfo(sql, "GRANT SELECT ON %s TO %s;", name, role);
  return sql->data;
}

Oid create_shared_view(const catalog::Frame& frame, Query* select, const char* name,
                       const char* text) {
  const Oid view = define_view(catalog::kFrameSchema, name, select, GetUserId());
  // A reader's function must not see the groups that HAVING hides.
  make_continuous(
      view, select,
      {read_frame_options(frame), catalog::with_option(NIL, "security_barrier", "true")},
      {.settings = frame.settings, .definition = text});
  create_internal(grants_sql(view, frame.id, edition_of(frame)));
  return view;
}

// Of a command that does not name them. Those that it has left alone are not locked.
void tend_all_frames() {
  CommandCounterIncrement();
  const List* frames = catalog::all_frames();
  for (int i = 0; i < list_length(frames); ++i) {
    const std::optional<catalog::Frame> frame = catalog::read_frame(list_nth_oid(frames, i), false);
    const List* views = frame ? catalog::shared_views_of(frame->id) : NIL;
    for (int j = 0; j < list_length(views); ++j) {
      const Oid view = list_nth_oid(views, j);
      LockRelationOid(view, AccessShareLock);
      if (catalog::is_shared_view(view) && *grants_sql(view, frame->id, edition_of(*frame)) != '\0')
        tend_frame(frame->id);
      UnlockRelationOid(view, AccessShareLock);
    }
  }
}

bool is_unused(Oid view) {
  return catalog::is_shared_view(view) && !has_any_dependant(view, catalog::change_log_of(view));
}

void drop_if_unused(Oid view) {
  // Of two who drop the last two opened views at once, the second must see what the first did.
  LockDatabaseObject(RelationRelationId, view, kDropperPart, ExclusiveLock);
  if (is_unused(view)) LockRelationOid(view, AccessExclusiveLock);
  if (!is_unused(view)) {
    if (const Oid log = catalog::change_log_of(view); OidIsValid(log)) release_change_log(log);
    return;
  }
  const ObjectAddress object{RelationRelationId, view, 0};
  performDeletion(&object, DROP_CASCADE, PERFORM_DELETION_INTERNAL | PERFORM_DELETION_QUIETLY);
  CommandCounterIncrement();
  drop_storage_of_views();
}

}  // namespace

Oid share_view(const catalog::Frame& frame, const FrameArguments& arguments) {
  Query* select = arguments.select();
  lock_source_views(select);
  AcquireRewriteLocks(select, true, false);
  const char* edition = edition_of(frame);
  catalog::link_to_frame(select, frame.id, edition);
  const char* key = key_of(edition, arguments);
  if (const Oid view = lock_shared_view(frame, select, key).view; OidIsValid(view)) return view;
  const auto part = static_cast<uint16>(kMakerParts | string_hash(key, NAMEDATALEN));
  LockDatabaseObject(RelationRelationId, frame.id, part, ExclusiveLock);
  const auto [name, view] = lock_shared_view(frame, select, key);
  return OidIsValid(view) ? view : create_shared_view(frame, select, name, arguments.sql());
}

RangeVar* name_of_query(RangeVar* name) {
  const Oid shared = catalog::shared_view_behind(peek(name));
  if (!OidIsValid(shared)) return name;
  if (!pg::owns_relation(shared)) {
    ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
            errmsg("must be owner of the frame that \"%s\" was opened from", name->relname),
            errdetail("All who open a frame with the same arguments share one query."));
  }
  return makeRangeVar(pstrdup(catalog::kFrameSchema), get_rel_name(shared), -1);
}

void tend_frame(Oid frame) {
  if (!catalog::is_frame(frame)) return;
  LockRelationOid(frame, catalog::kFrameChangeLock);
  CommandCounterIncrement();
  const std::optional<catalog::Frame> stored = catalog::read_frame(frame, false);
  const char* edition = stored ? edition_of(*stored) : "";
  const List* views = catalog::shared_views_of(frame);
  for (int i = 0; i < list_length(views); ++i) {
    const Oid view = list_nth_oid(views, i);
    LockRelationOid(view, AccessShareLock);
    if (!catalog::is_shared_view(view)) continue;
    if (const Oid owner = catalog::owner_of(frame); owner != catalog::owner_of(view)) {
      create_internal(psprintf("ALTER VIEW %s OWNER TO %s", catalog::qualified_name(view),
                               quote_identifier(GetUserNameFromId(owner, false))));
    }
    create_internal(grants_sql(view, frame, edition));
  }
}

void tend_frames(const Command& command) {
  const Node* statement = command.statement();
  // A dump has the owners and grants of shared views too.
  if ((is_restoring() && !catalog::is_ready()) || IsBinaryUpgrade) return;
  if (IsA(statement, AlterTableStmt)) tend_frame(peek(pg::as<AlterTableStmt>(statement)->relation));
  // With a role's grant go those that it had passed on.
  if (IsA(statement, DropOwnedStmt)) tend_all_frames();
  const auto* grant = pg::as<GrantStmt>(statement);
  if (!IsA(statement, GrantStmt) || grant->objtype != OBJECT_TABLE) return;
  if (grant->targtype != ACL_TARGET_OBJECT) {
    if (list_member(grant->objects, makeString(pstrdup(catalog::kFrameSchema)))) tend_all_frames();
    return;
  }
  for (const RangeVar* name : pg::each<RangeVar>(grant->objects)) {
    const Oid frame = peek(name);
    // Any role can name a frame in a GRANT, to no effect.
    if (catalog::is_frame(frame) &&
        pg_class_aclcheck(frame, GetUserId(), ACL_GRANT_OPTION_FOR(ACL_SELECT)) == ACLCHECK_OK) {
      tend_frame(frame);
    }
  }
}

void note_dropped_reader(Oid rule) {
  if (!OidIsValid(catalog::frame_schema())) return;
  const Oid reader = catalog::find_rule(rule).relation;
  const List* sources = catalog::relations_named_by(rule);
  for (int i = 0; i < list_length(sources); ++i) {
    const Oid view = list_nth_oid(sources, i);
    if (view == reader || !catalog::is_shared_view(view)) continue;
    note_for_transaction(maybe_unused, view);
    if (const Oid log = catalog::change_log_of(view); OidIsValid(log))
      catalog::remove_subscriptions_to(log, reader);
  }
}

void note_unused_shared_views(Oid frame) {
  const List* views = catalog::shared_views_of(frame);
  for (int i = 0; i < list_length(views); ++i) {
    if (is_unused(list_nth_oid(views, i)))
      note_for_transaction(maybe_unused, list_nth_oid(views, i));
  }
}

void drop_unused_shared_views() {
  // A frame may read an opened view, so one drop can lead to another.
  while (maybe_unused != NIL) {
    List* views = NIL;
    for (const Oid* view : pg::each<Oid>(std::exchange(maybe_unused, NIL)))
      views = list_append_unique_oid(views, *view);
    list_sort(views, list_oid_cmp);
    CommandCounterIncrement();
    pg::with_latest_snapshot([&] {
      for (int i = 0; i < list_length(views); ++i) drop_if_unused(list_nth_oid(views, i));
    });
  }
}

}  // namespace weir::ddl
