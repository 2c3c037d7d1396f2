// The rule for each noun. It starts at the noun, the verb having been kept, and may stop as soon as
// the rest of the statement is stock SQL. Rules throw Error.
#pragma once

#include "syntax/editor.h"
#include "syntax/head.h"

namespace weir::syntax {

void rewrite_stream(Verb verb, Editor& editor);
void rewrite_continuous_view(Verb verb, Editor& editor);
void rewrite_continuous_transform(Verb verb, Editor& editor);

// ALTER of either of those, after its noun.
void rewrite_alter_query(Editor& editor);

}  // namespace weir::syntax
