// Changes that the server allows to an object in use, but that would make stored events or states
// unreadable, or give them another meaning.
#pragma once

#include "pg/server.h"

namespace weir::ddl {

// Refuses to replace an object that a continuous view is defined with, even through plain views.
void check_may_replace(Oid catalog, Oid object);

// Whether there is such a view.
bool has_continuous_dependant(Oid catalog, Oid object);

// Refuses to change the labels or the fields of a type whose values a stream or a view may have
// stored as text, even inside other types.
void check_may_respell(Oid type);

// Refuses to add or drop a column of a stream whose whole rows a window keeps.
void check_column_is_not_kept(Oid stream, AttrNumber number);

}  // namespace weir::ddl
