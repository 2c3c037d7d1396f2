#include "console/download.h"

#include <thread>
#include <utility>

#include "console/view_guard.h"
#include "console/view_query.h"

namespace weir::console {
namespace {

using namespace std::chrono_literals;

constexpr int kLargestRowMegabytes = 16;
constexpr std::size_t kPiece = 64 << 10;

// A frame that nobody else has open starts empty. weir.sync() would wait for every other query too.
void wait_to_catch_up(Connection& connection, const std::string& view) {
  const std::string of_view = " FROM weir.queries WHERE name = $1::regclass";
  const std::string end = connection.value("SELECT events_in + lag_events" + of_view, {view});
  const Clock::time_point deadline = Clock::now() + 60s;
  while (
      connection.value("SELECT state = 'running' AND lag_events > 0 AND events_in < $2" + of_view,
                       {view, end}) == "t") {
    if (Clock::now() > deadline) {
      throw Problem(Status::kBusy, "this result is still catching up",
                    "Keep its page open, and try again later.");
    }
    std::this_thread::sleep_for(100ms);
  }
}

// Its first column says whether the row is within the limit. Those that are not come first, and
// without their values.
std::string cursor_for(const ViewQuery& query) {
  std::vector<std::string> cells = {"w.fits"};
  for (const Column& column : query.result.columns) {
    const std::string name = "v." + sql_name(column.name);
    cells.push_back("CASE WHEN w.fits THEN " + as_text(name) + " END");
  }
  std::vector<std::string> keys = query.sort_keys;
  keys.insert(keys.begin(), "w.fits");
  return "DECLARE download NO SCROLL CURSOR WITH HOLD FOR SELECT " + joined(cells) + " FROM (" +
         query.select + ") v, LATERAL (SELECT octet_length(concat(v.*)) <= " +
         std::to_string(kLargestRowMegabytes << 20) + " OFFSET 0) w (fits)" + order_by(keys);
}

}  // namespace

Download::Download(Account& account, const Fields& fields)
    : share_(account.downloads.take()), reader_(account.connect(Use::kRequest)) {
  Connection& connection = reader_.connection();
  const std::string view = reader_.view_for(fields);
  if (fields.find("frame")) wait_to_catch_up(connection, view);

  Transaction transaction(connection, Transaction::Access::kReadOnly);
  ViewShape shape;
  hold_view(connection, view, shape);
  const ViewQuery query = make_view_query(connection, shape, fields);
  connection.run(cursor_for(query), query.parameters);
  transaction.commit();

  name_ = file_name(fields.find("frame").value_or(shape.name.substr(shape.name.find('.') + 1))) +
          ".csv";
  std::vector<std::string> cells;
  for (const Column& column : query.result.columns) cells.push_back(csv_cell(column.name));
  // Spreadsheets need the byte order mark to take the file for UTF-8.
  unsent_ = "\xEF\xBB\xBF" + joined(cells) + "\r\n";
  // So a row that is too large is refused before the response begins.
  connection.for_each_row("FETCH 1 FROM download", {}, [&](const Rows& row) { add_line(row); });
  // From here on a statement lasts as long as the browser takes over its rows.
  connection.run("SET statement_timeout = 0");
}

void Download::add_line(const Rows& row) {
  if (row.at(0, 0) != "t") {
    throw Problem(Status::kTooLarge,
                  "a row has more than " + std::to_string(kLargestRowMegabytes) + " MB",
                  "Read the view in SQL.");
  }
  for (int column = 1; column < row.width(); ++column) {
    if (column > 1) unsent_ += ',';
    if (!row.is_null(0, column)) unsent_ += csv_cell(row.at(0, column));
  }
  unsent_ += "\r\n";
}

void Download::send(const std::function<void(std::string_view)>& write) {
  const auto flush = [&] {
    for (std::size_t at = 0; at < unsent_.size(); at += kPiece)
      write(std::string_view(unsent_).substr(at, kPiece));
    unsent_.clear();
  };
  for (bool has_more = true; std::exchange(has_more, false);) {
    reader_.connection().for_each_row("FETCH 1000 FROM download", {}, [&](const Rows& row) {
      has_more = true;
      add_line(row);
      if (unsent_.size() >= kPiece) flush();
    });
  }
  flush();
}

}  // namespace weir::console
