// Lists of options, (key = value, key, ...), in the two forms that stock SQL has for them.
#pragma once

#include "syntax/editor.h"

namespace weir::syntax {

// Both start just inside the opening parenthesis and stop at the closing one.

// As storage parameters in our namespace: weir.key = value, weir.key, ...
void rewrite_as_parameters(Editor& editor);

// As a foreign table's options: key 'value', key 'true', ...
void rewrite_as_foreign_options(Editor& editor);

// The whole of a WITH clause, which need not be there, as that of a view with `marks` as well.
void rewrite_view_options(Editor& editor, std::string_view marks, bool if_not_exists);

// Keeps one action of an ALTER statement, up to the next comma. The keys of SET (...) and
// RESET (...) are put in our namespace.
void rewrite_alter_action(Editor& editor);

}  // namespace weir::syntax
