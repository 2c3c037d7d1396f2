#include "console/view_shape.h"

#include <algorithm>

namespace weir::console {
namespace {

constexpr const char* kSignature = R"(
  SELECT concat_ws(' ', c.oid::regclass, c.oid, c.xmin, r.xmin, readable.names)
  FROM pg_class c JOIN pg_rewrite r ON r.ev_class = c.oid AND r.ev_type = '1',
       LATERAL (SELECT array_agg(attname ORDER BY attnum) AS names FROM pg_attribute
                WHERE attrelid = c.oid AND has_column_privilege(c.oid, attnum, 'SELECT')) readable
  WHERE c.oid = to_regclass($1) AND readable.names IS NOT NULL)";

// Whether it has subtotals, which would be counted twice if its rows were combined; and the words
// of its last GROUP BY, which are only a hint of what to draw.
constexpr const char* kGrouping = R"sql(
  SELECT definition ~* '\m(rollup|cube|grouping)\M',
         regexp_split_to_array(regexp_replace(substring(lower(definition), '.*group\s+by(.*)'),
                                              '(\m(having|order|limit)\M|\().*', ''), '\W+')
  FROM weir.queries WHERE name = $1::regclass AND kind <> 'transform')sql";

// Only trying tells which columns are aggregates, and which are keys. A block keeps the refusals
// out of the server's log, and takes and gives values only through settings.
constexpr const char* kTryCombining = R"(
  DO $$
  DECLARE
    relation regclass := current_setting('weir_console.scratch');
    name name;
    combining name[] := '{}';
    keys name[] := '{}';
  BEGIN
    FOR name IN SELECT attname FROM pg_attribute WHERE attrelid = relation LOOP
      BEGIN
        EXECUTE format('SELECT weir.combine(%I) FROM %s LIMIT 0', name, relation);
        combining := combining || name;
      EXCEPTION
        WHEN lock_not_available THEN RAISE;
        WHEN OTHERS THEN
          IF SQLERRM LIKE '%, which is a key' THEN keys := keys || name; END IF;
      END;
    END LOOP;
    PERFORM set_config('weir_console.scratch', combining::text, true);
    PERFORM set_config('weir_console.keys', keys::text, true);
  END $$)";

// A user's type can have the name of a built-in one, and a cast that a comparison would call.
constexpr const char* kColumns = R"(
  SELECT attname, CASE WHEN base IN ('int2', 'int4', 'int8') THEN 'integer'
                       WHEN base IN ('float4', 'float8', 'numeric') THEN 'fraction'
                       WHEN base IN ('timestamptz', 'timestamp', 'date') THEN 'time'
                       WHEN base = 'interval' THEN 'interval' END,
         typcategory IN ('B', 'D', 'E', 'I', 'N', 'S', 'T') OR base IN ('uuid', 'macaddr'),
         attname = ANY (current_setting('weir_console.scratch')::name[]),
         ARRAY[lower(attname), attnum::text] && nullif($2, '')::text[],
         attname = ANY (current_setting('weir_console.keys')::name[])
  FROM pg_attribute JOIN pg_type t ON t.oid = atttypid
       LEFT JOIN (SELECT oid, typname FROM pg_type WHERE typnamespace = 'pg_catalog'::regnamespace
                 ) b (oid, base) ON b.oid = coalesce(nullif(t.typbasetype, 0), t.oid)
  WHERE attrelid = $1::regclass AND has_column_privilege(attrelid, attnum, 'SELECT')
  ORDER BY attnum)";

struct Hints {
  std::string_view type;
  bool is_grouped_by = false;
  bool is_last = false;
};

// A number that is no plain aggregate may be a key, or an expression such as round(avg(x)).
Part part_of(const Column& column, const Hints& hints, const ViewShape& earlier) {
  const std::string_view type = hints.type;
  if (column.combines) return column.is_number ? Part::kMeasure : Part::kOther;
  if (column.name == "granularity" && type == "interval") return Part::kGranularity;
  if (type == "time" && earlier.find(Part::kTime) == nullptr) return Part::kTime;
  if (column.is_key && column.name != "window_end") return Part::kKey;
  if (type == "time") return Part::kOther;
  if (!column.is_number) return column.has_order ? Part::kKey : Part::kOther;
  const bool leads = type == "integer" && earlier.columns.empty() && !hints.is_last;
  const bool is_id = column.name == "id" || column.name.ends_with("_id");
  return hints.is_grouped_by || leads || is_id ? Part::kKey : Part::kMeasure;
}

}  // namespace

Problem no_such_view(const std::string& view) {
  return {Status::kNotFound, "there is no continuous view " + view + " that you may read"};
}

const char* part_name(Part part) {
  switch (part) {
    case Part::kGranularity:
      return "granularity";
    case Part::kTime:
      return "time";
    case Part::kKey:
      return "key";
    case Part::kMeasure:
      return "measure";
    case Part::kOther:
      break;
  }
  return "other";
}

const Column* ViewShape::find(Part part) const {
  const auto found = std::ranges::find(columns, part, &Column::part);
  return found == columns.end() ? nullptr : &*found;
}

bool ViewShape::has_chart() const {
  return find(Part::kMeasure) != nullptr &&
         (find(Part::kTime) != nullptr || find(Part::kKey) != nullptr);
}

const Column& ViewShape::column(const std::string& wanted) const {
  const auto found = std::ranges::find(columns, wanted, &Column::name);
  if (found != columns.end()) return *found;
  throw Problem(Status::kNotFound, name + " has no column " + sql_name(wanted) + " to show");
}

std::string signature_of(Connection& connection, const std::string& name) {
  const Rows found = connection.run(kSignature, {name});
  if (found.size() == 0) throw no_such_view(name);
  return std::string(found.at(0, 0));
}

ViewShape shape_of(Connection& connection, const std::string& name) {
  const Rows grouping = connection.run(kGrouping, {name});
  if (grouping.size() == 0) throw no_such_view(name);
  connection.run("SELECT set_config('weir_console.scratch', $1, true)", {name});
  connection.run(kTryCombining);
  const Rows rows = connection.run(kColumns, {name, std::string(grouping.at(0, 1))});
  ViewShape shape;
  shape.name = name;
  for (int row = 0; row < rows.size(); ++row) {
    const std::string_view type = rows.at(row, 1);
    Column column{.name = std::string(rows.at(row, 0)),
                  .is_number = type == "integer" || type == "fraction",
                  .has_order = rows.at(row, 2) == "t",
                  .combines = rows.at(row, 3) == "t",
                  .is_key = rows.at(row, 5) == "t"};
    column.part = part_of(column, {type, rows.at(row, 4) == "t", row + 1 == rows.size()}, shape);
    shape.rolls_up |= column.combines && grouping.at(0, 0) == "f";
    shape.columns.push_back(std::move(column));
  }
  return shape;
}

}  // namespace weir::console
