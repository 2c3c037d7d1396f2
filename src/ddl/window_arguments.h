// The windows as a user writes them, and their arguments as the functions in schema weir take them.
// Mistakes are caught here, since the server would report them against a call that nobody typed.
#pragma once

#include <span>

#include "ddl/window_source.h"

namespace weir::ddl {

struct WindowParameter {
  const char* name;
  Oid type;  // TIMESTAMPTZOID stands for the time's type, and RECORDOID for one value or a list
  bool required;
  const char* example;
};

struct WindowForm {
  const char* name;
  bool has_time;
  std::span<const WindowParameter> parameters;  // after the source and the time; the required first
  std::span<const char* const> columns;         // that it adds
};

// Null if there is none.
const WindowForm* window_form_named(const char* name);

// Null unless the call has the name of a window, alone or after "weir.".
const WindowForm* window_form_of(const FuncCall* call);

// The argument that should name the source, or null.
Node* source_argument(const FuncCall* call);

// For a call whose source_argument() names nothing that has events.
[[noreturn]] void refuse_source(const WindowForm& form, const FuncCall* call, const Scope& scope);

// The call of weir.tumble() or its kin that goes beside the source.
FuncCall* stored_call(const WindowForm& form, const FuncCall* call, const WindowSource& source,
                      const Scope& scope);

}  // namespace weir::ddl
