// The parts of MATCH_RECOGNIZE that hold no expression: ROWS PER MATCH, AFTER MATCH SKIP, PATTERN
// and SUBSET. A stored definition has them as one string, which is parsed again to plan it.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "syntax/lexer.h"

namespace weir::syntax {

constexpr std::size_t kMaxPatternVariables = 250;  // subsets included
constexpr int kMaxPatternNesting = 100;
// Of parts, once each quantifier's copies and each order of a PERMUTE are written out.
constexpr std::size_t kMaxPatternSize = 100'000;

struct PatternNode {
  enum class Kind {
    kVariable,
    kAbsence,  // NOT variable
    kArrow,
    kStart,
    kEnd,
    kSequence,
    kAlternation,
    kPermutation,
    kExclusion,
    kRepetition,
  };
  static constexpr std::size_t kUnbounded = ~std::size_t{0};

  Kind kind = Kind::kSequence;
  std::vector<PatternNode> parts = {};
  std::size_t variable = 0;
  std::size_t least = 0;
  std::size_t most = 0;
  bool is_reluctant = false;

  [[nodiscard]] bool may_be_empty() const;
  [[nodiscard]] bool has(Kind wanted) const;
};

struct RowPattern {
  enum class Rows { kOne, kAll, kAllButEmpty, kAllAndUnmatched };
  enum class Skip { kPastLastRow, kToNextRow, kToFirst, kToLast };

  // A variable, which is its own one member, or a subset. The variables come first.
  struct Name {
    std::string text;
    std::vector<std::size_t> members;
  };

  Rows rows = Rows::kOne;
  Skip skip = Skip::kPastLastRow;
  std::size_t skip_to = 0;  // in `names`
  PatternNode root;
  std::vector<Name> names;
  std::size_t variables = 0;

  [[nodiscard]] std::optional<std::size_t> find(std::string_view name) const;
};

// Reads the clauses where the lexer stands, in their order, and leaves it after the last. WITHIN is
// no part of them, so a caller that meets it goes on with read_subsets(). These throw Error.
class RowPatternReader {
 public:
  void read_pattern(Lexer& lexer);
  void read_subsets(Lexer& lexer);
  RowPattern finish() &&;

 private:
  RowPattern pattern_;
  Token skip_to_;
};

[[noreturn]] void fail_undefined(const Token& name);

// All of a stored string.
RowPattern parse_row_pattern(std::string_view clauses);

}  // namespace weir::syntax
