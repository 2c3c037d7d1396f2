// The first words that mark a statement as one of ours. No stock statement starts with any of them,
// which is why none of the words has to be reserved.
#pragma once

#include <optional>

#include "syntax/lexer.h"

namespace weir::syntax {

enum class Verb { kCreate, kReplace, kAlter, kDrop, kComment };
enum class Noun { kStream, kContinuousView, kContinuousTransform };

struct Head {
  Verb verb;
  Noun noun;
  std::size_t noun_offset;
};

// `lexer` stands at the start of a statement.
std::optional<Head> read_head(Lexer lexer) noexcept;

}  // namespace weir::syntax
