#include "console/metrics.h"

#include <utility>
#include <vector>

#include "console/queries.h"
#include "console/text.h"

namespace weir::console {
namespace {

struct Metric {
  std::string_view name;  // ends in _total if it is a counter
  std::string_view help;
  const char* value;            // in SQL; NULL leaves the sample out
  const char* state = nullptr;  // a further label
};

// Metrics that one reading of a view gives.
struct Group {
  const char* labels;
  std::string from;
  std::vector<Metric> metrics;
};

std::vector<Group> groups() {
  constexpr std::string_view kState = "1 for the state that the query is in, and 0 for the others.";
  return {
      {"runs AS query, runs_as AS kind",
       std::string("(SELECT DISTINCT ON (runs) * FROM (") + kNamedQueries + ") named) once",
       {{"weir_query_state", kState, "(state = 'running')::int", "running"},
        {"weir_query_state", kState, "(state = 'paused')::int", "paused"},
        {"weir_query_state", kState, "(state = 'failed')::int", "failed"},
        {"weir_query_events_total", "Events read.", "events_in"},
        {"weir_query_shed_events_total", "Events dropped under load.", "shed_events"},
        {"weir_query_lag_events", "Committed events not yet read.", "lag_events"},
        {"weir_query_lag_seconds", "How long the oldest unread event has waited.",
         "extract(epoch FROM lag)"},
        {"weir_query_state_bytes", "Disk space of result, state and indexes.", "state_bytes"}}},
      {"name AS stream",
       "weir.streams",
       {{"weir_stream_events_total", "Events written.", "events_in"},
        {"weir_stream_retained_events", "Events retained.", "events"},
        {"weir_stream_retained_bytes", "Size of the events retained.", "bytes"},
        {"weir_stream_watermark_timestamp_seconds", "The stream's watermark.",
         "extract(epoch FROM watermark)"}}},
      {"name AS stream, connector, direction",
       "weir.streams WHERE connector IS NOT NULL",
       {{"weir_connector_up", "1 if the connector is running.", "(state = 'running')::int"},
        {"weir_connector_lag_messages", "Messages that a broker has, and that are not yet read.",
         "CASE WHEN direction = 'in' AND connector <> 'file' THEN lag END"},
        {"weir_connector_lag_bytes", "Bytes of files not yet read.",
         "CASE WHEN direction = 'in' AND connector = 'file' THEN lag END"},
        {"weir_connector_lag_events", "Committed events not yet sent.",
         "CASE WHEN direction = 'out' THEN lag END"}}},
      {"name AS subscription",
       "weir.subscriptions",
       {{"weir_subscription_lag_events", "Committed rows not yet polled.", "lag_events"}}},
      {"query, stream, reason",
       "weir.dead_letters GROUP BY query, stream, reason",
       {{"weir_dead_letters", "Dead letters retained.", "count(*)"}}},
  };
}

void write_group(Connection& connection, const Group& group, std::string& text) {
  std::vector<std::string> items = {group.labels};
  for (const Metric& metric : group.metrics) items.emplace_back(metric.value);
  const Rows rows = connection.run("SELECT " + joined(items) + " FROM " + group.from);
  const int labels = rows.width() - static_cast<int>(group.metrics.size());

  int column = labels;
  std::string_view described;
  for (const Metric& metric : group.metrics) {
    if (std::exchange(described, metric.name) != metric.name) {
      text.append("# HELP ").append(metric.name).append(" ").append(metric.help);
      text.append("\n# TYPE ").append(metric.name);
      text.append(metric.name.ends_with("_total") ? " counter\n" : " gauge\n");
    }
    for (int row = 0; row < rows.size(); ++row) {
      if (rows.is_null(row, column)) continue;
      std::vector<std::string> pairs;
      pairs.reserve(labels + 1);
      for (int label = 0; label < labels; ++label)
        pairs.push_back(rows.name(label) + ('=' + label_value(rows.at(row, label))));
      if (metric.state != nullptr) pairs.push_back("state=" + label_value(metric.state));
      text.append(metric.name).append("{").append(joined(pairs)).append("} ");
      text.append(rows.at(row, column)).append("\n");
    }
    ++column;
  }
}

}  // namespace

std::string metrics(Connection& connection) {
  std::string text;
  for (const Group& group : groups()) write_group(connection, group, text);
  return text;
}

}  // namespace weir::console
