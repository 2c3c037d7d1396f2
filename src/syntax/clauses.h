// Our clauses inside stock statements: MATCH_RECOGNIZE and PREFERRING.
//
// Their words are good names too: "FROM t preferring" gives t an alias, and keeps doing so. Tokens
// tell nearly all such uses apart, and for the rest the caller first asks the server's grammar.
#pragma once

#include <string_view>

#include "syntax/editor.h"

namespace weir::syntax {

// False for nearly every text that has none, and much faster than lexing it.
bool may_have_clause(std::string_view text) noexcept;

// In the statement at whose start the lexer stands.
bool seems_to_have_clause(Lexer statement);

// Takes one statement within the limits of rewriter.h. Throws Error.
StockSql rewrite_clauses(std::string_view statement, Dialect dialect);

}  // namespace weir::syntax
