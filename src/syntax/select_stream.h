// SELECT STREAM ... CHUNK, which may stand wherever a SELECT does in a query, COPY, DECLARE and the
// like. "SELECT stream" alone is stock SQL, so only the CHUNK clause marks it as ours.
#pragma once

#include <string_view>

#include "syntax/editor.h"

namespace weir::syntax {

// False for nearly every text that has none, and much faster than lexing it.
bool may_have_select_stream(std::string_view text) noexcept;

// In these, the lexer and the editor stand at the start of a statement.
bool has_select_stream(Lexer lexer) noexcept;

// For a text that the server's grammar has refused at that offset: how SELECT STREAM is written, if
// that statement seems meant as one; or null.
const char* select_stream_hint(Lexer text, std::size_t error_offset) noexcept;

// Throws Error.
StockSql rewrite_select_streams(Lexer lexer, Editor editor);

}  // namespace weir::syntax
