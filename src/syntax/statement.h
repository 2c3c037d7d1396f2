// What a statement, as the user typed it, says that it acts on. Rewriting turns STREAM into FOREIGN
// TABLE and CONTINUOUS VIEW into VIEW, so the parse tree no longer tells.
#pragma once

#include <string_view>

namespace weir::syntax {

enum class Subject { kStock, kStream, kContinuousView, kTransform };

// Looks only at the first words of one CREATE, ALTER, DROP or COMMENT ON statement, which white
// space and comments may precede. Any other text is kStock.
Subject subject_of(std::string_view statement) noexcept;

}  // namespace weir::syntax
