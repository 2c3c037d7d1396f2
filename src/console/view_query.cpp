#include "console/view_query.h"

#include <algorithm>

namespace weir::console {
namespace {

void choose_granularity(Connection& connection, const ViewShape& shape, const Fields& fields,
                        ViewQuery& query) {
  if (shape.find(Part::kGranularity) == nullptr) return;
  const Rows rows = connection.run("SELECT DISTINCT granularity FROM " + shape.name +
                                   " WHERE granularity IS NOT NULL ORDER BY 1 LIMIT 32");
  for (int row = 0; row < rows.size(); ++row) query.granularities.emplace_back(rows.at(row, 0));
  query.granularity =
      fields.find("granularity").value_or(std::string(rows.size() == 0 ? "" : rows.at(0, 0)));
}

std::string where_clause(const ViewShape& shape, const Fields& fields, ViewQuery& query) {
  const auto parameter = [&](const std::string& value) {
    query.parameters.push_back(value);
    return '$' + std::to_string(query.parameters.size());
  };
  std::vector<std::string> conditions = {"true"};
  if (!query.granularity.empty())
    conditions.push_back("granularity = " + parameter(query.granularity));
  const Fields wanted = fields.under("is.");
  for (const auto& [name, value] : wanted.map()) {
    const std::string column = sql_name(shape.column(name).name);
    // Equal numbers have several spellings, such as 1.0 and 1.00.
    const std::string compared = shape.column(name).is_number ? column : shortened(column);
    conditions.push_back(compared + " = " + parameter(value));
  }
  for (const std::string& name : fields.all("null"))
    conditions.push_back("num_nulls(" + sql_name(shape.column(name).name) + ") = 1");
  return " WHERE " + joined(conditions, " AND ");
}

// With keys left out, the rows that differed only in those are combined.
std::string select_statement(const ViewShape& shape, const Fields& fields, ViewQuery& query) {
  const std::vector<std::string> without = fields.all("without");
  for (const std::string& name : without) {
    if (!shape.rolls_up || shape.column(name).part != Part::kKey)
      throw Problem(Status::kBadRequest, "these rows cannot be combined over " + sql_name(name));
  }
  std::vector<std::string> items;
  std::vector<std::string> groups;
  for (const Column& column : shape.columns) {
    const std::string name = sql_name(column.name);
    if (without.empty()) {
      items.push_back(name);
    } else if (column.combines) {
      items.push_back(std::string("weir.combine(").append(name).append(") AS ").append(name));
    } else if (column.part == Part::kMeasure ||
               (column.part == Part::kOther && column.name != "window_end") ||
               std::ranges::find(without, column.name) != without.end()) {
      continue;
    } else {
      items.push_back(groups.emplace_back(name));
    }
    query.result.columns.push_back(column);
  }
  return "SELECT " + joined(items) + " FROM " + shape.name + where_clause(shape, fields, query) +
         (groups.empty() ? "" : " GROUP BY " + joined(groups));
}

std::string sort_key(const Column& column, bool is_descending) {
  const std::string name = "v." + sql_name(column.name);
  return (column.has_order ? name : "concat(" + name + ')') +
         (is_descending ? " DESC NULLS LAST" : "");
}

// The latest window first, unless the browser says otherwise. A bar chart has its tallest first.
// Further columns break ties, so that no row is on two pages.
std::vector<std::string> sort_keys(const ViewShape& result, const Fields& fields) {
  std::vector<std::string> keys;
  const Column* time = result.find(Part::kTime);
  if (fields.find("chart") && result.has_chart()) {
    const auto named = fields.find("measure");
    const Column* measure = named ? &result.column(*named) : result.find(Part::kMeasure);
    if (time == nullptr) keys.push_back(sort_key(*measure, true));
  } else if (const auto sort = fields.find("sort")) {
    keys.push_back(sort_key(result.column(*sort), fields.find("descending").has_value()));
  }
  if (time != nullptr) keys.push_back(sort_key(*time, true));
  for (const bool wants_keys : {true, false}) {
    for (const Column& column : result.columns) {
      // The text of an aggregate can be large, and its row's keys tell it apart.
      if ((column.part == Part::kKey) == wants_keys && (column.has_order || !column.combines))
        keys.push_back(sort_key(column, false));
    }
  }
  return keys;
}

}  // namespace

std::string order_by(const std::vector<std::string>& keys) {
  return keys.empty() ? "" : " ORDER BY " + joined(keys);
}

std::string as_text(const std::string& name) {
  return "CASE WHEN num_nulls(" + name + ") = 0 THEN concat(" + name + ") END";
}

std::string shortened(const std::string& name) {
  return "CASE WHEN length(concat(" + name + ")) > 500 THEN left(concat(" + name +
         "), 500) || '...' ELSE " + as_text(name) + " END";
}

ViewQuery make_view_query(Connection& connection, const ViewShape& shape, const Fields& fields) {
  ViewQuery query;
  query.result.name = shape.name;
  choose_granularity(connection, shape, fields, query);
  query.select = select_statement(shape, fields, query);
  query.sort_keys = sort_keys(query.result, fields);
  return query;
}

}  // namespace weir::console
