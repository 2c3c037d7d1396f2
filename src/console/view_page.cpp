#include "console/view_page.h"

#include "console/view_guard.h"
#include "console/view_query.h"

namespace weir::console {
namespace {

constexpr int kTableRows = 50;
constexpr int kBars = 25;
constexpr int kPoints = 2000;  // of all the lines together

int most_rows(const ViewShape& result, const Fields& fields) {
  if (!fields.find("chart") || !result.has_chart()) return kTableRows;
  return result.find(Part::kTime) == nullptr ? kBars : kPoints;
}

template <typename Items, typename Write>
std::string json_array(const Items& items, Write write) {
  std::vector<std::string> elements;
  elements.reserve(items.size());
  for (const auto& item : items) elements.push_back(write(item));
  return '[' + joined(elements) + ']';
}

std::string column_json(const Column& column) {
  return R"({"name":)" + json_string(column.name) + R"(,"part":")" + part_name(column.part) +
         R"(","isNumber":)" + (column.is_number ? "true}" : "false}");
}

struct PageOfRows {
  std::string rows;  // arrays of JSON, with commas between
  int size = 0;

  void add(const Rows& row) {
    rows += size++ == 0 ? "[" : ",[";
    for (int column = 0; column < row.width(); ++column) {
      if (column > 0) rows += ',';
      rows += row.is_null(0, column) ? "null" : json_string(row.at(0, column));
    }
    rows += ']';
    if (rows.size() > kLargestSubject) {
      throw Problem(Status::kTooLarge, "these rows are too large to show",
                    "Download them as CSV instead.");
    }
  }
};

std::vector<std::string> removable_keys(const ViewShape& shape) {
  std::vector<std::string> names;
  for (const Column& column : shape.columns) {
    if (shape.rolls_up && column.part == Part::kKey) names.push_back(column.name);
  }
  return names;
}

}  // namespace

ViewPage::ViewPage(const Fields& fields) : fields_(fields), offset_(fields.count("offset")) {}

// The cost of weir.queries grows with the number of queries, so it is read less often than the
// rows.
void ViewPage::update_state(Connection& connection) {
  const Clock::time_point start = Clock::now();
  if (start < state_due_) return;
  const Rows rows = connection.run(
      "SELECT state, coalesce(floor(extract(epoch FROM lag)), 0) FROM weir.queries"
      " WHERE name = $1::regclass",
      {shape_.name});
  if (rows.size() == 0) throw no_such_view(shape_.name);
  state_ = rows.at(0, 0);
  lag_ = rows.at(0, 1);
  state_due_ = start + std::chrono::seconds(1) + 50 * (Clock::now() - start);
}

// As members of a JSON object.
std::string ViewPage::read_rows(Connection& connection, const std::string& view) {
  const Transaction transaction(connection, Transaction::Access::kReadOnly);
  hold_view(connection, view, shape_);
  const ViewQuery query = make_view_query(connection, shape_, fields_);
  const int limit = most_rows(query.result, fields_);

  std::vector<std::string> cells;
  for (const Column& column : query.result.columns)
    cells.push_back(shortened("v." + sql_name(column.name)));
  const std::string from = " FROM (" + query.select + ") v";
  const std::string order = order_by(query.sort_keys);
  PageOfRows page;
  connection.for_each_row("SELECT " + joined(cells) + " FROM (SELECT *" + from + order + " LIMIT " +
                              std::to_string(limit) + " OFFSET " + std::to_string(offset_) + ") v" +
                              order,
                          query.parameters, [&](const Rows& row) { page.add(row); });
  const std::string total = offset_ == 0 && page.size < limit
                                ? std::to_string(page.size)
                                : connection.value("SELECT count(*)" + from, query.parameters);

  return R"("columns":)" + json_array(query.result.columns, column_json) + R"(,"rows":[)" +
         page.rows + R"(],"offset":)" + std::to_string(offset_) + R"(,"limit":)" +
         std::to_string(limit) + R"(,"total":)" + total + R"(,"granularities":)" +
         json_array(query.granularities, json_string) + R"(,"granularity":)" +
         json_string(query.granularity) + R"(,"removable":)" +
         json_array(removable_keys(shape_), json_string);
}

std::string ViewPage::read(Reader& reader) {
  const std::string rows = read_rows(reader.connection(), reader.view_for(fields_));
  update_state(reader.connection());
  return R"({"view":)" + json_string(shape_.name) + R"(,"state":)" + json_string(state_) +
         R"(,"lag":)" + lag_ + ',' + rows + '}';
}

}  // namespace weir::console
