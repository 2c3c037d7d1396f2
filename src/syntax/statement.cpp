#include "syntax/statement.h"

#include "syntax/head.h"

namespace weir::syntax {

Subject subject_of(std::string_view statement) noexcept {
  // The dialect bears only on strings, and a head has none.
  const std::optional<Head> head = read_head(Lexer(statement, Dialect{}));
  if (head && head->noun == Noun::kStream) return Subject::kStream;
  if (head && head->noun == Noun::kContinuousView) return Subject::kContinuousView;
  if (head && head->noun == Noun::kContinuousTransform) return Subject::kTransform;
  return Subject::kStock;
}

}  // namespace weir::syntax
