// Any text is rewritten or refused with an Error, and the result accounts for itself: the outline
// differs only in our statements, and each copied token is the one typed at its mapped position.
#include <array>
#include <cstdint>
#include <cstdlib>
#include <string>

#include "syntax/clauses.h"
#include "syntax/error.h"
#include "syntax/rewriter.h"
#include "syntax/select_stream.h"
#include "syntax/statement.h"

namespace weir::syntax {
namespace {

// Bytes from 128 up stand for these, as mutation would be slow to spell them.
constexpr std::array kPhrases{"CREATE STREAM s ",
                              "CREATE CONTINUOUS VIEW ",
                              "CREATE OR REPLACE CONTINUOUS TRANSFORM t ",
                              "ALTER CONTINUOUS TRANSFORM t ",
                              "DROP CONTINUOUS TRANSFORM ",
                              " AS INSERT INTO ",
                              " ON CONFLICT ",
                              "ALTER STREAM ",
                              "ALTER CONTINUOUS VIEW v ",
                              "DROP STREAM ",
                              "COMMENT ON STREAM ",
                              "IF NOT EXISTS ",
                              " WITH (",
                              " SET (",
                              " PAUSE ",
                              " SERVER ",
                              " PARTITION OF ",
                              " FOR VALUES WITH ",
                              " ONLY ",
                              " AS ",
                              "weir.",
                              "k = ",
                              "U&",
                              " UESCAPE ",
                              "SELECT STREAM ",
                              " CHUNK SIZE = 1 ",
                              " CHUNK TIME = ",
                              " FROM s ",
                              " WHERE ",
                              " LIMIT ",
                              "COPY (",
                              " MATCH_RECOGNIZE (",
                              "ORDER BY ",
                              " PREFERRING ",
                              " LOWEST ",
                              "SELECT FROM t ",
                              " AROUND ",
                              " BETWEEN ",
                              " AND ",
                              " IN (1) ",
                              " NOT ",
                              " LAYERED (",
                              " OTHERS ",
                              " PRIOR TO ",
                              " GROUPING ",
                              " TOP ",
                              "CREATE TABLE t (CHECK PREFERRING (",
                              ") WITH DOMINATED ",
                              " PUSH INTO ",
                              "PARTITION BY ",
                              " MEASURES ",
                              " ALL ROWS PER MATCH ",
                              " AFTER MATCH SKIP TO ",
                              " PATTERN (",
                              "PERMUTE(",
                              " WITHIN ",
                              " SUBSET ",
                              " DEFINE a AS ",
                              " FINAL ",
                              "LAST(",
                              "CLASSIFIER(",
                              " CASE ",
                              " END ",
                              "é"};

void require(bool condition) {
  if (!condition) std::abort();
}

void check_statement(std::string_view typed, Dialect dialect, const RewrittenStatement& statement) {
  require(subject_of(typed.substr(statement.offset)) != Subject::kStock ||
          has_select_stream(Lexer(typed, dialect, statement.offset)) ||
          seems_to_have_clause(Lexer(typed, dialect, statement.offset)));
  require(!needs_rewriting(statement.sql.text, dialect));
  Lexer lexer(statement.sql.text, dialect);
  for (Token token = lexer.next(); token.kind != TokenKind::kEnd; token = lexer.next()) {
    require(token.kind != TokenKind::kUnterminated && !token.is(";"));
    const Origin origin = statement.sql.positions.origin_of(token.offset);
    require(origin.offset >= statement.offset && origin.offset <= typed.size());
    if (origin.copied) require(Lexer(typed, dialect, origin.offset).next().text == token.text);
  }
}

void check_rewriting(std::string_view typed, Dialect dialect, const Rewriting& rewriting) {
  require(rewriting.statements.empty() != needs_rewriting(typed, dialect) ||
          may_have_clause(typed));
  require(rewriting.outline.size() == typed.size());
  std::string restored = rewriting.outline;
  for (const RewrittenStatement& statement : rewriting.statements) {
    check_statement(typed, dialect, statement);
    Lexer outline(rewriting.outline, dialect, statement.offset);
    require(outline.next().text == kPlaceholder && outline.peek().ends_statement());
    const std::size_t length = outline.peek().offset - statement.offset;
    restored.replace(statement.offset, length, typed.substr(statement.offset, length));
  }
  require(restored == typed);
}

void check(std::string_view typed, Dialect dialect) {
  try {
    check_rewriting(typed, dialect, rewrite(typed, dialect));
  } catch (const Error& error) {
    require(error.offset() <= typed.size() &&
            (needs_rewriting(typed, dialect) || may_have_clause(typed)));
  }
}

}  // namespace
}  // namespace weir::syntax

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using weir::syntax::kPhrases;
  std::string typed;
  for (std::size_t i = 0; i < size; ++i) {
    if (data[i] < 128) {
      typed += static_cast<char>(data[i]);
    } else {
      typed += kPhrases[data[i] % kPhrases.size()];
    }
  }
  weir::syntax::check(typed, {.standard_conforming_strings = true});
  weir::syntax::check(typed, {.standard_conforming_strings = false});
  return 0;
}
