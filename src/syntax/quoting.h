// Names and strings, between their spelling and their value.
#pragma once

#include <string>
#include <string_view>

#include "syntax/lexer.h"

namespace weir::syntax {

// Whether the token is a name that the functions below can read: any but U&"a".
inline bool is_plain_name(const Token& token) {
  return token.kind == TokenKind::kWord ||
         (token.kind == TokenKind::kQuotedName && token.text.starts_with('"'));
}

// Folded to lower case, or without its quotes.
inline std::string name_of(const Token& token) {
  std::string name;
  if (token.kind == TokenKind::kWord) {
    for (const char c : token.text) name += to_lower(c);
    return name;
  }
  for (std::size_t i = 1; i + 1 < token.text.size(); i += token.text[i] == '"' ? 2 : 1)
    name += token.text[i];
  return name;
}

// Of a name that has no quote in it.
inline std::string quoted_name(std::string_view name) { return '"' + std::string(name) + '"'; }

inline std::string quoted_name(const Token& token) {
  return token.kind == TokenKind::kWord ? quoted_name(name_of(token)) : std::string(token.text);
}

inline std::string string_literal(std::string_view text) {
  std::string literal = "E'";
  for (const char c : text) literal.append(c == '\'' || c == '\\' ? 2 : 1, c);
  return literal + '\'';
}

}  // namespace weir::syntax
