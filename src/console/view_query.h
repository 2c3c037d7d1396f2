// The SELECT for what a browser asks of a continuous view. Its names come from the catalog, and the
// browser's values are parameters. Values are read through their types' output functions, and never
// cast: a cast can be any user's function.
#pragma once

#include <string>
#include <vector>

#include "console/fields.h"
#include "console/view_shape.h"

namespace weir::console {

struct ViewQuery {
  ViewShape result;
  std::string select;                  // has no ORDER BY
  std::vector<std::string> sort_keys;  // for a SELECT from that one, called v
  Connection::Parameters parameters;

  // Of tilt(): those that have rows, finest first, and the one that is selected.
  std::vector<std::string> granularities;
  std::string granularity;
};

// Empty if there are no keys.
std::string order_by(const std::vector<std::string>& keys);

// SQL for a column's text, and for as much of it as a page shows.
std::string as_text(const std::string& name);
std::string shortened(const std::string& name);

// The fields are those of ViewChoice in web/src/api.ts.
ViewQuery make_view_query(Connection& connection, const ViewShape& shape, const Fields& fields);

}  // namespace weir::console
