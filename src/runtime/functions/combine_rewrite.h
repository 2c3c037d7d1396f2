// weir.combine() in a plain query. Its argument is a finished value, from which nothing can be
// computed, so before planning the call becomes
//
//   _combined(call, _gather(call, _parts(call, state)), NULL::type)
//
// where `state` is the state column of the result table that the argument comes from, brought up
// through the subqueries between. The functions are in runtime/functions/combine.cpp. The server
// has by then noted which columns of which views the query reads, and checks privileges as for any
// other.
#pragma once

#include "pg/server.h"

namespace weir::runtime {

// Changes a query whose views have been expanded. A level with a stream in its FROM is left alone,
// since in a continuous view the planning is ours. Raises.
void rewrite_combine_calls(Query* query);

}  // namespace weir::runtime
