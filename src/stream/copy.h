// Takes a COPY FROM into a stream over from the server, after its first row.
//
// The server has by then checked the privileges and options, opened the source, read the header and
// seen how lines end; and it goes on fetching, converting and verifying the bytes. A CopyReader
// takes whole rows out of its buffer. A row that the reader does not take, such as the one that the
// buffer's end cuts in two, is read by the server. Both functions raise.
#pragma once

#include "stream/insertion.h"

extern "C" {
#include "tcop/cmdtag.h"
}

namespace weir::stream {

// Calls `run`, which has the server do a COPY, and adds the rows that the server has not counted.
void run_copy(void (*run)(const void*), const void* argument, QueryCompletion* completion);

// Called after a row has been inserted. If that was the first of such a COPY, and all that it asks
// for can be done here, this inserts the others. The slot is then overwritten.
void take_over_copy(Insertion& insertion, TupleTableSlot* slot, EState* executor);

}  // namespace weir::stream
