// What a continuous view's columns are for, as far as the catalog tells.
#pragma once

#include <string>
#include <vector>

#include "console/database.h"
#include "console/problem.h"

namespace weir::console {

enum class Part {
  kGranularity,  // of tilt()
  kTime,         // the axis of a line chart
  kKey,
  kMeasure,
  kOther,
};

const char* part_name(Part part);

struct Column {
  std::string name;
  Part part = Part::kOther;
  bool is_number = false;
  bool has_order = false;
  bool combines = false;  // weir.combine() takes it
  bool is_key = false;    // of the outermost GROUP BY
};

struct ViewShape {
  std::string name;             // with its schema, and quoted
  std::vector<Column> columns;  // those that the role may read
  bool rolls_up = false;        // its rows can be combined over a key
  std::string signature;        // of the view that it was made from

  [[nodiscard]] const Column* find(Part part) const;                    // or null
  [[nodiscard]] const Column& column(const std::string& wanted) const;  // or throws
  [[nodiscard]] bool has_chart() const;                                 // of lines or of bars
};

Problem no_such_view(const std::string& view);

// Changes with the view's definition and with the role's rights on it. Throws if it has none.
std::string signature_of(Connection& connection, const std::string& name);

// In a transaction. The name is as a regclass is written. Refuses anything but a continuous view or
// an opened frame before it plans a query on it.
ViewShape shape_of(Connection& connection, const std::string& name);

}  // namespace weir::console
