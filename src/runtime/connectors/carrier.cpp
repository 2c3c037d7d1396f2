#include "runtime/connectors/carrier.h"

#include "pg/memory.h"
#include "pg/utf8.h"

extern "C" {
#include "utils/builtins.h"
#include "utils/jsonb.h"
}

namespace weir::runtime {
namespace {

// Raises.
std::string_view scalar_text(const JsonbValue& value) {
  if (value.type == jbvNumeric)
    return DatumGetCString(DirectFunctionCall1(numeric_out, NumericGetDatum(value.val.numeric)));
  if (value.type == jbvBool) return value.val.boolean ? "true" : "false";
  return pg::to_utf8(pnstrdup(value.val.string.val, value.val.string.len));
}

connector::Settings flatten_json(std::string_view json) {
  const pg::OwnedContext memory("pg_weir position");
  const pg::InContext inside(memory.get());
  JsonbIterator* iterator = pg::call([&] {
    const Datum text = CStringGetDatum(pg::from_utf8(json));
    return JsonbIteratorInit(&DatumGetJsonbP(DirectFunctionCall1(jsonb_in, text))->root);
  });
  struct Level {
    std::string prefix;
    int next_index = -1;  // in an object
  };
  std::vector<Level> levels;
  connector::Settings flat;
  std::string path;
  JsonbValue value;
  const auto next = [&] { return JsonbIteratorNext(&iterator, &value, false); };
  const auto text = [&] { return scalar_text(value); };
  for (JsonbIteratorToken token = pg::call(next); token != WJB_DONE; token = pg::call(next)) {
    if (token == WJB_END_ARRAY || token == WJB_END_OBJECT) {
      levels.pop_back();
      continue;
    }
    if (token == WJB_KEY) {
      path = levels.back().prefix + std::string(pg::call(text));
      continue;
    }
    if (!levels.empty() && levels.back().next_index >= 0)
      path = levels.back().prefix + std::to_string(levels.back().next_index++);
    if (token == WJB_BEGIN_ARRAY || token == WJB_BEGIN_OBJECT) {
      levels.push_back({levels.empty() ? "" : path + '/', token == WJB_BEGIN_ARRAY ? 0 : -1});
    } else if (value.type != jbvNull) {
      flat.values[path] = pg::call(text);
    }
  }
  return flat;
}

}  // namespace

Shield::Shield(const connector::Definition& definition)
    : is_up_(definition.connector->reach == connector::Connector::Reach::kNetwork) {
  if (!is_up_) return;
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, &before_);
}

Shield::~Shield() {
  if (is_up_) pthread_sigmask(SIG_SETMASK, &before_, nullptr);
}

Carrier::Carrier(const connector::Definition& definition, const char* identity)
    : definition_(definition) {
  stream_.settings = definition.settings;
  stream_.identity = identity;
  stream_.media_type = definition.format->media_type;
  for (const connector::ColumnRole& column : definition.columns) {
    if (column.metadata) stream_.uses.push_back(*column.metadata);
  }
  stream_.framer = [&definition](std::string_view saved) {
    return definition.format->framer(definition.settings, definition.fields, saved);
  };
  stream_.lateness = definition.lateness;
  stream_.flatten = flatten_json;
}

}  // namespace weir::runtime
