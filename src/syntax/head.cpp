#include "syntax/head.h"

#include <array>
#include <utility>

namespace weir::syntax {
namespace {

constexpr std::array<std::pair<std::string_view, Noun>, 3> kNouns{{
    {"stream", Noun::kStream},
    {"continuous view", Noun::kContinuousView},
    {"continuous transform", Noun::kContinuousTransform},
}};

// Every statement that the server parses comes through here, so most cost one token.
std::optional<Verb> read_verb(Lexer& lexer) {
  const Token first = lexer.next();
  if (first.is("create")) return lexer.accept("or replace") ? Verb::kReplace : Verb::kCreate;
  if (first.is("alter")) return Verb::kAlter;
  if (first.is("drop")) return Verb::kDrop;
  if (first.is("comment") && lexer.accept("on")) return Verb::kComment;
  return std::nullopt;
}

}  // namespace

std::optional<Head> read_head(Lexer lexer) noexcept {
  const std::optional<Verb> verb = read_verb(lexer);
  if (!verb) return std::nullopt;
  const std::size_t noun_offset = lexer.peek().offset;
  for (const auto& [phrase, noun] : kNouns) {
    if (lexer.accept(phrase)) return Head{*verb, noun, noun_offset};
  }
  return std::nullopt;
}

}  // namespace weir::syntax
