// The definition of a continuous view. The view that users see reads the result table and carries
// the options; their SELECT is kept as a second, internal view, the definition.
//
// Locks. Whoever changes a query's state or position holds a lock on its definition: a step takes
// kStepLock, and a command kCommandLock. Commands lock the user's view first, then the definition,
// then the tables. A step takes the locks that it can foresee without waiting, and so is in no
// cycle.
#pragma once

#include <optional>

#include "pg/server.h"

extern "C" {
#include "storage/lockdefs.h"
}

namespace weir::catalog {

inline constexpr LOCKMODE kStepLock = RowExclusiveLock;
inline constexpr LOCKMODE kCommandLock = ExclusiveLock;

struct ViewOptions {
  bool start_at_latest = false;
  std::optional<int64> every;  // microseconds
  bool pause_on_error = false;
  const char* notify = nullptr;
  bool emit_final = false;
  std::optional<int64> ttl;  // microseconds; set if the column is
  const char* ttl_column = nullptr;

  bool is_transform = false;
  const char* storage = nullptr;
  const char* settings = nullptr;  // see settings.h
};

// The options are named without their "weir." prefix.
ViewOptions read_view_options(const List* options);

// Sorts options as they were typed or stored: ours, without their prefix, and the server's.
struct SortedOptions {
  List* ours = NIL;
  List* stock = NIL;
};
SortedOptions sort_options(const List* options);

bool is_continuous_view(Oid relation);
List* all_continuous_views();

SortedOptions stored_view_options(Oid view);
ViewOptions view_options(Oid view);
Oid definition_of(Oid view);

// Writes to the system catalog directly, since the server refuses options that it doesn't know.
void store_view_options(Oid view, SortedOptions options);

// A copy of the SELECT of any view.
Query* query_of_view(Oid view);

}  // namespace weir::catalog
