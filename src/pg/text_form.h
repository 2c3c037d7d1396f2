// Values as text that means the same in every session and after a dump and restore: what the type's
// output and input functions give under fixed settings. All of it raises, and allocates in the
// current memory context.
#pragma once

#include "pg/value_type.h"

namespace weir::pg {

// Both refuse a type that is not storable. Neither runs a domain's constraints.
char* to_text_form(const ValueType& type, Datum value);
Datum from_text_form(const ValueType& type, char* text);

}  // namespace weir::pg
