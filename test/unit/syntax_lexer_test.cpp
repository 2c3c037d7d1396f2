#include <gtest/gtest.h>

#include <string>

#include "syntax/lexer.h"

namespace weir::syntax {
namespace {

// The tokens, each in braces.
std::string cut(std::string_view text, Dialect dialect = {}) {
  std::string out;
  Lexer lexer(text, dialect);
  for (Token token = lexer.next(); token.kind != TokenKind::kEnd; token = lexer.next()) {
    EXPECT_EQ(text.substr(token.offset, token.text.size()), token.text);
    out += '{' + std::string(token.text) + '}';
  }
  return out;
}

TokenKind kind_of(std::string_view text) { return Lexer(text, {}).next().kind; }

TEST(Lexer, TellsKindsApart) {
  EXPECT_EQ(kind_of(" -- nothing"), TokenKind::kEnd);
  EXPECT_EQ(kind_of("é"), TokenKind::kWord);
  EXPECT_EQ(kind_of("u&\"a\""), TokenKind::kQuotedName);
  EXPECT_EQ(kind_of("$$a$$"), TokenKind::kString);
  EXPECT_EQ(kind_of(".5"), TokenKind::kNumber);
  EXPECT_EQ(kind_of("$12"), TokenKind::kParameter);
  EXPECT_EQ(kind_of("$a"), TokenKind::kSymbol);
}

TEST(Lexer, SkipsComments) {
  EXPECT_EQ(cut("a -- ; '\nb --\rc"), "{a}{b}{c}");
  EXPECT_EQ(cut("a/* x /* ; */ -- */b/**/c/*/ */d"), "{a}{b}{c}{d}");
}

TEST(Lexer, BackslashesEscapeOnlyWhereTheServerSaysSo) {
  const Dialect old{.standard_conforming_strings = false};
  EXPECT_EQ(cut(R"('a\';'b''c')"), R"({'a\'}{;}{'b''c'})");
  EXPECT_EQ(cut(R"('a\';')", old), R"({'a\';'})");
  EXPECT_EQ(cut(R"(e'a\';' E'\\';)"), R"({e'a\';'}{E'\\'}{;})");
  EXPECT_EQ(cut(R"(U&'\' b'\' "\" ;)", old), R"({U&'\'}{b'\'}{"\"}{;})");
  EXPECT_EQ(cut(R"(n'\'' date'\'')", old), R"({n}{'\''}{date}{'\''})");
  EXPECT_EQ(cut(R"(date'\';)"), R"({date}{'\'}{;})");
  EXPECT_EQ(cut("b'1''0'"), "{b'1'}{'0'}");
}

TEST(Lexer, StringsContinueOnLaterLinesUnderTheSameQuoting) {
  EXPECT_EQ(cut("E'a' -- x\n '\\';' b"), "{E'a' -- x\n '\\';'}{b}");
  EXPECT_EQ(cut("'a' 'b'"), "{'a'}{'b'}");
  EXPECT_EQ(cut("'a' /**/\n'b'"), "{'a'}{'b'}");
}

TEST(Lexer, DollarQuotesEndAtTheirOwnTag) {
  EXPECT_EQ(cut("$a$ $$ ' $A$ $b$a$;"), "{$a$ $$ ' $A$ $b$a$}{;}");
  EXPECT_EQ(cut("a$$ b$x$"), "{a$$}{b$x$}");
  EXPECT_EQ(cut("$1$$;$$ 1$é$;$é$"), "{$1}{$$;$$}{1}{$é$;$é$}");
}

TEST(Lexer, QuotedNamesDoubleTheirQuotes) {
  EXPECT_EQ(cut(R"("a"";" U&"b" u & "c")"), R"({"a"";"}{U&"b"}{u}{&}{"c"})");
}

TEST(Lexer, Numbers) {
  EXPECT_EQ(cut("1.5e-3 1. 1..2 0x1F 1_000.5 5s 2-1"),
            "{1.5e-3}{1.}{1}{..}{2}{0x1F}{1_000.5}{5s}{2}{-}{1}");
}

TEST(Lexer, OperatorsGiveUpTrailingSignsAndComments) {
  EXPECT_EQ(cut("a=-1 <=+-2 @-3"), "{a}{=}{-}{1}{<=}{+}{-}{2}{@-}{3}");
  EXPECT_EQ(cut("+/* ; */*--;\n::=>"), "{+}{*}{::}{=>}");
}

TEST(Lexer, AnOpenQuoteOrCommentTakesTheRest) {
  for (const char* text : {"'a;", "E'\\", "'a''", "\"a\"\"", "$a$ $$", "/* /* */", "U&'", "x'"}) {
    const Token token = Lexer(text, {}).next();
    EXPECT_EQ(token.kind, TokenKind::kUnterminated) << text;
    EXPECT_EQ(token.text, text);
  }
}

TEST(Lexer, AcceptsAWholePhraseOrNothing) {
  Lexer lexer("If /**/ NOT \"exists\"", {});
  EXPECT_FALSE(lexer.accept("if not exists"));
  EXPECT_TRUE(lexer.accept("if not"));
  EXPECT_EQ(lexer.next().text, "\"exists\"");
}

// Scanning the rest of the run again for each sign would take hours.
TEST(Lexer, ALongRunOfSignsTakesLinearTime) {
  const std::string signs(2'000'000, '+');
  Lexer lexer(signs, {});
  std::size_t count = 0;
  while (lexer.next().is("+")) ++count;
  EXPECT_EQ(count, signs.size());
}

}  // namespace
}  // namespace weir::syntax
