// A change log: the hidden stream that holds the changes to a table or a continuous view, for as
// long as anybody follows them. It has the relation's columns, by name, after one for the sign.
//
// It names its relation in a CHECK constraint, as a regclass, which a rename and a dump both keep
// right. From that it is given an automatic dependency, by which either finds the other.
#pragma once

#include "pg/server.h"

namespace weir::catalog {

// An integer: +1 for a row that comes, and -1 for one that leaves.
inline constexpr AttrNumber kDiffColumn = 1;
inline constexpr const char* kDiffName = "weir_diff";

Oid change_log_of(Oid relation);  // or InvalidOid
Oid source_of_log(Oid stream);    // InvalidOid for a user's stream

// The logs that a table's rows go to: its own, and those of the tables that it is a partition of.
List* change_logs_over(Oid table);

// Of a stream that has just been created. Does nothing unless it is a log.
void attach_change_log(Oid stream);

// A log's name for a column of its relation.
const char* name_in_log(const char* name);

// InvalidAttrNumber if the column is dropped, or the log has none of its name and type.
AttrNumber column_in_log(Oid log, Oid relation, AttrNumber column);

}  // namespace weir::catalog
