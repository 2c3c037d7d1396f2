// How far a stream has read a topic. The brokers are not told, so it needs no consumer group.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "connector/connector.h"
#include "connector/json_text.h"

namespace weir::connector::kafka {

inline constexpr std::int64_t kUnknown = -1;

// A place in a partition.
struct Mark {
  std::int64_t next = kUnknown;  // the offset to go on from
  std::int64_t last = kUnknown;  // that of the last message read

  // That message's, in milliseconds; before any, the time after which the stream starts. If the
  // offsets are unknown or prove wrong, reading goes on at the first message after this.
  std::int64_t timestamp = kUnknown;

  bool is_gone = false;  // the topic no longer has the partition, and that has been reported
};

struct Position {
  std::string topic;

  // As in Mark, for the partitions that the topic had when it was first seen, if it has been.
  // Those that it gains later are read from their start.
  std::int64_t start = kUnknown;
  std::int64_t first_count = kUnknown;

  std::map<std::int32_t, Mark> marks = {};

  static Position parse(const Settings& fields) {
    const auto number = [&](const std::string& name) {
      return fields.find(name) ? fields.number(name.c_str()) : kUnknown;
    };
    Position position{.topic = fields.text("topic"),
                      .start = number("start"),
                      .first_count = number("first_count")};
    constexpr std::string_view kPrefix = "partitions/";
    for (const auto& [path, value] : fields.values) {
      if (!path.starts_with(kPrefix) || !path.ends_with("/next")) continue;
      const std::string mark = path.substr(0, path.rfind('/') + 1);
      position.marks[std::stoi(mark.substr(kPrefix.size()))] = {
          .next = number(path),
          .last = number(mark + "last"),
          .timestamp = number(mark + "timestamp"),
          .is_gone = number(mark + "gone") == 1};
    }
    return position;
  }

  [[nodiscard]] std::string json() const {
    const auto field = [](const char* name, std::int64_t value) {
      return value == kUnknown ? "" : ", \"" + std::string(name) + "\": " + std::to_string(value);
    };
    std::string partitions;
    for (const auto& [id, mark] : marks) {
      partitions += (partitions.empty() ? "\"" : ", \"") + std::to_string(id) +
                    "\": {\"next\": " + std::to_string(mark.next) + field("last", mark.last) +
                    field("timestamp", mark.timestamp) +
                    field("gone", mark.is_gone ? 1 : kUnknown) + "}";
    }
    return position_head() + ", \"topic\": " + json_string(topic) + field("start", start) +
           field("first_count", first_count) + ", \"partitions\": {" + partitions + "}}";
  }
};

}  // namespace weir::connector::kafka
