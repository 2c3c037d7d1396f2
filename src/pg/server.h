// postgres.h, for C++. Every file that calls the server includes this before any other of its
// headers, and wraps those in extern "C".
#pragma once

// The server redefines snprintf and its kin as macros, which these headers must not see.
#include <cstdio>
#include <cstring>
#include <string>

extern "C" {
#include "postgres.h"

#include "fmgr.h"
#include "miscadmin.h"
#include "nodes/nodes.h"
#include "nodes/parsenodes.h"
#include "nodes/pg_list.h"
#include "utils/memutils.h"
#include "utils/relcache.h"
}

static_assert(PG_VERSION_NUM >= 150000, "pg_weir needs PostgreSQL 15 or later");
static_assert(FLOAT8PASSBYVAL, "pg_weir needs 64-bit Datums");
