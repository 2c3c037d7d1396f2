#include "syntax/lexer.h"

#include <algorithm>

namespace weir::syntax {
namespace {

constexpr std::size_t kNowhere = std::string_view::npos;

bool is_newline(char c) { return c == '\n' || c == '\r'; }
bool is_space(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }
bool is_within_line(char c) { return !is_newline(c); }
bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_sign(char c) { return c == '+' || c == '-'; }
bool is_letter(char c) {
  return (to_lower(c) >= 'a' && to_lower(c) <= 'z') || c == '_' ||
         static_cast<unsigned char>(c) > 127;
}
bool is_tag_part(char c) { return is_letter(c) || is_digit(c); }
bool is_word_part(char c) { return is_tag_part(c) || c == '$'; }

// The operator characters that standard SQL has no use for, and all of them.
bool is_exotic(char c) { return std::string_view("~!@#^&|`?%").find(c) != kNowhere; }
bool is_operator_part(char c) {
  return is_sign(c) || c == '*' || c == '/' || (c >= '<' && c <= '>') || is_exotic(c);
}

}  // namespace

bool has_word(std::string_view text, std::string_view word, char rare) noexcept {
  const std::size_t before = word.find(rare);
  for (const char letter : {rare, static_cast<char>(rare - 'a' + 'A')}) {
    // find() is memchr().
    for (auto at = text.find(letter, before); at != kNowhere; at = text.find(letter, at + 1)) {
      if (Token{TokenKind::kWord, 0, text.substr(at - before, word.size())}.is(word)) return true;
    }
  }
  return false;
}

Token Lexer::next() noexcept {
  for (;;) {
    offset_ = skip(offset_, is_space);
    if (at(offset_, "--")) {
      offset_ = skip(offset_, is_within_line);
    } else if (at(offset_, "/*")) {
      const std::size_t end = comment_end(offset_);
      if (end == kNowhere) return take(TokenKind::kUnterminated, text_.size());
      offset_ = end;
    } else {
      break;
    }
  }
  if (offset_ == text_.size()) return take(TokenKind::kEnd, offset_);

  const char c = text_[offset_];
  if (is_letter(c)) return take_word_or_prefixed_quote();
  if (is_digit(c) || (c == '.' && is_digit(at(offset_ + 1)))) return take_number();
  if (c == '\'') {
    return take_string(
        offset_ + 1, dialect_.standard_conforming_strings ? Quoting::kPlain : Quoting::kBackslash);
  }
  if (c == '"') return take_quoted_name(offset_ + 1);
  if (c == '$') return take_dollar();
  if (is_operator_part(c)) return take_operator();
  const bool is_pair = at(offset_, "::") || at(offset_, ":=") || at(offset_, "..");
  return take(TokenKind::kSymbol, offset_ + (is_pair ? 2 : 1));
}

bool Lexer::accept(std::string_view phrase) noexcept {
  Lexer ahead = *this;
  while (!phrase.empty()) {
    const std::string_view spelling = phrase.substr(0, phrase.find(' '));
    if (!ahead.next().is(spelling)) return false;
    phrase.remove_prefix(std::min(phrase.size(), spelling.size() + 1));
  }
  *this = ahead;
  return true;
}

std::size_t Lexer::skip(std::size_t offset, bool (*belongs)(char)) const {
  while (offset < text_.size() && belongs(text_[offset])) ++offset;
  return offset;
}

// Block comments nest.
std::size_t Lexer::comment_end(std::size_t offset) const {
  std::size_t depth = 0;
  while (offset < text_.size()) {
    if (at(offset, "/*")) {
      ++depth;
      offset += 2;
    } else if (at(offset, "*/")) {
      offset += 2;
      if (--depth == 0) return offset;
    } else {
      ++offset;
    }
  }
  return kNowhere;
}

// A string goes on, under the same quoting, at a quote on a later line, if there is only white
// space and line comments in between. Returns the offset of that quote.
std::size_t Lexer::continuation(std::size_t offset) const {
  bool on_later_line = false;
  for (;;) {
    if (is_space(at(offset))) {
      on_later_line = on_later_line || is_newline(at(offset));
      ++offset;
    } else if (at(offset, "--")) {
      offset = skip(offset, is_within_line);
    } else {
      return on_later_line && at(offset) == '\'' ? offset : kNowhere;
    }
  }
}

Token Lexer::take(TokenKind kind, std::size_t end) {
  const Token token{kind, offset_, text_.substr(offset_, end - offset_)};
  offset_ = end;
  return token;
}

Token Lexer::take_string(std::size_t body, Quoting quoting) {
  for (std::size_t i = body; i < text_.size(); ++i) {
    if ((text_[i] == '\\' && quoting == Quoting::kBackslash) ||
        (text_[i] == '\'' && at(i + 1) == '\'' && quoting != Quoting::kBits)) {
      ++i;
    } else if (text_[i] == '\'') {
      const std::size_t quote = continuation(i + 1);
      if (quote == kNowhere) return take(TokenKind::kString, i + 1);
      i = quote;
    }
  }
  return take(TokenKind::kUnterminated, text_.size());
}

Token Lexer::take_quoted_name(std::size_t body) {
  for (std::size_t i = text_.find('"', body); i != kNowhere; i = text_.find('"', i + 2)) {
    if (at(i + 1) != '"') return take(TokenKind::kQuotedName, i + 1);
  }
  return take(TokenKind::kUnterminated, text_.size());
}

// N'a' needs no case: for the server too it is a word and then a string.
Token Lexer::take_word_or_prefixed_quote() {
  const char prefix = to_lower(text_[offset_]);
  if (at(offset_ + 1) == '\'') {
    if (prefix == 'e') return take_string(offset_ + 2, Quoting::kBackslash);
    if (prefix == 'b' || prefix == 'x') return take_string(offset_ + 2, Quoting::kBits);
  } else if (prefix == 'u') {
    if (at(offset_ + 1, "&'")) return take_string(offset_ + 3, Quoting::kPlain);
    if (at(offset_ + 1, "&\"")) return take_quoted_name(offset_ + 3);
  }
  return take(TokenKind::kWord, skip(offset_, is_word_part));
}

Token Lexer::take_dollar() {
  if (is_digit(at(offset_ + 1))) return take(TokenKind::kParameter, skip(offset_ + 1, is_digit));
  const std::size_t tag_end = skip(offset_ + 1, is_tag_part);
  if (at(tag_end) != '$') return take(TokenKind::kSymbol, offset_ + 1);

  const std::string_view delimiter = text_.substr(offset_, tag_end + 1 - offset_);
  const std::size_t closing = text_.find(delimiter, tag_end + 1);
  if (closing == kNowhere) return take(TokenKind::kUnterminated, text_.size());
  return take(TokenKind::kString, closing + delimiter.size());
}

// Letters directly after a number never start a new token. Depending on its version, the server
// reads them as part of the number (0x1f, 1_000.5) or refuses them.
Token Lexer::take_number() {
  const auto is_digit_part = [](char c) { return is_digit(c) || c == '_'; };
  std::size_t end = skip(offset_, is_digit_part);
  if (at(end) == '.' && at(end + 1) != '.') end = skip(end + 1, is_digit_part);
  if (to_lower(at(end)) == 'e') {
    const std::size_t exponent = end + (is_sign(at(end + 1)) ? 2 : 1);
    if (is_digit(at(exponent))) end = skip(exponent, is_digit_part);
  }
  if (is_letter(at(end))) end = skip(end, is_word_part);
  return take(TokenKind::kNumber, end);
}

// An operator stops short of a comment. Unless it has an exotic character it also gives up the
// signs at its end, so that a=-1 is a comparison.
Token Lexer::take_operator() {
  if (offset_ < lone_signs_end_) return take(TokenKind::kSymbol, offset_ + 1);
  std::size_t end = offset_;
  bool exotic = false;
  while (is_operator_part(at(end)) && !at(end, "--") && !at(end, "/*")) {
    exotic = exotic || is_exotic(at(end));
    ++end;
  }
  if (!exotic) {
    lone_signs_end_ = end;
    while (end > offset_ + 1 && is_sign(text_[end - 1])) --end;
  }
  return take(TokenKind::kSymbol, end);
}

}  // namespace weir::syntax
