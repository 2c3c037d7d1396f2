// Our clauses inside stock statements: MATCH_RECOGNIZE and PREFERRING.
//
// Their words are good names too: "FROM t preferring" gives t an alias, and keeps doing so. So they
// are looked for only once the server's grammar has refused a statement, and only where they
// explain the place at which it gave up.
#pragma once

#include <optional>
#include <string_view>

#include "syntax/lexer.h"

namespace weir::syntax {

struct Clause {
  const char* name;
  const char* alternative;  // what to write instead, as a hint
  std::size_t offset;
};

// `error_offset` is the token of `typed` at which the server found a syntax error.
std::optional<Clause> clause_behind_error(std::string_view typed, Dialect dialect,
                                          std::size_t error_offset) noexcept;

}  // namespace weir::syntax
