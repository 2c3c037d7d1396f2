#include "syntax/rewriter.h"

#include <optional>
#include <utility>

#include "syntax/clauses.h"
#include "syntax/error.h"
#include "syntax/head.h"
#include "syntax/rules.h"
#include "syntax/select_stream.h"

namespace weir::syntax {
namespace {

constexpr const char* kLimitHint =
    "Move part of the statement into a view or a function, or write it in stock syntax.";

// Visits the start of the text and the place after each semicolon outside parentheses. (Those
// inside separate the actions of a rule.)
class StatementStarts {
 public:
  StatementStarts(std::string_view text, Dialect dialect) : lexer_(text, dialect) {
    const std::string_view trimmed = text.substr(0, text.find_last_not_of("; \t\r\n") + 1);
    // find() is memchr(), and much faster than rfind() on the long texts that have no semicolon.
    if (trimmed.find(';') != std::string_view::npos) search_end_ = trimmed.rfind(';') + 1;
  }

  [[nodiscard]] const Lexer& lexer() const { return lexer_; }

  // Forgets any parentheses that the text before `lexer` left open.
  void resume_at(const Lexer& lexer) { lexer_ = lexer; }

  bool advance() {
    if (search_end_ == 0) return false;
    std::ptrdiff_t depth = 0;
    for (Token token = lexer_.next(); token.offset < search_end_; token = lexer_.next()) {
      if (token.opens_group()) ++depth;
      if (token.closes_group()) --depth;
      if (token.is(";") && depth == 0) return true;
    }
    return false;
  }

 private:
  Lexer lexer_;
  std::size_t search_end_ = 0;  // no semicolon from here on has a statement after it
};

const char* describe_unterminated(std::string_view token) {
  if (token.starts_with("/*")) return "unterminated /* comment";
  if (token.starts_with('$')) return "unterminated dollar-quoted string";
  return token[token.find_first_of("'\"")] == '"' ? "unterminated quoted identifier"
                                                  : "unterminated quoted string";
}

// Checks what rules take for granted, and returns the end of the statement's last token.
std::size_t check_statement(Lexer lexer) {
  const std::size_t begin = lexer.peek().offset;
  std::size_t end = begin;
  int depth = 0;
  for (Token token = lexer.next(); !token.ends_statement(); token = lexer.next()) {
    end = token.end();
    if (token.kind == TokenKind::kUnterminated) {
      throw Error(Fault::kSyntax, token.offset, describe_unterminated(token.text));
    }
    if (end - begin > kMaxStatementBytes) {
      throw Error(Fault::kTooLong, begin,
                  "statement is longer than " + std::to_string(kMaxStatementBytes) + " bytes",
                  kLimitHint);
    }
    if (token.closes_group() && depth > 0) --depth;
    if (token.opens_group() && ++depth > kMaxNesting) {
      throw Error(Fault::kTooDeep, token.offset,
                  "statement is nested more than " + std::to_string(kMaxNesting) + " levels deep",
                  kLimitHint);
    }
  }
  return end;
}

StockSql apply_rule(const Head& head, Editor editor) {
  while (editor.token().offset < head.noun_offset) editor.keep();
  switch (head.noun) {
    case Noun::kStream:
      rewrite_stream(head.verb, editor);
      break;
    case Noun::kContinuousView:
      rewrite_continuous_view(head.verb, editor);
      break;
    case Noun::kContinuousTransform:
      rewrite_continuous_transform(head.verb, editor);
      break;
  }
  return std::move(editor).finish();
}

StockSql with_clauses_rewritten(const StockSql& sql, Dialect dialect) {
  try {
    StockSql result = rewrite_clauses(sql.text, dialect);
    result.positions = result.positions.after(sql.positions);
    return result;
  } catch (const Error& error) {
    throw Error(error.fault(), sql.positions.origin_of(error.offset()).offset, error.what(),
                error.hint());
  }
}

}  // namespace

bool needs_rewriting(std::string_view typed, Dialect dialect) noexcept {
  const bool has_chunk = may_have_select_stream(typed);
  StatementStarts starts(typed, dialect);
  do {
    if (read_head(starts.lexer()) || (has_chunk && has_select_stream(starts.lexer()))) return true;
  } while (starts.advance());
  return false;
}

Rewriting rewrite(std::string_view typed, Dialect dialect, const IsStock& is_stock) {
  static_assert(kPlaceholder.size() <= std::string_view("DROP STREAM").size());
  Rewriting result{std::string(typed), {}};
  StatementStarts starts(typed, dialect);
  const bool has_chunk = may_have_select_stream(typed);
  const bool has_clause_word = may_have_clause(typed);
  do {
    const std::optional<Head> head = read_head(starts.lexer());
    const bool selects_stream = has_chunk && has_select_stream(starts.lexer());
    const bool has_clause = has_clause_word && seems_to_have_clause(starts.lexer());
    if (!head && !selects_stream && !has_clause) continue;
    const std::size_t begin = starts.lexer().peek().offset;
    const std::size_t length = check_statement(starts.lexer()) - begin;
    Editor editor(typed, dialect, begin);
    StockSql sql = selects_stream ? rewrite_select_streams(starts.lexer(), editor)
                   : head         ? apply_rule(*head, editor)
                                  : std::move(editor).finish();
    if (has_clause && !(is_stock && is_stock(sql.text))) {
      sql = with_clauses_rewritten(sql, dialect);
    } else if (!head && !selects_stream) {
      continue;
    }
    result.statements.push_back({begin, std::move(sql)});
    result.outline.replace(begin, length, length, ' ');
    result.outline.replace(begin, kPlaceholder.size(), kPlaceholder);
    starts.resume_at(Lexer(typed, dialect, begin + length));
  } while (starts.advance());
  return result;
}

}  // namespace weir::syntax
