#include <gtest/gtest.h>

#include <string>

#include "syntax/error.h"
#include "syntax/rewriter.h"
#include "syntax/statement.h"

namespace weir::syntax {
namespace {

std::string tokens_of(std::string_view text) {
  std::string out;
  Lexer lexer(text, {});
  while (lexer.peek().kind != TokenKind::kEnd) out += std::string(lexer.next().text) + ' ';
  return out;
}

void expect_rewrite(std::string_view typed, std::string_view stock) {
  EXPECT_TRUE(needs_rewriting(typed, {})) << typed;
  const Rewriting rewriting = rewrite(typed, {});
  ASSERT_EQ(rewriting.statements.size(), 1U) << typed;
  EXPECT_EQ(tokens_of(rewriting.statements[0].sql.text), tokens_of(stock));
}

// A ^ in `marked` stands before the token at which the error must point.
void expect_error(std::string marked, Fault fault, std::string_view message) {
  const std::size_t offset = marked.find('^');
  marked.erase(offset, 1);
  try {
    rewrite(marked, {});
    ADD_FAILURE() << "accepted: " << marked.substr(0, 100);
  } catch (const Error& error) {
    EXPECT_EQ(error.fault(), fault) << error.what();
    EXPECT_EQ(error.offset(), offset) << error.what();
    EXPECT_EQ(error.what(), message);
  }
}

TEST(Rewriter, CreateStream) {
  expect_rewrite("create stream s (a int)", "create FOREIGN TABLE s (a int) SERVER weir");
  expect_rewrite("CREATE STREAM IF NOT EXISTS a.\"b\" () INHERITS (p) SERVER bus WITH (k = 'v');",
                 "CREATE FOREIGN TABLE IF NOT EXISTS a.\"b\" () INHERITS (p) SERVER bus "
                 "OPTIONS (k 'v')");
  expect_rewrite("CREATE STREAM server (t time with time zone OPTIONS (path 'p')) -- end",
                 "CREATE FOREIGN TABLE server (t time with time zone OPTIONS (path 'p')) "
                 "SERVER weir");
  expect_rewrite("CREATE STREAM U&\"!0061\" UESCAPE '!' ()",
                 "CREATE FOREIGN TABLE U&\"!0061\" UESCAPE '!' () SERVER weir");
}

TEST(Rewriter, StreamAsPartition) {
  expect_rewrite(
      "CREATE STREAM s PARTITION OF server FOR VALUES WITH (MODULUS 2, REMAINDER 0) "
      "WITH (k = 1)",
      "CREATE FOREIGN TABLE s PARTITION OF server FOR VALUES WITH (MODULUS 2, "
      "REMAINDER 0) SERVER weir OPTIONS (k '1')");
  expect_rewrite("CREATE STREAM s PARTITION OF p DEFAULT SERVER x",
                 "CREATE FOREIGN TABLE s PARTITION OF p DEFAULT SERVER x");
}

TEST(Rewriter, StreamOptionsBecomeStrings) {
  expect_rewrite(
      R"(CREATE STREAM s () WITH (a, b=-1.5, c=+2, d=Ts, e='x', f="T""'\", weir.g=$$y$$,
                    null = U&'!0061' UESCAPE '!'))",
      R"(CREATE FOREIGN TABLE s () SERVER weir OPTIONS (a 'true', b '-1.5', c '2', d 'ts',
                    e 'x', f E'T"''\\', g $$y$$, null U&'!0061' UESCAPE '!'))");
}

TEST(Rewriter, AlterStream) {
  expect_rewrite("ALTER STREAM IF EXISTS ONLY (s) SET (a = 1, weir.b), RESET (c)",
                 "ALTER FOREIGN TABLE IF EXISTS ONLY (s) SET (weir.a = 1, weir.b), RESET (weir.c)");
  expect_rewrite("ALTER STREAM set * ALTER a SET (n = 1), ADD b int[] DEFAULT ARRAY[1, set(x)]",
                 "ALTER FOREIGN TABLE set * ALTER a SET (n = 1), ADD b int[] DEFAULT "
                 "ARRAY[1, set(x)]");
  expect_rewrite("ALTER STREAM s SET SCHEMA x", "ALTER FOREIGN TABLE s SET SCHEMA x");
}

TEST(Rewriter, CreateContinuousView) {
  expect_rewrite("CREATE CONTINUOUS VIEW if AS WITH c AS (TABLE s) TABLE c",
                 "CREATE VIEW if WITH (weir.continuous) AS WITH c AS (TABLE s) TABLE c");
  expect_rewrite("CREATE OR REPLACE CONTINUOUS VIEW v (a) WITH (k = 1, WEIR.l, \"weir.m\") AS q",
                 "CREATE OR REPLACE VIEW v (a) WITH (weir.continuous, weir.k = 1, WEIR.l, "
                 "\"weir.m\") AS q");
  expect_rewrite("CREATE CONTINUOUS VIEW IF NOT EXISTS v WITH (weir) AS q",
                 "CREATE VIEW v WITH (weir.continuous, weir.weir, weir.if_not_exists) AS q");
}

TEST(Rewriter, AlterContinuousView) {
  expect_rewrite("ALTER CONTINUOUS VIEW pause PAUSE", "ALTER VIEW pause SET (weir.paused = true)");
  expect_rewrite("ALTER CONTINUOUS VIEW IF EXISTS v SET (k = 'v'), RESUME",
                 "ALTER VIEW IF EXISTS v SET (weir.k = 'v'), SET (weir.paused = false)");
  expect_rewrite("ALTER CONTINUOUS VIEW v RENAME TO resume", "ALTER VIEW v RENAME TO resume");
}

TEST(Rewriter, DropAndComment) {
  expect_rewrite("DROP STREAM a, stream CASCADE", "DROP FOREIGN TABLE a, stream CASCADE");
  expect_rewrite("DROP/**/CONTINUOUS--\nVIEW IF EXISTS v", "DROP VIEW IF EXISTS v");
  expect_rewrite("COMMENT ON STREAM s IS 'a'\n'b'", "COMMENT ON FOREIGN TABLE s IS 'a'\n'b'");
  expect_rewrite("COMMENT ON CONTINUOUS VIEW v IS NULL", "COMMENT ON VIEW v IS NULL");
}

TEST(Rewriter, LeavesStockTextAlone) {
  for (const char* text :
       {"", ";;", "CREATE TABLE stream (continuous int)", "ALTER TABLE t DROP stream",
        "DROP \"stream\" s", "SELECT ';DROP STREAM s'; SELECT 1", "SELECT $$;DROP STREAM s$$",
        "SELECT 1 -- ;DROP STREAM s", "SELECT 1; /* DROP STREAM s; */", "SELECT '; DROP STREAM s",
        "CREATE RULE r AS ON INSERT TO t DO (SELECT 1; DROP STREAM s)"}) {
    EXPECT_FALSE(needs_rewriting(text, {})) << text;
    EXPECT_EQ(rewrite(text, {}).outline, text);
  }
}

TEST(Rewriter, TheDialectDecidesWhatIsInAString) {
  const std::string_view text = R"(SELECT '\'; DROP STREAM s; --')";
  EXPECT_TRUE(needs_rewriting(text, {.standard_conforming_strings = true}));
  EXPECT_FALSE(needs_rewriting(text, {.standard_conforming_strings = false}));
}

TEST(Rewriter, TheOutlineKeepsStockStatementsInPlace) {
  const Rewriting rewriting = rewrite("TABLE é; /**/DROP STREAM é ; TABLE t;drop stream b;", {});
  EXPECT_EQ(rewriting.outline, "TABLE é; /**/CHECKPOINT     ; TABLE t;CHECKPOINT   ;");
  ASSERT_EQ(rewriting.statements.size(), 2U);
  EXPECT_EQ(rewriting.statements[0].offset, 14U);
  EXPECT_EQ(rewriting.statements[1].sql.text, "drop FOREIGN TABLE b");
}

TEST(Rewriter, AnOpenParenthesisDoesNotHideTheNextStatement) {
  EXPECT_EQ(rewrite("CREATE STREAM s (a int; DROP STREAM s", {}).statements.size(), 2U);
}

TEST(Rewriter, MapsPositionsBack) {
  const std::string typed = "TABLE é; CREATE STREAM s (a /**/ nope) WITH (key = 12) ;";
  const StockSql sql = rewrite(typed, {}).statements.at(0).sql;
  const auto expect = [&](std::size_t offset, const char* typed_at, bool copied) {
    EXPECT_EQ(sql.positions.origin_of(offset).offset, typed.rfind(typed_at)) << typed_at;
    EXPECT_EQ(sql.positions.origin_of(offset).copied, copied) << typed_at;
  };
  expect(0, "CREATE", true);
  expect(sql.text.find("TABLE"), "STREAM", false);
  expect(sql.text.find("nope"), "nope", true);
  expect(sql.text.find("SERVER"), "WITH", false);
  expect(sql.text.find("key"), "key", true);
  expect(sql.text.find("'12'"), "12", false);
  expect(sql.text.size(), ";", false);
}

TEST(Rewriter, SyntaxErrors) {
  const auto near = [](const char* marked, const std::string& token) {
    expect_error(marked, Fault::kSyntax, "syntax error at or near \"" + token + '"');
  };
  near("CREATE STREAM ^(a int)", "(");
  near("CREATE OR REPLACE ^STREAM s ()", "STREAM");
  near("CREATE STREAM s () WITH (^)", ")");
  near("CREATE STREAM s () WITH (k ^'v')", "'v'");
  near("CREATE STREAM s () WITH (k = ^1GB)", "1GB");
  near("CREATE STREAM s () WITH (k = 1 ^2)", "2");
  near("CREATE STREAM s () WITH (k) ^SERVER x", "SERVER");
  near("CREATE STREAM s () ^OPTIONS (k 'v')", "OPTIONS");
  near("CREATE CONTINUOUS VIEW v WITH ^k AS q", "k");
  near("ALTER CONTINUOUS VIEW v SET (k^; TABLE t", ";");
  expect_error("ALTER STREAM ^", Fault::kSyntax, "syntax error at end of input");
  expect_error("CREATE STREAM s (a text DEFAULT ^'x) WITH (k)", Fault::kSyntax,
               "unterminated quoted string");
  expect_error("DROP STREAM ^U&\"s", Fault::kSyntax, "unterminated quoted identifier");
  expect_error("DROP STREAM s ^/*", Fault::kSyntax, "unterminated /* comment");
}

TEST(Rewriter, Transform) {
  expect_rewrite("CREATE OR REPLACE CONTINUOUS TRANSFORM a.b WITH (k = 1) AS INSERT INTO t (x) q",
                 "CREATE OR REPLACE VIEW a.b WITH (weir.continuous, weir.transform, weir.k = 1) "
                 "AS WITH t AS (INSERT INTO t (x) q) SELECT");
  expect_rewrite("ALTER CONTINUOUS TRANSFORM t PAUSE", "ALTER VIEW t SET (weir.paused = true)");
  expect_rewrite("DROP CONTINUOUS TRANSFORM IF EXISTS t", "DROP VIEW IF EXISTS t");
  expect_error("CREATE CONTINUOUS TRANSFORM t AS ^SELECT 1", Fault::kSyntax,
               "syntax error at or near \"SELECT\"");
  expect_error("CREATE CONTINUOUS TRANSFORM t AS INSERT q ^), u AS (q", Fault::kSyntax,
               "syntax error at or near \")\"");
}

TEST(Rewriter, StreamFilledBySelect) {
  expect_rewrite("CREATE STREAM IF NOT EXISTS s (a) WITH (k) AS TABLE t",
                 "CREATE VIEW s (a) WITH (weir.stream, weir.k, weir.if_not_exists) AS TABLE t");
  expect_error("CREATE STREAM s SERVER x ^AS TABLE t", Fault::kSyntax,
               "syntax error at or near \"AS\"");
}

TEST(Rewriter, LimitsHoldOnlyForOurStatements) {
  const std::string view = "CREATE CONTINUOUS VIEW v AS ";
  const std::string open(kMaxNesting, '(');
  const std::string close(kMaxNesting, ')');
  const std::string name(kMaxStatementBytes - view.size(), 'x');
  EXPECT_NO_THROW(rewrite(view + open + close, {}));
  EXPECT_NO_THROW(rewrite(view + name, {}));
  expect_error(view + open + "^[", Fault::kTooDeep,
               "statement is nested more than 1000 levels deep");
  expect_error("^" + view + name + "x", Fault::kTooLong, "statement is longer than 4194304 bytes");

  const std::string stock = "SELECT " + open + open + name + name + close + close;
  EXPECT_EQ(rewrite(stock + "; DROP STREAM s;" + stock, {}).statements.size(), 1U);
}

TEST(SubjectOf, ReadsTheFirstWords) {
  EXPECT_EQ(subject_of(" /* a */ -- b\n Drop Stream s"), Subject::kStream);
  EXPECT_EQ(subject_of("COMMENT ON STREAM s IS ''"), Subject::kStream);
  EXPECT_EQ(subject_of("CREATE OR REPLACE CONTINUOUS VIEW v"), Subject::kContinuousView);
  EXPECT_EQ(subject_of("ALTER CONTINUOUS VIEW v PAUSE"), Subject::kContinuousView);
  for (const char* text : {"", "DROP", "DROP VIEW continuous", "DROP streams", "SELECT stream"}) {
    EXPECT_EQ(subject_of(text), Subject::kStock) << text;
  }
}

}  // namespace
}  // namespace weir::syntax
