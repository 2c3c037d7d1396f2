// Splits a text of any number of statements into what the server can parse as it stands, and our
// statements rewritten as stock SQL.
//
// The stock statements stay at their offsets, byte for byte, so their parse trees need no repair.
// Each of ours gives way to a placeholder of its own length. The server's grammar thus decides
// where statements begin and end, which tokens alone cannot tell: END closes a BEGIN ATOMIC body,
// but is also a good column label.
#pragma once

#include <functional>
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

// Whether a text has a statement that begins with words of ours, or a SELECT STREAM. Of a lone
// statement it lexes only the first words, unless the text has the word CHUNK.
bool needs_rewriting(std::string_view typed, Dialect dialect) noexcept;

// Whether the server's grammar accepts a text. One that it accepts has none of our clauses,
// whatever it may look like; see clauses.h.
using IsStock = std::function<bool(const std::string&)>;

// Without `is_stock`, it goes by the tokens alone. Throws Error.
Rewriting rewrite(std::string_view typed, Dialect dialect, const IsStock& is_stock = nullptr);

}  // namespace weir::syntax
