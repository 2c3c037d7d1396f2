// CREATE OR REPLACE of a transform. Nothing is read again, so what its tables hold, such as open
// windows, is the only trace of rows that have yet to be inserted.

#include <algorithm>

#include "catalog/options.h"
#include "catalog/progress.h"
#include "catalog/schema.h"
#include "catalog/settings.h"
#include "catalog/transform.h"
#include "ddl/change_logs.h"
#include "ddl/restart.h"
#include "ddl/storage.h"
#include "ddl/transforms.h"
#include "pg/compat.h"
#include "pg/transaction.h"
#include "plan/inputs.h"
#include "plan/transform.h"
#include "runtime/dead_letters.h"
#include "runtime/program.h"
#include "stream/stop_query.h"

extern "C" {
#include "access/table.h"
#include "access/xact.h"
#include "catalog/dependency.h"
#include "commands/defrem.h"
#include "lib/stringinfo.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"
#include "utils/ruleutils.h"
}

namespace weir::ddl {
namespace {

bool has_rows(Oid table) {
  Relation relation = table_open(table, AccessShareLock);
  TableScanDesc scan = table_beginscan(relation, GetActiveSnapshot(), 0, nullptr);
  TupleTableSlot* slot = table_slot_create(relation, nullptr);
  const bool found = table_scan_getnextslot(scan, ForwardScanDirection, slot);
  ExecDropSingleTupleTableSlot(slot);
  table_endscan(scan);
  table_close(relation, NoLock);
  return found;
}

bool has_state(const List* tables) {
  return pg::with_latest_snapshot([&] {
    for (int i = 0; i < list_length(tables); ++i) {
      if (has_rows(list_nth_oid(tables, i))) return true;
    }
    return false;
  });
}

void drop_internal(const List* relations) {
  ObjectAddresses* objects = new_object_addresses();
  for (int i = 0; i < list_length(relations); ++i) {
    const ObjectAddress object{RelationRelationId, list_nth_oid(relations, i), 0};
    add_exact_object_address(&object, objects);
  }
  performMultipleDeletions(objects, DROP_CASCADE,
                           PERFORM_DELETION_INTERNAL | PERFORM_DELETION_QUIETLY);
  CommandCounterIncrement();
}

// Equal for two definitions if one can go on with the other's state.
const char* signature_of(Oid definition, const catalog::ViewOptions& options) {
  Query* select = catalog::query_of_view(definition);
  for (TargetEntry* target : pg::each<TargetEntry>(select->targetList))
    target->resname = psprintf("c%d", target->resno);
  return psprintf("%d %s", static_cast<int>(options.emit_final), pg_get_querydef(select, false));
}

// No SELECT is left to retry their events with. A rejected row needs none.
void drop_letters_of_other_streams(Oid view, const List* streams) {
  uint64 dropped = 0;
  pg::entry([&] {
    const std::function decide = [&](const runtime::Letter& letter) {
      if (letter.is_of_group || list_member_oid(streams, letter.stream))
        return runtime::LetterFate::kStays;
      ++dropped;
      return runtime::LetterFate::kGoes;
    };
    pg::call([&] { pg::with_latest_snapshot([&] { runtime::sort_letters(view, view, decide); }); });
  });
  if (dropped == 0) return;
  ereport(NOTICE,
          errmsg("dropping the dead letters from streams that transform \"%s\" no longer reads",
                 get_rel_name(view)),
          errdetail("There were " UINT64_FORMAT ".", dropped));
}

[[noreturn]] void refuse_losing_state(Oid view) {
  ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
          errmsg("cannot change the SELECT of transform \"%s\" while it holds state",
                 get_rel_name(view)),
          errdetail("Events that it has read are in its open windows, joins or frames, and will "
                    "not be read again."),
          errhint("Close its windows with weir.advance() first, or give the option allow_partial "
                  "= true to discard the state."));
}

}  // namespace

List* replace_transform(Oid view, const NewTransform& with, bool may_lose_state) {
  const catalog::ViewOptions before = catalog::view_options(view);
  const catalog::ViewOptions after = catalog::read_view_options(with.options);
  const Oid old_definition = catalog::definition_of(view);
  LockRelationOid(old_definition, AccessExclusiveLock);
  stream::stop_query(view);
  const List* relations = catalog::storage_of(view);
  const List* tables = list_delete_oid(list_copy(relations), old_definition);
  const bool holds_state = has_state(tables);
  const char* old_signature = holds_state ? signature_of(old_definition, before) : nullptr;

  for (int i = 0; i < list_length(relations); ++i) {
    deleteDependencyRecordsForSpecific(RelationRelationId, view, DEPENDENCY_NORMAL,
                                       RelationRelationId, list_nth_oid(relations, i));
  }
  CommandCounterIncrement();
  drop_internal(list_make1_oid(old_definition));
  const Oid definition =
      store_insert(with.insert, before.storage, catalog::owner_of(view), with.text);
  const plan::Plan* plan = plan_as_owner(definition, after);
  plan::give_notices(*plan);

  List* options = catalog::with_option(with.options, "storage", before.storage);
  if (with.insert.target == catalog::tied_target(view)) {
    DefElem* kind = catalog::find_option(catalog::stored_view_options(view).ours, "transform");
    options = catalog::with_option(options, "transform", defGetString(kind));
  }
  // State has been computed under the old settings.
  if (holds_state && strcmp(old_signature, signature_of(definition, after)) == 0)
    return catalog::with_option(options, "settings", before.settings);

  if (holds_state && !may_lose_state) refuse_losing_state(view);
  if (holds_state)
    ereport(NOTICE, errmsg("the state of transform \"%s\" is discarded", get_rel_name(view)));
  drop_internal(tables);
  create_state_tables(*plan, before.storage);
  pg::with_latest_snapshot([&] {
    catalog::Status status = catalog::read_status(view);
    status.seeded = false;
    catalog::write_status(view, status);
  });
  CommandCounterIncrement();
  return catalog::with_option(options, "settings", catalog::capture_settings(with.insert.whole));
}

void carry_positions(Oid view, bool at_latest) {
  const auto read = [&] {
    return pg::with_latest_snapshot([&] { return catalog::read_positions(view); });
  };
  const pg::Array<catalog::Position> old = read();
  const auto old_position = [&](Oid stream) {
    return std::ranges::find(old, stream, &catalog::Position::stream);
  };
  const plan::Plan* plan = plan::outline_of(view);
  follow_inputs(*plan);
  const List* streams = plan::streams_of(*plan);
  bool are_same = list_length(streams) == old.size();
  for (int i = 0; are_same && i < old.size(); ++i)
    are_same = list_nth_oid(streams, i) == old[i].stream;
  // Making the program checks the owner's privileges.
  if (are_same) return pg::entry([&] { const runtime::Program program(view); });

  drop_letters_of_other_streams(view, streams);
  catalog::Status status = pg::with_latest_snapshot([&] { return catalog::read_status(view); });
  pg::with_latest_snapshot([&] { catalog::forget_positions(view); });
  CommandCounterIncrement();
  start_view(view, at_latest);
  status.seeded = true;
  const pg::Array<catalog::Position> positions = read();
  for (catalog::Position& position : positions) {
    if (old_position(position.stream) != old.end()) position = *old_position(position.stream);
  }
  pg::with_latest_snapshot([&] {
    catalog::write_positions(positions.span());
    catalog::write_status(view, status);
  });
  CommandCounterIncrement();
  for (const catalog::Position& position : old) release_change_log(position.stream);
}

}  // namespace weir::ddl
