// Joins each event with the tables as they are when it is processed.
//
// There are two ways. Probing hands the batch to the server, which finds the matches as it would
// for any join, usually by index. A hash table of the whole item is far cheaper for each event, but
// must be loaded, and again after each change to its tables. The join probes until that has cost as
// much as loading would, and then loads; so it never spends more than twice what the better way
// would have.
//
// Either way the output keeps the order of the events, and comes a batch at a time however many
// matches an event has.
#pragma once

#include "runtime/operator.h"

namespace weir::runtime {

std::unique_ptr<Operator> make_table_join(const plan::Lookup& lookup, Operator& next,
                                          Context& context);

}  // namespace weir::runtime
