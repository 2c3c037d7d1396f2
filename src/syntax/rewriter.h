// Splits a text of any number of statements into what the server can parse as it stands, and our
// statements rewritten as stock SQL.
//
// The stock statements stay at their offsets, byte for byte, so their parse trees need no repair.
// Each of ours gives way to a placeholder of its own length. The server's grammar thus decides
// where statements begin and end, which tokens alone cannot tell: END closes a BEGIN ATOMIC body,
// but is also a good column label.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "syntax/editor.h"

namespace weir::syntax {

// Limits on each statement of ours. Stock statements, in the same text or not, are not held to
// them.
constexpr std::size_t kMaxStatementBytes = std::size_t{4} << 20U;
constexpr int kMaxNesting = 1000;  // of parentheses and brackets

constexpr std::string_view kPlaceholder = "CHECKPOINT";

struct RewrittenStatement {
  std::size_t offset;  // of its first word in the typed text, and of its placeholder
  StockSql sql;
};

struct Rewriting {
  std::string outline;  // the typed text, with placeholders
  std::vector<RewrittenStatement> statements;
};

// Whether rewrite() has anything to do. Of a lone statement it lexes only the first words, unless
// the text has the word CHUNK.
bool needs_rewriting(std::string_view typed, Dialect dialect) noexcept;

// Throws Error.
Rewriting rewrite(std::string_view typed, Dialect dialect);

}  // namespace weir::syntax
