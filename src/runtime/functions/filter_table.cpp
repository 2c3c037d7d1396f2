#include "runtime/functions/filter_table.h"

#include <algorithm>
#include <list>
#include <utility>

#include "pg/locks.h"
#include "pg/nodes.h"
#include "pg/transaction.h"
#include "pg/utf8.h"
#include "runtime/faults.h"
#include "runtime/joins/cursor.h"
#include "runtime/joins/table_watch.h"

extern "C" {
#include "access/xact.h"
#include "catalog/objectaddress.h"
#include "catalog/pg_type.h"
#include "mb/pg_wchar.h"
#include "parser/analyze.h"
#include "parser/parse_coerce.h"
#include "parser/parser.h"
#include "postmaster/bgworker.h"
#include "storage/lmgr.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rls.h"
}

namespace weir::runtime {
namespace {

constexpr std::size_t kMaxKept = 32;
constexpr std::size_t kMaxFilters = 1'000'000;
constexpr std::size_t kMaxBytesOfPaths = std::size_t{64} << 20U;

struct Key {
  Oid table;
  Oid role;
  bool row_security;
  engine::XmlPrefixes prefixes;

  bool operator==(const Key&) const = default;
};

struct Row {
  std::optional<int64> id;
  std::string path;

  bool operator==(const Row&) const = default;
};

// A table's rows at one time, and what came of them.
struct Copy {
  Key key;
  std::vector<Row> rows;
  std::shared_ptr<const CompiledFilters> compiled;
  std::optional<pg::Error> error;  // kept, as finding the events to blame asks again and again

  std::vector<Oid> tables;
  Dependencies dependencies;
  std::optional<TableWatch> watch;
};

// The latest used is first. Never destroyed: an exiting worker has already freed its watches.
std::list<std::unique_ptr<Copy>>& kept() {
  static auto& copies = *new std::list<std::unique_ptr<Copy>>;
  return copies;
}

std::unique_ptr<Copy> take(const Key& key) {
  for (auto place = kept().begin(); place != kept().end(); ++place) {
    if ((*place)->key != key) continue;
    std::unique_ptr<Copy> copy = std::move(*place);
    kept().erase(place);
    return copy;
  }
  return nullptr;
}

void keep(std::unique_ptr<Copy> latest) {
  std::size_t count = 0;
  std::size_t bytes = 0;
  kept().push_front(std::move(latest));
  kept().remove_if([&](const std::unique_ptr<Copy>& copy) {
    bytes += copy->rows.size() * 2 * sizeof(Row);
    if (copy->compiled) bytes += copy->compiled->automaton.bytes();
    return ++count > 1 && (count > kMaxKept || bytes > state_memory_bytes() / 2);
  });
}

bool is_worker() {
  return MyBgworkerEntry != nullptr && strcmp(MyBgworkerEntry->bgw_library_name, "pg_weir") == 0 &&
         !IsInParallelMode();
}

// A watch knows only of commits. Raises.
bool has_written(const std::vector<Oid>& tables) {
  return std::ranges::any_of(
      tables, [](Oid table) { return pg::holds_lock(pg::relation_tag(table), RowExclusiveLock); });
}

bool is_current(Copy& copy) {
  if (!copy.watch || !copy.watch->unchanged()) return false;
  const bool is_written = pg::call([&] {
    for (const Oid relation : copy.dependencies.relations())
      LockRelationOid(relation, AccessShareLock);
    return has_written(copy.tables);
  });
  return !is_written && !copy.dependencies.have_changed();
}

// Raises.
Query* select_filters(Oid table) {
  LockRelationOid(table, AccessShareLock);
  check_filter_table(table);
  const char* name =
      quote_qualified_identifier(get_namespace_name(get_rel_namespace(table)), get_rel_name(table));
  const char* sql = psprintf("SELECT id::pg_catalog.int8, path::pg_catalog.text FROM %s", name);
  auto* statement = pg::as<RawStmt>(linitial(raw_parser(sql, RAW_PARSE_DEFAULT)));
  return parse_analyze_fixedparams(statement, sql, nullptr, 0, nullptr);
}

std::vector<Row> read_rows(PlannedStmt* statement) {
  std::vector<Row> rows;
  std::size_t bytes = 0;
  engine::Arena arena;
  const engine::Arena::Mark mark = arena.mark();
  Cursor cursor(statement);
  for (engine::Batch batch; (batch = cursor.fetch(arena)).rows > 0; arena.rewind(mark)) {
    const engine::Column& ids = batch.columns[0];
    const engine::Column& paths = batch.columns[1];
    for (const engine::Row row : batch.selection) {
      if (paths.is_null(row)) continue;
      rows.push_back({.id = {}, .path = std::string(engine::payload(paths.values[row]))});
      if (!ids.is_null(row)) rows.back().id = static_cast<int64>(ids.values[row]);
      bytes += rows.back().path.size();
    }
    if (rows.size() > kMaxFilters || bytes > kMaxBytesOfPaths) {
      throw std::length_error("a table of XML filters has more than " +
                              std::to_string(kMaxFilters) + " paths, or more than " +
                              std::to_string(kMaxBytesOfPaths) + " bytes of them");
    }
  }
  return rows;
}

std::unique_ptr<Copy> read(const Key& key) {
  auto copy = std::make_unique<Copy>();
  copy->key = key;
  const plan::PlannedSelect select =
      pg::call([&] { return plan::plan_select(select_filters(key.table)); });
  copy->tables = tables_read_by(*select.statement);
  if (is_worker() && !select.is_mutable && !pg::call([&] { return has_written(copy->tables); })) {
    copy->dependencies.add(*select.statement);
    copy->watch.emplace(copy->tables);
    pg::call(pg::push_latest_snapshot);
  }
  copy->rows = read_rows(select.statement);
  if (copy->watch) pg::call(PopActiveSnapshot);
  return copy;
}

void compile(Copy& copy) {
  std::vector<const Row*> rows;
  rows.reserve(copy.rows.size());
  for (const Row& row : copy.rows) rows.push_back(&row);
  std::ranges::sort(rows, {}, [](const Row* row) { return std::pair(!row->id, row->id); });

  std::vector<std::optional<int64>> ids;
  const auto subject = [&] {
    return "filter " + (ids.back() ? std::to_string(*ids.back()) : "NULL") + " of \"" +
           pg::call([&] { return get_rel_name(copy.key.table); }) + "\"";
  };
  try {
    engine::XmlFilters automaton([&]() -> std::optional<engine::XmlCondition> {
      if (ids.size() == rows.size()) return std::nullopt;
      pg::check_for_interrupts();
      const Row& row = *rows[ids.size()];
      ids.push_back(row.id);
      return parse_filter(row.path, copy.key.prefixes, subject);
    });
    copy.compiled =
        std::make_shared<CompiledFilters>(CompiledFilters{std::move(automaton), std::move(ids)});
  } catch (const std::length_error&) {
    copy.error = pg::Error::current();
  } catch (const pg::Error& error) {
    if (!is_fault_of_data(error)) throw;
    copy.error = error;
  }
}

}  // namespace

std::shared_ptr<const CompiledFilters> filters_of(Oid table, const engine::XmlPrefixes& prefixes) {
  const Key key{table, GetUserId(), row_security, prefixes};
  // Out of the list meanwhile, as a view or a policy may itself match documents.
  std::unique_ptr<Copy> copy = take(key);
  if (!copy || !is_current(*copy)) {
    const pg::OwnedContext memory("pg_weir filters");
    const pg::InContext inside(memory.get());
    const std::unique_ptr<Copy> old = std::exchange(copy, read(key));
    if (old && old->compiled && old->rows == copy->rows) {
      copy->compiled = old->compiled;
    } else {
      compile(*copy);
    }
  }
  const Copy& found = *copy;
  keep(std::move(copy));
  if (found.error) throw pg::Error(*found.error);
  return found.compiled;
}

// A table of the wrong shape is no fault of a document's, which its SQLSTATE tells a worker.
void check_filter_table(Oid table) {
  const char* name = get_rel_name(table);
  if (name == nullptr) {
    ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
            errmsg("relation with OID %u does not exist", table));
  }
  for (const bool is_id : {true, false}) {
    const AttrNumber column = get_attnum(table, is_id ? "id" : "path");
    const Oid type = column > 0 ? getBaseType(get_atttype(table, column)) : UNKNOWNOID;
    if (is_id ? type != INT2OID && type != INT4OID && type != INT8OID
              : TypeCategory(type) != TYPCATEGORY_STRING) {
      ereport(
          ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
          errmsg("\"%s\" is not a table of XML filters", name),
          errhint("It needs a column \"id\" of an integer type, and a column \"path\" of text."));
    }
    if (pg_class_aclcheck(table, GetUserId(), ACL_SELECT) != ACLCHECK_OK &&
        pg_attribute_aclcheck(table, column, GetUserId(), ACL_SELECT) != ACLCHECK_OK) {
      aclcheck_error(ACLCHECK_NO_PRIV, get_relkind_objtype(get_rel_relkind(table)), name);
    }
  }
}

engine::XmlCondition parse_filter(std::string_view path, const engine::XmlPrefixes& prefixes,
                                  const std::function<std::string()>& subject) {
  using Kind = engine::XmlPathError::Kind;
  try {
    return engine::parse_xml_path(pg::call([&] { return pg::to_utf8(path); }), prefixes);
  } catch (const engine::XmlPathError& error) {
    const std::string name = subject();
    const int sqlstate = error.kind() == Kind::kSyntax  ? ERRCODE_SYNTAX_ERROR
                         : error.kind() == Kind::kLimit ? ERRCODE_PROGRAM_LIMIT_EXCEEDED
                                                        : ERRCODE_FEATURE_NOT_SUPPORTED;
    // A dead letter keeps only the message, so that has the cause.
    pg::call([&] {
      const int shown = pg_mbcliplen(path.data(), static_cast<int>(path.size()), 1000);
      ereport(ERROR, errcode(sqlstate), errmsg("%s: %s", name.c_str(), pg::from_utf8(error.what())),
              errdetail("The path is: %.*s", shown, path.data()),
              error.kind() == Kind::kUnsupported
                  ? errhint("Filters have child, descendant, attribute and text() steps, and "
                            "predicates that compare those with literals. xpath_exists() runs any "
                            "one path.")
                  : 0);
    });
    throw;
  }
}

}  // namespace weir::runtime
