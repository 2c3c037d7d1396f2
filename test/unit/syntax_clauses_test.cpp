#include <gtest/gtest.h>

#include <string>

#include "syntax/clauses.h"

namespace weir::syntax {
namespace {

// A ^ in `marked` stands where the server's grammar gives up.
std::string clause_in(std::string marked) {
  const std::size_t offset = marked.find('^');
  marked.erase(offset, 1);
  const std::optional<Clause> clause = clause_behind_error(marked, {}, offset);
  if (!clause) return "none";
  EXPECT_EQ(marked.find(clause->name), clause->offset) << marked;
  return clause->name;
}

TEST(Clauses, MatchRecognize) {
  for (const char* rest :
       {"MATCH_RECOGNIZE (^ORDER BY t PATTERN (a))",
        "MATCH_RECOGNIZE (PARTITION ^BY k PATTERN (a))", "x ^MATCH_RECOGNIZE (PATTERN (a))"}) {
    EXPECT_EQ(clause_in(std::string("SELECT * FROM s ") + rest), "MATCH_RECOGNIZE");
  }
  EXPECT_EQ(clause_in("SELECT MATCH_RECOGNIZE(1 + ^)"), "none");
  EXPECT_EQ(clause_in("SELECT * FROM s MATCH_RECOGNIZE (measures, ^)"), "none");
  EXPECT_EQ(clause_in("SELECT 1 + ^FROM s MATCH_RECOGNIZE (ORDER BY t)"), "none");
}

TEST(Clauses, Preferring) {
  for (const char* rest : {"PREFERRING ^a LOWEST", "WHERE b ^PREFERRING a IN (1)",
                           "PREFERRING (a ^AROUND 3)", "PREFERRING (a) ^HIGHEST"}) {
    EXPECT_EQ(clause_in(std::string("SELECT * FROM s ") + rest), "PREFERRING");
  }
  EXPECT_EQ(clause_in("CREATE TABLE t (a int, CHECK ^PREFERRING (a LOWEST))"), "PREFERRING");
  EXPECT_EQ(clause_in("SELECT * FROM s PREFERRING WHERE ^AND a IN (1)"), "none");
  EXPECT_EQ(clause_in("SELECT * FROM s WHERE s.PREFERRING ^a IN (1)"), "none");
  EXPECT_EQ(clause_in("SELECT * FROM s PREFERRING ^a; SELECT lowest"), "none");
}

}  // namespace
}  // namespace weir::syntax
