// Cuts SQL text into tokens at the same places as the server's scanner. It decodes nothing and
// refuses nothing: a token is a kind and a piece of the text.
//
// The text is in a server encoding, so every byte of a multibyte character is above 127.
#pragma once

#include <cstddef>
#include <string_view>

namespace weir::syntax {

// The settings that move the boundaries of tokens.
struct Dialect {
  bool standard_conforming_strings = true;
};

enum class TokenKind {
  kEnd,
  kWord,          // a key word or a name without quotes
  kQuotedName,    // "a", U&"a"
  kString,        // 'a', E'a', U&'a', B'1', X'f', $$a$$, with any continuation on later lines
  kNumber,        // with any letters that follow it directly
  kParameter,     // $1
  kSymbol,        // an operator, punctuation, or a byte that means nothing
  kUnterminated,  // an open quote or comment, and the rest of the text
};

struct Token {
  TokenKind kind = TokenKind::kEnd;
  std::size_t offset = 0;
  std::string_view text;

  [[nodiscard]] std::size_t end() const { return offset + text.size(); }
  [[nodiscard]] bool is_name() const {
    return kind == TokenKind::kWord || kind == TokenKind::kQuotedName;
  }
  [[nodiscard]] bool opens_group() const { return is("(") || is("["); }
  [[nodiscard]] bool closes_group() const { return is(")") || is("]"); }
  [[nodiscard]] bool ends_statement() const { return kind == TokenKind::kEnd || is(";"); }

  // Whether this is the given symbol, or the given lower-case word in any case.
  [[nodiscard]] bool is(std::string_view spelling) const;
};

constexpr char to_lower(char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c + 32) : c; }

inline bool Token::is(std::string_view spelling) const {
  if (text.size() != spelling.size()) return false;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (to_lower(text[i]) != spelling[i]) return false;
  }
  return true;
}

// Whether a text has this lower-case word in any case, even inside a longer one or a string. It
// searches for `rare`, one of the word's letters, and is much faster than lexing.
bool has_word(std::string_view text, std::string_view word, char rare) noexcept;

// A small value: copy it to look ahead. It allocates nothing, and its time is linear in the text.
class Lexer {
 public:
  Lexer(std::string_view text, Dialect dialect, std::size_t offset = 0)
      : text_(text), dialect_(dialect), offset_(offset) {}

  // Passes over white space and comments. At the end of the text it gives kEnd, again and again.
  Token next() noexcept;

  [[nodiscard]] Token peek() const noexcept { return Lexer(*this).next(); }

  // Consumes a phrase such as "if not exists" or "with (", if all of it comes next.
  bool accept(std::string_view phrase) noexcept;

 private:
  enum class Quoting { kPlain, kBackslash, kBits };

  [[nodiscard]] char at(std::size_t offset) const {
    return offset < text_.size() ? text_[offset] : '\0';
  }
  [[nodiscard]] bool at(std::size_t offset, std::string_view what) const {
    return offset <= text_.size() && text_.substr(offset).starts_with(what);
  }
  [[nodiscard]] std::size_t skip(std::size_t offset, bool (*belongs)(char)) const;
  [[nodiscard]] std::size_t comment_end(std::size_t offset) const;
  [[nodiscard]] std::size_t continuation(std::size_t offset) const;

  // Each of these makes the token that starts at offset_. `body` is just past its opening quote.
  Token take(TokenKind kind, std::size_t end);
  Token take_string(std::size_t body, Quoting quoting);
  Token take_quoted_name(std::size_t body);
  Token take_word_or_prefixed_quote();
  Token take_dollar();
  Token take_number();
  Token take_operator();

  std::string_view text_;
  Dialect dialect_;
  std::size_t offset_;
  std::size_t lone_signs_end_ = 0;  // up to here, each + and - is known to be a token by itself
};

}  // namespace weir::syntax
