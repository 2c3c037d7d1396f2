// CREATE and ALTER of a stream, which by now are statements about a foreign table.

#include "ddl/streams.h"

#include <algorithm>

#include "catalog/change_log.h"
#include "catalog/options.h"
#include "catalog/schema.h"
#include "catalog/view.h"
#include "connector/definition.h"
#include "ddl/command.h"
#include "ddl/dependants.h"
#include "ddl/dumps.h"
#include "ddl/servers.h"
#include "ddl/shedding.h"
#include "ddl/storage.h"
#include "pg/compat.h"
#include "pg/joined.h"
#include "pg/rows.h"
#include "pg/transaction.h"
#include "stream/backlog.h"
#include "stream/clock.h"
#include "stream/commit.h"
#include "stream/constraints.h"
#include "stream/retention.h"
#include "stream/writer.h"

extern "C" {
#include "access/reloptions.h"
#include "catalog/namespace.h"
#include "catalog/pg_attribute.h"
#include "catalog/pg_foreign_table.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_type.h"
#include "commands/defrem.h"
#include "commands/tablecmds.h"
#include "executor/executor.h"
#include "foreign/foreign.h"
#include "optimizer/optimizer.h"
#include "rewrite/rewriteHandler.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
#include "utils/varlena.h"
}

namespace weir::ddl {
namespace {

// Returns whether it is a timestamp without a time zone.
bool check_event_time(Oid stream, const char* name) {
  const AttrNumber column = get_attnum(stream, name);
  if (column <= 0) {
    ereport(
        ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
        errmsg("stream \"%s\" has no column \"%s\" for its event_time", get_rel_name(stream), name),
        errhint("Name a column of type timestamptz or timestamp, or reset the option."));
  }
  const Oid type = getBaseType(get_atttype(stream, column));
  if (type != TIMESTAMPTZOID && type != TIMESTAMPOID) {
    ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
            errmsg("the event_time column \"%s\" is not of type timestamptz or timestamp", name));
  }
  return type == TIMESTAMPOID;
}

pg::Array<catalog::StreamColumn> columns_of(Oid stream) {
  Relation relation = table_open(stream, AccessShareLock);
  const auto columns = catalog::stream_columns(relation, catalog::stream_options(stream));
  table_close(relation, NoLock);
  return columns;
}

// Views, subscriptions and dead letters take an event's values from the log.
void refuse_virtual_columns(Oid stream) {
  Relation relation = table_open(stream, AccessShareLock);
  for (int i = 0; i < RelationGetNumberOfAttributes(relation); ++i) {
    const FormData_pg_attribute& column = *TupleDescAttr(RelationGetDescr(relation), i);
    if (column.attisdropped || !pg::is_virtual(column)) continue;
    ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
            errmsg("column \"%s\" of stream \"%s\" cannot be a virtual generated column",
                   NameStr(column.attname), RelationGetRelationName(relation)),
            errhint("Declare it STORED."));
  }
  table_close(relation, NoLock);
}

// Checks the event time, and brings the internal options in line with it.
void settle_event_time(Oid stream) {
  const catalog::StreamOptions options = catalog::stream_options(stream);
  const char* name = options.event_time;
  const bool is_local = name != nullptr && check_event_time(stream, name);
  int slot = 0;
  if (name != nullptr) {
    const auto columns = columns_of(stream);
    slot =
        std::ranges::find(columns, get_attnum(stream, name), &catalog::StreamColumn::number)->slot;
  }
  if (slot != options.time_slot) {
    catalog::set_stream_option(stream, "time_slot", slot == 0 ? nullptr : psprintf("%d", slot));
  }
  if (is_local != (options.time_zone != nullptr)) {
    catalog::set_stream_option(stream, "time_zone",
                               is_local ? pg_get_timezone_name(session_timezone) : nullptr);
  }
}

// What is written or read has been timed by the old rules, and must not meet the new ones.
void check_new_clock_rules(Oid stream, const engine::ClockRules& before) {
  const engine::ClockRules rules = stream::Timekeeping::of(stream).rules;
  if (rules == before) return;
  if (rules.slot != before.slot) {
    const auto reader = pg::with_latest_snapshot([&] { return catalog::slowest_reader(stream); });
    if (reader || stream::pending_events(stream) != nullptr ||
        stream::has_retained_events(stream)) {
      ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
              errmsg("cannot change the event_time of stream \"%s\"", get_rel_name(stream)),
              reader ? errdetail("Query %s reads it.", catalog::qualified_name(reader->query))
                     : errdetail("It has events, which were timed as they arrived."),
              errhint("Drop its queries and TRUNCATE it first, or create another stream."));
    }
  }
  stream::settled_head(stream);
}

// As in a table, the events that are already there get a new column's default.
void fill_added_column(Oid stream, const catalog::StreamColumn& column) {
  Relation relation = table_open(stream, NoLock);
  const FormData_pg_attribute* attribute =
      TupleDescAttr(RelationGetDescr(relation), column.number - 1);
  auto* initial = pg::as<Expr>(build_column_default(relation, column.number));
  if (initial != nullptr) initial = expression_planner(initial);
  const bool is_fixed = initial == nullptr || (attribute->attgenerated == '\0' &&
                                               !contain_volatile_functions(pg::as(initial)));
  NullableDatum value = pg::kNull;
  if (initial != nullptr && is_fixed) {
    value.value =
        ExecEvalExpr(ExecInitExpr(initial, nullptr), CreateStandaloneExprContext(), &value.isnull);
  }
  if (!value.isnull) catalog::set_missing_value(stream, column, value.value);
  if (value.isnull && (attribute->attnotnull || !is_fixed) && stream::has_retained_events(stream)) {
    ereport(ERROR, errcode(is_fixed ? ERRCODE_NOT_NULL_VIOLATION : ERRCODE_FEATURE_NOT_SUPPORTED),
            errmsg("the events in stream \"%s\" would have no value for column \"%s\"",
                   RelationGetRelationName(relation), NameStr(attribute->attname)),
            errdetail("Stored events are never rewritten."),
            errhint("Give the column a constant default; or add it without one, and then set its "
                    "default."));
  }
  table_close(relation, NoLock);
}

constexpr std::array kFixedOptions{"storage",   "dropped_slots", "time_slot", "time_zone",
                                   "connector", "settings",      "direction"};

[[noreturn]] void refuse_option(const char* name) {
  ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
          errmsg("option \"%s\" of a stream cannot be changed", name),
          errdetail("It says how the stream's events are stored or carried."));
}

void refuse_internal_options(const List* options) {
  for (const char* name : kFixedOptions) {
    if (catalog::find_option(options, name) != nullptr) refuse_option(name);
  }
}

[[noreturn]] void refuse_new_type(const char* column) {
  ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
          errmsg("cannot change the type of column \"%s\" of a stream", column),
          errdetail("Stored events are never rewritten."),
          errhint("Add a column of the new type."));
}

// A restore puts inherited columns first, and stored events are read by their columns' order.
[[noreturn]] void refuse_inheritance() {
  ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
          errmsg("a stream cannot inherit from a table"),
          errhint("Make it a partition, or copy the table's columns."));
}

// SET (...) and RESET (...) become OPTIONS (...), given the options that there will be by then.
void rewrite_options(Oid stream, AlterTableCmd* action, List*& current) {
  const catalog::SortedOptions options = catalog::sort_options(pg::as<List>(action->def));
  if (options.stock != NIL) return;  // for the server to refuse
  const bool reset = action->subtype == AT_ResetRelOptions;
  connector::check_option_names(stream, options.ours, reset);
  List* changes = NIL;
  for (DefElem* option : pg::each<DefElem>(options.ours)) {
    const bool is_set = catalog::find_option(current, option->defname) != nullptr;
    current =
        catalog::with_option(current, option->defname, reset ? nullptr : defGetString(option));
    option->defaction = is_set ? DEFELEM_SET : DEFELEM_ADD;
    if (reset) option->defaction = DEFELEM_DROP;
    if (is_set || !reset) changes = lappend(changes, option);
  }
  action->subtype = AT_GenericOptions;
  action->def = pg::as(changes);
}

// Not PAUSE, which must work however a connector has been broken; nor a restore, which gives the
// columns their options one by one.
bool concerns_connector(const AlterTableCmd* action) {
  if (is_restoring()) return false;
  if (action->subtype == AT_SetRelOptions) {
    const List* options = catalog::sort_options(pg::as<List>(action->def)).ours;
    return catalog::with_option(options, "paused", nullptr) != NIL;
  }
  return action->subtype == AT_ResetRelOptions || action->subtype == AT_GenericOptions ||
         action->subtype == AT_AlterColumnGenericOptions || action->subtype == AT_AddColumn ||
         action->subtype == AT_DropColumn;
}

// The key names columns, as the event time does.
void rename_in_key(Oid stream, const char* from, const char* to) {
  DefElem* key = catalog::find_option(GetForeignTable(stream)->options, "dedup_key");
  List* names = NIL;
  if (key == nullptr || !SplitIdentifierString(pstrdup(defGetString(key)), ',', &names)) return;
  List* renamed = NIL;
  for (const char* name : pg::each<const char>(names))
    renamed = lappend(renamed, pstrdup(quote_identifier(strcmp(name, from) == 0 ? to : name)));
  catalog::set_stream_option(stream, "dedup_key", renamed == NIL ? nullptr : pg::joined(renamed));
}

// The streams that an ALTER TABLE reaches: the relation, and its partitions and children.
List* streams_under(Oid relation, bool recurse) {
  const List* family = recurse && has_subclass(relation)
                           ? find_all_inheritors(relation, NoLock, nullptr)
                           : list_make1_oid(relation);
  List* streams = NIL;
  for (int i = 0; i < list_length(family); ++i) {
    if (catalog::is_stream(list_nth_oid(family, i)))
      streams = lappend_oid(streams, list_nth_oid(family, i));
  }
  return streams;
}

// Those, or for ATTACH PARTITION, the ones that it attaches.
List* altered_streams(const AlterTableStmt* statement, Oid relation) {
  for (const AlterTableCmd* action : pg::each<AlterTableCmd>(statement->cmds)) {
    if (action->subtype != AT_AttachPartition) continue;
    const Oid partition = peek(pg::as<PartitionCmd>(action->def)->name);
    return OidIsValid(partition) ? streams_under(partition, true) : NIL;
  }
  return streams_under(relation, statement->relation->inh);
}

ScanKeyData is_of(Oid relation) {
  return pg::index_key(1, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(relation));
}

}  // namespace

bool create_stream(const Command& command) {
  auto* statement = pg::copy(pg::as<CreateForeignTableStmt>(command.statement()));
  if (!catalog::is_stream_server(statement->servername)) {
    if (command.subject() != syntax::Subject::kStream) return false;
    ereport(
        ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
        errmsg("there is no server \"%s\" of the foreign data wrapper weir", statement->servername),
        OidIsValid(catalog::internal_schema())
            ? errhint("Leave out the SERVER clause.")
            : errhint("Run CREATE EXTENSION pg_weir in this database."));
  }
  PreventCommandIfReadOnly("CREATE STREAM");
  RangeVar* name = statement->base.relation;
  const Oid schema = RangeVarGetCreationNamespace(name);
  if (OidIsValid(get_relname_relid(name->relname, schema))) {
    // Left to the server, it could find the name free again, and accept any storage.
    ereport(statement->base.if_not_exists ? NOTICE : ERROR, errcode(ERRCODE_DUPLICATE_TABLE),
            errmsg("relation \"%s\" already exists%s", name->relname,
                   statement->base.if_not_exists ? ", skipping" : ""));
    return true;
  }
  // So that the relation which has the name afterwards is the one that this has made.
  name->schemaname = get_namespace_name(schema);
  statement->base.if_not_exists = false;
  if (isAnyTempNamespace(schema)) {
    ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED), errmsg("a stream cannot be temporary"),
            errhint("Create it in a permanent schema."));
  }
  if (statement->base.inhRelations != NIL && statement->base.partbound == nullptr)
    refuse_inheritance();

  // A dump names storage that it has already made, and fills it later.
  const char* storage = catalog::OptionReader(statement->options, "stream").internal("storage");
  const bool restoring = storage != nullptr && catalog::can_adopt_storage(storage);
  connect_new_stream(statement, restoring);
  catalog::read_stream_options(statement->options);
  if (restoring) {
    begin_restore();
  } else {
    // A change log's name comes from that of its storage.
    const bool is_log = storage != nullptr && schema == catalog::internal_schema();
    storage = catalog::choose_storage_name(is_log ? storage : name->relname);
    statement->options = catalog::with_option(statement->options, "dropped_slots", nullptr);
    statement->options = catalog::with_option(statement->options, "storage", storage);
  }
  command.run(statement);
  const Oid stream = get_relname_relid(name->relname, schema);
  refuse_virtual_columns(stream);
  if (!IsBinaryUpgrade) settle_event_time(stream);
  if (!restoring) connector::check_definition(stream);
  for (int i = 0; !restoring && i < catalog::kSegments; ++i) {
    create_internal(stream::segment_definition(storage, i));
  }
  catalog::attach_storage(stream, storage);
  catalog::attach_change_log(stream);
  give_storage_to_owner(stream);
  stream::note_definitions_changed(!restoring);
  return true;
}

bool alter_stream(const Command& command) {
  auto* statement = pg::as<AlterTableStmt>(command.statement());
  const Oid named = peek(statement->relation);
  if (!OidIsValid(named) || altered_streams(statement, named) == NIL) return false;
  // The server gives each new column its options by a command of its own, while the stream is still
  // incomplete. The command that adds the column checks them.
  if (command.context == PROCESS_UTILITY_SUBCOMMAND && list_length(statement->cmds) == 1 &&
      linitial_node(AlterTableCmd, statement->cmds)->subtype == AT_AlterColumnGenericOptions) {
    return false;
  }
  PreventCommandIfReadOnly(GetCommandTagName(CreateCommandTag(pg::as(statement))));
  statement = pg::copy(statement);
  const Oid relation = lock_owned(statement->relation, AlterTableGetLockLevel(statement->cmds));
  const bool is_stream = catalog::is_stream(relation);
  List* options = is_stream ? GetForeignTable(relation)->options : NIL;
  bool adds_columns = false;
  bool changes_definition = false;
  for (AlterTableCmd* action : pg::each<AlterTableCmd>(statement->cmds)) {
    adds_columns = adds_columns || action->subtype == AT_AddColumn;
    changes_definition = changes_definition || concerns_connector(action);
    if (action->subtype == AT_AlterColumnType) refuse_new_type(action->name);
    if (!is_stream) continue;
    if (action->subtype == AT_AddInherit) refuse_inheritance();
    if (action->subtype == AT_SetRelOptions || action->subtype == AT_ResetRelOptions)
      rewrite_options(relation, action, options);
    if (action->subtype == AT_GenericOptions) refuse_internal_options(pg::as<List>(action->def));
  }

  const List* streams = altered_streams(statement, relation);
  pg::Array<const List*> conditions;
  pg::Array<engine::ClockRules> rules;
  for (int i = 0; i < list_length(streams); ++i) {
    conditions.push_back(stream::trusted_conditions(list_nth_oid(streams, i)));
    rules.push_back(stream::Timekeeping::of(list_nth_oid(streams, i)).rules);
    for (const AlterTableCmd* action : pg::each<AlterTableCmd>(statement->cmds)) {
      if (action->subtype == AT_DropColumn)
        check_no_shed_by_names(list_nth_oid(streams, i), action->name);
    }
  }
  pg::Array<AttrNumber> last_columns;
  for (int i = 0; adds_columns && i < list_length(streams); ++i) {
    const auto columns = columns_of(list_nth_oid(streams, i));
    last_columns.push_back(columns.empty() ? AttrNumber{0} : columns.back().number);
  }
  command.run(statement);
  for (int i = 0; i < list_length(streams); ++i) {
    const Oid stream = list_nth_oid(streams, i);
    refuse_virtual_columns(stream);
    if (!IsBinaryUpgrade) {
      settle_event_time(stream);
      check_new_clock_rules(stream, rules[i]);
      if (changes_definition) connector::check_definition(stream);
    }
    give_storage_to_owner(stream);
    for (const catalog::StreamColumn& column : columns_of(stream)) {
      if (!adds_columns || column.number <= last_columns[i]) continue;
      check_column_is_not_kept(stream, column.number);
      fill_added_column(stream, column);
    }
    if (!IsBinaryUpgrade) stream::check_new_conditions(stream, conditions[i]);
  }
  stream::note_definitions_changed();
  return true;
}

bool rename_column(const Command& command) {
  const auto* statement = pg::as<RenameStmt>(command.statement());
  const Oid relation =
      statement->renameType == OBJECT_COLUMN ? peek(statement->relation) : InvalidOid;
  const List* streams = OidIsValid(relation) ? streams_under(relation, true) : NIL;
  if (streams == NIL) return false;
  PreventCommandIfReadOnly(GetCommandTagName(CreateCommandTag(command.statement())));
  if (lock_owned(statement->relation, AccessExclusiveLock) != relation)
    return rename_column(command);
  for (int i = 0; i < list_length(streams); ++i)
    check_no_shed_by_names(list_nth_oid(streams, i), statement->subname);
  command.run(statement);
  for (int i = 0; i < list_length(streams); ++i) {
    const char* event_time = catalog::stream_options(list_nth_oid(streams, i)).event_time;
    if (event_time != nullptr && strcmp(event_time, statement->subname) == 0) {
      catalog::set_stream_option(list_nth_oid(streams, i), "event_time", statement->newname);
    }
    rename_in_key(list_nth_oid(streams, i), statement->subname, statement->newname);
  }
  return true;
}

void check_altered_options(Oid relation) {
  if (!catalog::is_stream(relation)) return;
  pg::OrderedScan scan(ForeignTableRelationId, ForeignTableRelidIndexId, {is_of(relation)},
                       SnapshotSelf);
  const List* after = untransformRelOptions(scan.next().at(Anum_pg_foreign_table_ftoptions).value);
  scan.end();
  const List* before = GetForeignTable(relation)->options;
  for (const char* name : kFixedOptions) {
    if (!equal(catalog::find_option(before, name), catalog::find_option(after, name)))
      refuse_option(name);
  }
  if (const char* time = catalog::read_stream_options(after).event_time)
    check_event_time(relation, time);
}

void check_altered_column(Oid relation, AttrNumber column) {
  if (!catalog::is_stream(relation)) return;
  pg::OrderedScan scan(
      AttributeRelationId, AttributeRelidNumIndexId,
      {is_of(relation), pg::index_key(2, BTEqualStrategyNumber, F_INT2EQ, Int16GetDatum(column))},
      SnapshotSelf);
  const Oid type = scan.next().oid(Anum_pg_attribute_atttypid);
  scan.end();
  if (type != get_atttype(relation, column)) refuse_new_type(get_attname(relation, column, false));
}

void drop_stream_column(Oid stream, AttrNumber number) {
  // An upgrade drops stand-ins for the columns that were dropped before, to keep their numbers.
  if (IsBinaryUpgrade) return;
  check_column_is_not_kept(stream, number);
  const auto columns = columns_of(stream);
  const int slot = std::ranges::find(columns, number, &catalog::StreamColumn::number)->slot;
  const char* before = catalog::stream_options(stream).dropped_slots;
  catalog::set_stream_option(
      stream, "dropped_slots",
      before == nullptr ? psprintf("%d", slot) : psprintf("%s,%d", before, slot));
}

}  // namespace weir::ddl
