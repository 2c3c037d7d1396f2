#include "syntax/clauses.h"

#include <algorithm>
#include <array>
#include <initializer_list>

namespace weir::syntax {
namespace {

using Phrases = std::initializer_list<std::string_view>;

bool comes_next(Lexer lexer, Phrases phrases) {
  return std::any_of(phrases.begin(), phrases.end(),
                     [&](std::string_view phrase) { return lexer.accept(phrase); });
}

bool comes_later(Lexer lexer, Phrases phrases) {
  while (!lexer.next().ends_statement()) {
    if (comes_next(lexer, phrases)) return true;
  }
  return false;
}

// How far the grammar can get if it takes the word just read for an alias: to the token after it,
// or after the parentheses that it takes for a list of columns.
std::size_t reach_of_alias(Lexer lexer) {
  Token token = lexer.next();
  if (!token.is("(")) return token.offset;
  for (std::size_t depth = 1; depth > 0 && !token.ends_statement();) {
    token = lexer.next();
    if (token.is("(")) ++depth;
    if (token.is(")")) --depth;
  }
  return token.ends_statement() ? token.offset : lexer.next().offset;
}

// In these, `rest` stands after the clause's opening words.

bool is_match_recognize(Lexer rest, std::size_t error_offset) {
  return error_offset <= reach_of_alias(rest) && rest.accept("(") &&
         !comes_next(rest, {"measures ,", "measures )"}) &&
         comes_next(rest, {"partition by", "order by", "measures", "one row", "all rows",
                           "after match", "pattern ("});
}

bool is_preferring(Lexer rest, std::size_t error_offset) {
  return error_offset <= reach_of_alias(rest) &&
         comes_later(rest, {"lowest", "highest", "around", "between", "in (", "layered"});
}

struct Form {
  std::string_view opening;
  bool (*matches)(Lexer rest, std::size_t error_offset);
  const char* name;
  const char* alternative;
};

constexpr std::array<Form, 2> kForms{{
    {"match_recognize", is_match_recognize, "MATCH_RECOGNIZE",
     "In a plain SELECT, lag() and lead() compare a row with its neighbors."},
    {"preferring", is_preferring, "PREFERRING",
     "In a plain SELECT, NOT EXISTS can keep the rows that no other row beats."},
}};

// The last place, in the statement that has the error and not past it, where the phrase starts.
std::optional<Lexer> last_start(Lexer lexer, std::string_view phrase, std::size_t error_offset) {
  std::optional<Lexer> found;
  for (;;) {
    const Lexer before = lexer;
    const Token token = lexer.next();
    if (token.offset > error_offset || token.kind == TokenKind::kEnd) return found;
    if (token.is(";") && token.offset < error_offset) found.reset();
    if (token.is(".")) lexer.next();  // what follows a dot is a name
    if (token.kind == TokenKind::kWord && Lexer(before).accept(phrase)) found = before;
  }
}

}  // namespace

std::optional<Clause> clause_behind_error(std::string_view typed, Dialect dialect,
                                          std::size_t error_offset) noexcept {
  for (const Form& form : kForms) {
    std::optional<Lexer> lexer = last_start(Lexer(typed, dialect), form.opening, error_offset);
    if (!lexer) continue;
    const std::size_t offset = lexer->peek().offset;
    lexer->accept(form.opening);
    if (form.matches(*lexer, error_offset)) return Clause{form.name, form.alternative, offset};
  }
  return std::nullopt;
}

}  // namespace weir::syntax
