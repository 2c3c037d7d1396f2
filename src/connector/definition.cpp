#include "connector/definition.h"

#include <algorithm>

#include "catalog/schema.h"
#include "catalog/settings.h"
#include "catalog/stream_connection.h"
#include "connector/option_values.h"
#include "connector/registry.h"
#include "pg/compat_servers.h"
#include "pg/identity.h"
#include "pg/joined.h"
#include "pg/nodes.h"
#include "pg/utf8.h"

extern "C" {
#include "access/reloptions.h"
#include "access/table.h"
#include "catalog/pg_type.h"
#include "catalog/pg_user_mapping.h"
#include "foreign/foreign.h"
#include "nodes/makefuncs.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"
#include "utils/varlena.h"
}

namespace weir::connector {
namespace {

using format::Shape;

// Raises.
Shape shape_of(Oid type, bool is_out) {
  type = getBaseType(type);
  switch (type) {
    case BOOLOID:
      return Shape::kBoolean;
    case INT2OID:
    case INT4OID:
    case INT8OID:
    case FLOAT4OID:
    case FLOAT8OID:
    case NUMERICOID:
      return Shape::kNumber;
    case DATEOID:
      return Shape::kDate;
    case TIMESTAMPOID:
    case TIMESTAMPTZOID:
      return Shape::kTime;
    case JSONOID:
    case JSONBOID:
      return Shape::kJson;
    case BYTEAOID:
      return Shape::kBytes;
    case XMLOID:
      return Shape::kXml;
    default:
      if (type_is_array(type)) return Shape::kArray;
      return is_out && type_is_rowtype(type) ? Shape::kJson : Shape::kText;
  }
}

// Raises.
[[noreturn]] void refuse_column(const char* column, const char* problem, const char* hint) {
  ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
          errmsg("column \"%s\" %s", column, problem), errhint("%s", hint));
}

// Raises.
void check_column(const Definition& definition, const char* name, Shape shape,
                  const catalog::ColumnOptions& options) {
  if (options.epoch != 0 && shape != Shape::kTime) {
    refuse_column(name, "has the option \"epoch\", but is not a time",
                  "Declare it timestamptz or timestamp.");
  }
  if (!options.metadata) return;
  if (options.path != nullptr || options.epoch != 0) {
    refuse_column(name, "has the option \"metadata\" beside another",
                  "Metadata is not in a message's bytes, so it has no path and no epoch.");
  }
  const Connector& connector = *definition.connector;
  const auto kinds = definition.is_out ? connector.metadata_out : connector.metadata_in;
  if (std::ranges::count(kinds, *options.metadata) == 0) {
    List* known = NIL;
    for (const Metadata::Kind kind : kinds)
      known = lappend(known, pstrdup(catalog::metadata_name(kind)));
    refuse_column(
        name,
        psprintf("has the metadata \"%s\", which this connector lacks",
                 catalog::metadata_name(*options.metadata)),
        psprintf("In this direction it has: %s.", known == NIL ? "none" : pg::joined(known)));
  }
  if (*options.metadata == Metadata::kTimestamp && shape != Shape::kTime)
    refuse_column(name, "cannot hold a message's timestamp", "Declare it timestamptz.");
  if (*options.metadata == Metadata::kHeaders && shape != Shape::kJson)
    refuse_column(name, "cannot hold a message's headers", "Declare it jsonb.");
}

void add_column(Definition& definition, const FormData_pg_attribute& attribute) {
  const char* name = NameStr(attribute.attname);
  ColumnRole role{attribute.attnum, name, {}};
  catalog::ColumnOptions options;
  Shape element = Shape::kText;
  const char* utf8_name = pg::call([&] {
    options = catalog::read_all_column_options(
        GetForeignColumnOptions(definition.stream, attribute.attnum));
    role.type = pg::value_type(attribute.atttypid, attribute.atttypmod, attribute.attcollation);
    role.shape = shape_of(attribute.atttypid, definition.is_out);
    role.has_default = attribute.atthasdef || attribute.attidentity != '\0' ||
                       get_typdefault(attribute.atttypid) != nullptr;
    if (role.shape == Shape::kArray)
      element = shape_of(get_element_type(role.type.base), definition.is_out);
    check_column(definition, name, role.shape, options);
    if (options.path != nullptr) options.path = pg::to_utf8(options.path);
    return pg::to_utf8(name);
  });
  role.epoch = options.epoch;
  if (options.metadata) {
    role.metadata = static_cast<Metadata::Kind>(*options.metadata);
  } else if (definition.is_out || attribute.attgenerated == '\0') {
    role.field = definition.fields.size();
    definition.fields.push_back(
        {utf8_name,
         options.path == nullptr ? std::nullopt : std::optional<std::string>(options.path),
         definition.is_out && role.epoch != 0 ? Shape::kNumber : role.shape, element, role.epoch,
         role.has_default});
  }
  definition.fingerprint += pg::call([&] {
    return psprintf("%d %s %u %d %d %d %d %s\n", role.number, name, attribute.atttypid,
                    static_cast<int>(role.epoch), options.metadata.value_or(-1),
                    static_cast<int>(role.has_default), attribute.attgenerated,
                    options.path == nullptr ? "" : options.path);
  });
  definition.columns.push_back(std::move(role));
}

std::size_t place_of(const Definition& definition, std::string_view name) {
  return std::ranges::find(definition.columns, name, &ColumnRole::name) -
         definition.columns.begin();
}

void add_key(Definition& definition, const char* key,
             std::span<const catalog::StreamColumn> stored) {
  List* names = NIL;
  pg::call([&] {
    if (SplitIdentifierString(pstrdup(key), ',', &names) && names != NIL) return;
    ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
            errmsg("invalid value for option \"dedup_key\": \"%s\"", key),
            errhint("Give the names of columns, with commas between."));
  });
  for (const char* name : pg::each<const char>(names)) {
    const std::size_t place = place_of(definition, name);
    if (place == definition.columns.size() ||
        (!definition.columns[place].field && !definition.columns[place].metadata)) {
      pg::call([&] {
        refuse_column(name, "is in the option \"dedup_key\", but no message gives it",
                      "Name columns that the stream has, and that are not generated.");
      });
    }
    definition.key.push_back(place);
    definition.key_slots.append(std::to_string(stored[place].slot)) += ',';
  }
}

// Null if the role has none. Raises.
const List* mapping_options(Oid role, Oid server) {
  for (const Oid user : {role, InvalidOid}) {
    if (SearchSysCacheExists2(USERMAPPINGUSERSERVER, ObjectIdGetDatum(user),
                              ObjectIdGetDatum(server)))
      return GetUserMapping(role, server)->options;
  }
  return NIL;
}

Definition read_definition(Oid stream, bool with_mapping) {
  Definition definition;
  StreamValues values;
  catalog::StreamOptions options;
  TupleDesc columns = nullptr;
  pg::Array<catalog::StreamColumn> stored;
  const char* stream_options = pg::call([&] {
    const ForeignTable* table = GetForeignTable(stream);
    const ForeignServer* server = GetForeignServer(table->serverid);
    definition.stream = stream;
    definition.owner = catalog::owner_of(stream);
    definition.connector = &find_connector(catalog::connector_in(table->options));
    options = catalog::read_stream_options(table->options);
    // A time among the options is read in the zone of the CREATE.
    const pg::SavedIdentity saved = pg::become(
        GetUserId(),
        catalog::settings_for(catalog::OptionReader(table->options, "stream").internal("settings"),
                              definition.owner));
    values = stream_values(*definition.connector, table->options, server->options);
    pg::restore(saved);
    if (with_mapping) {
      if (!pg::may_use_server(server->serverid, definition.owner))
        aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_FOREIGN_SERVER, server->servername);
      values.values = list_concat(
          values.values, mapping_values(*definition.connector,
                                        mapping_options(definition.owner, server->serverid)));
    }
    Relation relation = table_open(stream, AccessShareLock);
    columns = CreateTupleDescCopyConstr(RelationGetDescr(relation));
    if (values.key != nullptr) stored = catalog::stream_columns(relation, options);
    table_close(relation, NoLock);
    return psprintf("%u %s %s " INT64_FORMAT " " INT64_FORMAT " " INT64_FORMAT "\n",
                    definition.owner, options.event_time == nullptr ? "" : options.event_time,
                    values.key == nullptr ? "" : values.key, values.dedup_retention,
                    options.lateness, options.max_ahead.value_or(-1));
  });
  definition.format = values.format;
  definition.is_out = values.is_out;
  definition.settings = settings_of(values.values);
  definition.captured_settings = values.settings == nullptr ? "{}" : values.settings;
  definition.dedup_retention = values.dedup_retention;
  definition.lateness = options.lateness;
  definition.max_ahead = options.max_ahead;
  definition.fingerprint.append(stream_options).append(values.format->name);
  for (const auto& [name, value] : definition.settings.values)
    definition.fingerprint.append(name).append(1, '\0').append(value).append(1, '\0');
  for (int i = 0; i < columns->natts; ++i) {
    if (!TupleDescAttr(columns, i)->attisdropped)
      add_column(definition, *TupleDescAttr(columns, i));
  }
  if (options.event_time != nullptr)
    definition.event_time = place_of(definition, options.event_time);
  if (values.key != nullptr) add_key(definition, values.key, stored.span());
  return definition;
}

// Raises.
void check_columns_are_plain(Oid stream) {
  for (AttrNumber number = 1; get_attname(stream, number, true) != nullptr; ++number) {
    const catalog::ColumnOptions options =
        catalog::read_all_column_options(GetForeignColumnOptions(stream, number));
    if (options.path == nullptr && options.epoch == 0 && !options.metadata) continue;
    refuse_column(get_attname(stream, number, false), "has an option that is for connectors",
                  "Give the stream a SERVER that has a connector, or leave the option out.");
  }
}

}  // namespace

Definition load_definition(Oid stream) { return read_definition(stream, true); }

void check_definition(Oid stream) {
  if (catalog::connector_in(GetForeignTable(stream)->options) == nullptr)
    return check_columns_are_plain(stream);
  pg::entry([&] {
    const Definition definition = read_definition(stream, false);
    const pg::SavedIdentity saved = pg::call([&] {
      return pg::become(GetUserId(), catalog::settings_for(definition.captured_settings.c_str(),
                                                           definition.owner));
    });
    with_settings_checked([&] {
      if (definition.connector->check_stream != nullptr)
        definition.connector->check_stream(definition.settings, definition.is_out);
      if (definition.is_out) {
        definition.format->encoder(definition.settings, definition.fields);
      } else {
        definition.format->decoder(definition.settings, definition.fields);
      }
    });
    pg::call([&] { pg::restore(saved); });
  });
}

void check_option_names(Oid stream, const List* options, bool to_reset) {
  const ForeignTable* table = GetForeignTable(stream);
  const char* name = catalog::connector_in(table->options);
  if (name == nullptr) {
    return catalog::check_option_names(
        options, [](const List* known) { catalog::read_stream_options(known); });
  }
  if (!to_reset) return;
  List* all = list_copy(table->options);
  for (const DefElem* option : pg::each<DefElem>(options)) {
    if (catalog::find_option(all, option->defname) == nullptr)
      all = lappend(all, makeDefElemExtended(nullptr, option->defname, nullptr, DEFELEM_DROP, -1));
  }
  stream_values(find_connector(name), all, GetForeignServer(table->serverid)->options);
}

}  // namespace weir::connector
