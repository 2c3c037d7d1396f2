// What differs between the supported major versions of PostgreSQL, as one interface. All raises.
#pragma once

#include "pg/server.h"
