// Included by every header of the engine. The build defines WEIR_NO_POSTGRES for the engine's own
// source files, so one of them that reaches a PostgreSQL header does not compile.
#pragma once

#if defined(WEIR_NO_POSTGRES) && (defined(POSTGRES_H) || __has_include(<postgres.h>))
#error "the engine must be compiled without PostgreSQL's headers"
#endif
