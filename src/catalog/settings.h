// The settings that a query runs under: those that can change the value of an expression are fixed
// when it is created, and stored with it as the text of an array of "name=value".
#pragma once

#include "pg/server.h"

namespace weir::catalog {

// Beside the server's own, these are the settings of extensions that the session has changed, and
// the custom ones that the query reads by name with current_setting().
const char* capture_settings(const Query* query);

// A list of DefElem for pg::become(). The search path keeps only the schemas in which nobody can
// create objects who does not already have the rights of `owner`.
List* settings_for(const char* captured, Oid owner);

}  // namespace weir::catalog
