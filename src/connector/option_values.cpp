#include "connector/option_values.h"

#include <algorithm>
#include <array>

#include "catalog/stream_connection.h"
#include "connector/registry.h"
#include "connector/schema_registry.h"
#include "engine/epoch.h"
#include "pg/joined.h"
#include "pg/nodes.h"
#include "pg/utf8.h"

extern "C" {
#include "catalog/pg_authid.h"
#include "commands/defrem.h"
#include "mb/pg_wchar.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/formatting.h"
#include "utils/timestamp.h"
}

namespace weir::connector {

char* connector_role = nullptr;

namespace {

using Place = Option::Place;
using Type = Option::Type;
using Use = Option::Use;

// A value is at most 1 GB, and a dead letter spells a message's bytes in hexadecimal.
constexpr int64 kLargestMessageSize = int64{100} << 20U;

// A connector's clock counts nanoseconds, and would overflow within the range of an interval.
constexpr int64 kLongestDuration = 366 * USECS_PER_DAY;

constexpr std::array kCommonOptions{
    Option{.name = "max_message_size", .type = Type::kBytes, .otherwise = "16MB"}};
constexpr std::array kRegistryOptions{
    Option{.name = "registry_url", .place = Place::kServer},
    Option{.name = "registry_user", .place = Place::kMapping},
    Option{.name = "registry_password", .place = Place::kMapping}};

[[noreturn]] void refuse_value(const Option& option, const char* value, const char* hint) {
  ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
          option.place == Place::kMapping
              ? errmsg("invalid value for option \"%s\"", option.name)
              : errmsg("invalid value for option \"%s\": \"%s\"", option.name, value),
          errhint("%s", hint));
}

const char* decimal(int64 number) { return psprintf(INT64_FORMAT, number); }

const char* chosen(const Option& option, const char* value) {
  const char* lower = asc_tolower(value, strlen(value));
  if (strchr(lower, ',') == nullptr &&
      strstr(psprintf(", %s,", option.choices), psprintf(", %s,", lower)) != nullptr)
    return lower;
  refuse_value(option, value, psprintf("Valid values are: %s.", option.choices));
}

const char* start_of(const Option& option, const char* value) {
  constexpr const char* kHint = "Use earliest, latest, or a time such as '2030-01-31 12:00+00'.";
  for (const char* word : {"earliest", "latest"}) {
    if (pg_strcasecmp(value, word) == 0) return word;
  }
  // One such as 'yesterday' would mean another time whenever it is read.
  if (std::isdigit(static_cast<unsigned char>(*value)) == 0) refuse_value(option, value, kHint);
  const TimestampTz time = DatumGetTimestampTz(DirectFunctionCall3(
      timestamptz_in, CStringGetDatum(value), ObjectIdGetDatum(InvalidOid), Int32GetDatum(-1)));
  return decimal(std::max<int64>(0, std::min(time, END_TIMESTAMP / 2) + engine::kUnixEpochOffset));
}

// Null for a duration or a size that is off, as one without a default may be.
const char* normal_form(const Option& option, const char* value) {
  catalog::OptionReader one(catalog::with_option(NIL, option.name, value), "connector");
  std::optional<int64> number;
  switch (option.type) {
    case Type::kText:
      return value;
    case Type::kChoice:
      return chosen(option, value);
    case Type::kStart:
      return start_of(option, value);
    case Type::kBoolean:
      return one.boolean(option.name, false) ? "1" : "0";
    case Type::kInteger:
      if (*value == '\0' || strlen(value) > 18 || value[strspn(value, "0123456789")] != '\0')
        refuse_value(option, value, "Use a whole number that is not negative.");
      return value;
    case Type::kDuration:
      number = one.duration(option.name, std::nullopt, 1);
      if (number > kLongestDuration) refuse_value(option, value, "Use at most a year.");
      break;
    case Type::kBytes:
      number = one.bytes(option.name, std::nullopt);
      break;
  }
  if (!number && (option.otherwise != nullptr || option.is_required))
    refuse_value(option, value, "This option cannot be off.");
  return number ? decimal(*number) : nullptr;
}

struct Reading {
  catalog::OptionReader reader;
  Place place;
  const char* subject;
  Use use = Use::kBoth;
  List* values = NIL;
  const char* lacking = nullptr;

  void read(std::span<const Option> options, std::span<const Option> of_stream = {}) {
    for (const Option& option : options) {
      if (option.place != place ||
          (use != Use::kBoth && option.use != Use::kBoth && option.use != use))
        continue;
      const char* value = reader.text(option.name);
      if (value == nullptr) value = option.otherwise;
      if (value == nullptr && option.is_required && lacking == nullptr) lacking = option.name;
      if (value == nullptr) continue;
      const bool has_namesake = std::ranges::any_of(of_stream, [&](const Option& other) {
        return other.place == Place::kStream && strcmp(other.name, option.name) == 0;
      });
      values = catalog::with_option(values,
                                    has_namesake ? psprintf("server.%s", option.name) : option.name,
                                    normal_form(option, value));
    }
  }

  // An unknown name goes first, since it may be a slip for the one that is lacking.
  void finish() const {
    reader.finish();
    if (lacking == nullptr) return;
    ereport(ERROR, errcode(ERRCODE_FDW_DYNAMIC_PARAMETER_VALUE_NEEDED),
            errmsg("a %s needs the option \"%s\"", subject, lacking));
  }
};

Reading reading_of(const List* options, Place place, const char* subject) {
  return {{options, subject}, place, subject};
}

const format::Format& read_format(catalog::OptionReader& reader) {
  const char* name = reader.text("format");
  List* known = NIL;
  for (const format::Format& format : format::all_formats()) {
    char* each = pnstrdup(format.name.data(), format.name.size());
    known = lappend(known, each);
    if (name != nullptr && pg_strcasecmp(name, each) != 0) continue;
    if (format.decoder != nullptr) return format;
    ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
            errmsg("format \"%s\" is not installed", each),
            errhint("It needs %.*s. Install that with \"make deps\", and build pg_weir again.",
                    static_cast<int>(format.library.size()), format.library.data()));
  }
  refuse_value({"format"}, name, psprintf("Valid values are: %s.", pg::joined(known)));
}

// All these end up in one Settings, where a stream's owner could otherwise replace what the server
// says, or a format be given a secret. Only a connector's own server and stream may share a name.
void check_names_differ(const Connector& connector, const format::Format& format) {
  const std::array<std::span<const Option>, 4> lists{connector.options, format.options,
                                                     kCommonOptions, kRegistryOptions};
  for (const auto& ours : lists) {
    for (const auto& theirs : lists) {
      for (const Option& one : ours) {
        const bool collides = std::ranges::any_of(theirs, [&](const Option& other) {
          return strcmp(one.name, other.name) == 0 &&
                 (&ours != &theirs || (one.place == Place::kMapping && other.place != one.place));
        });
        if (collides) elog(ERROR, "option \"%s\" is declared with two meanings", one.name);
      }
    }
  }
}

void check_may_reach(const Connector& connector, const char* name) {
  if (connector.reach == Connector::Reach::kDatabase || superuser()) return;
  const bool reads_files = connector.reach == Connector::Reach::kFiles;
  const Oid role = reads_files ? ROLE_PG_READ_SERVER_FILES : get_role_oid(connector_role, true);
  if (OidIsValid(role) && has_privs_of_role(GetUserId(), role)) return;
  ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
          errmsg("permission denied to define a server of connector \"%s\"", name),
          reads_files ? errdetail("It takes a superuser, or a member of pg_read_server_files.")
                      : errdetail("It takes a superuser, or a member of the role that "
                                  "weir.connector_role names."),
          errhint("Have one define the server, and grant you USAGE on it."));
}

}  // namespace

void check_server_options(const List* options) {
  const char* name = catalog::connector_in(options);
  if (name == nullptr) {
    catalog::OptionReader reader(options, "server without a connector");
    reader.text("connector");
    return reader.finish();
  }
  // An upgrade must not fail for a library that only the new installation lacks.
  if (IsBinaryUpgrade) return;
  const Connector& connector = find_connector(name);
  check_may_reach(connector, name);
  for (const format::Format& format : format::all_formats()) check_names_differ(connector, format);
  const List* values = server_values(connector, options);
  pg::entry([&] {
    with_settings_checked([&] {
      const Settings settings = settings_of(values);
      if (connector.check_server != nullptr) connector.check_server(settings);
      check_registry_url(settings);
    });
  });
}

List* server_values(const Connector& connector, const List* options) {
  Reading reading =
      reading_of(options, Place::kServer,
                 psprintf("server of connector \"%s\"", catalog::connector_in(options)));
  reading.reader.text("connector");
  reading.read(connector.options, connector.options);
  if (connector.reach == Connector::Reach::kNetwork) reading.read(kRegistryOptions);
  reading.finish();
  return reading.values;
}

List* mapping_values(const Connector& connector, const List* options) {
  Reading reading = reading_of(options, Place::kMapping, "user mapping of this server");
  reading.read(connector.options);
  if (connector.reach == Connector::Reach::kNetwork) reading.read(kRegistryOptions);
  reading.finish();
  return reading.values;
}

StreamValues stream_values(const Connector& connector, const List* options, const List* of_server) {
  const char* name = catalog::connector_in(options);
  Reading reading =
      reading_of(options, Place::kStream, psprintf("stream of connector \"%s\"", name));
  const catalog::ConnectionOptions connection = catalog::read_connection_options(reading.reader);
  if (connection.is_out && connector.sink == nullptr) {
    ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
            errmsg("connector \"%s\" cannot send events", name),
            errhint("Leave out the option \"direction\"."));
  }
  StreamValues result{.is_out = connection.is_out};
  reading.use = connection.is_out ? Use::kOut : Use::kIn;
  reading.values = server_values(connector, of_server);
  reading.read(connector.options);
  result.format = connector.format != nullptr ? connector.format : &read_format(reading.reader);
  reading.read(result.format->options);
  reading.read(kCommonOptions);
  if (!connection.is_out) {
    result.key = reading.reader.text("dedup_key");
    result.dedup_retention =
        reading.reader.duration("dedup_retention", 7 * USECS_PER_DAY, 1).value_or(PG_INT64_MAX);
  }
  catalog::read_stream_options(reading.reader);
  reading.reader.internal("connector");
  result.settings = reading.reader.internal("settings");
  reading.finish();
  result.values = reading.values;

  const Option& limit = kCommonOptions[0];
  const int64 size = pg_strtoint64(defGetString(catalog::find_option(result.values, limit.name)));
  if (size < 1 || size > kLargestMessageSize)
    refuse_value(limit, reading.reader.internal(limit.name), "Use a size of up to 100MB.");
  return result;
}

Settings settings_of(const List* values) {
  Settings settings;
  for (DefElem* value : pg::each<DefElem>(values))
    settings.values[value->defname] = pg::call([&] { return pg::to_utf8(defGetString(value)); });
  return settings;
}

void with_settings_checked(const std::function<void()>& body) {
  try {
    body();
  } catch (const BadSetting& bad) {
    pg::call([&] {
      ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("%s", readable(bad.what())),
              bad.hint().empty() ? 0 : errhint("%s", readable(bad.hint())));
    });
  }
}

const char* readable(std::string_view text) {
  StringInfoData result;
  initStringInfo(&result);
  const int encoding = GetDatabaseEncoding() == PG_UTF8 ? PG_UTF8 : PG_SQL_ASCII;
  while (!text.empty()) {
    const int size = static_cast<int>(std::min<std::size_t>(text.size(), 4));
    const int length = encoding == PG_UTF8 || !IS_HIGHBIT_SET(text[0])
                           ? pg_encoding_verifymbchar(PG_UTF8, text.data(), size)
                           : -1;
    if (length > 0) {
      appendBinaryStringInfo(&result, text.data(), length);
    } else {
      appendStringInfo(&result, "\\x%02x", static_cast<unsigned char>(text[0]));
    }
    text.remove_prefix(std::max(length, 1));
  }
  return result.data;
}

}  // namespace weir::connector
