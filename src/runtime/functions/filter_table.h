// The automaton for a table of XPath filters, as the current role sees that table.
//
// A process keeps its recent automata. It reads the table again for each use, and compiles only if
// the rows differ. A worker skips the reading too, until the table is written.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "engine/xml/xml_filters.h"
#include "pg/error.h"

namespace weir::runtime {

struct CompiledFilters {
  engine::XmlFilters automaton;
  std::vector<std::optional<int64>> ids;  // by the automaton's numbers: ascending, then the nulls
};

// Reads under the active snapshot, or in a worker a later one. Throws.
std::shared_ptr<const CompiledFilters> filters_of(Oid table, const engine::XmlPrefixes& prefixes);

// Raises unless the relation has the columns, and the current role may read them.
void check_filter_table(Oid table);

// Parses a path in the server's encoding. `subject` names it in an error. Throws pg::Error.
engine::XmlCondition parse_filter(std::string_view path, const engine::XmlPrefixes& prefixes,
                                  const std::function<std::string()>& subject);

}  // namespace weir::runtime
