// All that the options of a stream, its columns, its server and its user mapping say about its
// connector.
#pragma once

#include <string>
#include <vector>

#include "connector/connector.h"
#include "format/format.h"
#include "pg/value_type.h"

namespace weir::connector {

struct ColumnRole {
  AttrNumber number = 0;
  std::string name;
  pg::ValueType type;
  format::Shape shape = format::Shape::kText;
  int64 epoch = 0;
  bool has_default = false;

  // One of these is set, unless it is a generated column that comes in.
  std::optional<std::size_t> field = {};  // its place in Definition::fields
  std::optional<Metadata::Kind> metadata = {};
};

struct Definition {
  Oid stream = InvalidOid;
  Oid owner = InvalidOid;
  const Connector* connector = nullptr;
  const format::Format* format = nullptr;
  bool is_out = false;
  Settings settings;
  std::string captured_settings;  // see catalog/settings.h

  std::vector<ColumnRole> columns;
  std::vector<format::Column> fields;     // those that are in a message's bytes
  std::optional<std::size_t> event_time;  // this and the key are places in `columns`
  std::vector<std::size_t> key;
  std::string key_slots;  // names its columns through a rename and a restore
  int64 dedup_retention = 0;
  int64 lateness = 0;
  std::optional<int64> max_ahead;

  // Two definitions with the same one run alike.
  std::string fingerprint;
};

// For running it, which its owner must be allowed to. The caller has locked the stream. Throws.
Definition load_definition(Oid stream);

// Refuses a stream, with a connector or without, that could not run whatever its peer did. Raises.
void check_definition(Oid stream);

// Refuses those of the options that the stream could not have. With a connector, those that are to
// be set are left to check_definition(), since they can change what others there are. Raises.
void check_option_names(Oid stream, const List* options, bool to_reset);

}  // namespace weir::connector
