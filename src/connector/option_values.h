// Reads the options that connectors and formats declare, and checks who may set them. All of it
// raises. Values are lists of DefElem, in the forms that format/settings.h gives.
#pragma once

#include "catalog/options.h"
#include "connector/connector.h"
#include "format/format.h"

namespace weir::connector {

// The validator's checks of a server's options, the caller's privileges among them.
void check_server_options(const List* options);

// These refuse what is unknown. A stream's values include its server's.
List* server_values(const Connector& connector, const List* options);
List* mapping_values(const Connector& connector, const List* options);

struct StreamValues {
  List* values = NIL;
  const format::Format* format = nullptr;
  bool is_out = false;
  const char* key = nullptr;
  int64 dedup_retention = 0;
  const char* settings = nullptr;  // see catalog/settings.h
};
StreamValues stream_values(const Connector& connector, const List* options, const List* of_server);

// Throws.
Settings settings_of(const List* values);

// Runs `body`, which throws, and makes a BadSetting an error with its hint. Throws.
void with_settings_checked(const std::function<void()>& body);

// From UTF-8 that need not be valid, or known to the database's encoding. It cannot fail.
const char* readable(std::string_view text);

// weir.connector_role.
extern char* connector_role;

}  // namespace weir::connector
