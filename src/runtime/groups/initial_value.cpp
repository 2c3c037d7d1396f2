#include "runtime/groups/initial_value.h"

#include "pg/aggregate_call.h"
#include "pg/synopsis/synopsis.h"
#include "runtime/faults.h"

extern "C" {
#include "access/xact.h"
#include "utils/lsyscache.h"
}

namespace weir::runtime {

bool counts_initial_value(const Aggref* aggref) {
  if (pg::is_built_in(aggref) || pg::call([&] { return pg::find_synopsis(aggref); }) != nullptr)
    return false;
  bool counts = false;
  const auto probe = [&] {
    const pg::OwnedContext memory("pg_weir initial value");
    counts = pg::call_in(memory.get(),
                         [&] { return !pg::AggregateCall(aggref, memory.get()).starts_neutral(); });
  };
  // A parallel query can have no subtransaction. A function that fails on empty states proves
  // nothing, and is otherwise never given one.
  if (IsInParallelMode()) {
    probe();
  } else if (const auto error = pg::try_subtransaction(probe); error && !is_fault_of_data(*error)) {
    throw pg::Error(*error);
  }
  return counts;
}

void check_initial_value(const Aggref* aggref) {
  if (!counts_initial_value(aggref)) return;
  pg::call([&] {
    ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
            errmsg("weir.combine() cannot take %s(), whose initial value would count for each row",
                   get_func_name(aggref->aggfnoid)),
            errhint("Start from a value that changes nothing, and add the rest in a final "
                    "function."));
  });
}

}  // namespace weir::runtime
