#include "syntax/row_pattern.h"

#include <algorithm>
#include <charconv>
#include <utility>

#include "syntax/error.h"
#include "syntax/quoting.h"

namespace weir::syntax {
namespace {

using Kind = PatternNode::Kind;

constexpr const char* kAbsenceHint = "Write it as in PATTERN (a -> NOT b) WITHIN '1 hour'.";

std::size_t capped(std::size_t size) { return std::min(size, kMaxPatternSize + 1); }

std::size_t size_of(const PatternNode& node) {
  std::size_t size = 1;
  for (const PatternNode& part : node.parts) size = capped(size + size_of(part));
  if (node.kind == Kind::kRepetition)
    size = capped(size * (node.most == PatternNode::kUnbounded ? node.least + 1 : node.most));
  for (std::size_t n = 2; node.kind == Kind::kPermutation && n <= node.parts.size(); ++n)
    size = capped(size * n);
  return std::max<std::size_t>(size, 1);
}

std::size_t add_name(RowPattern& pattern, const Token& token, std::vector<std::size_t> members) {
  if (pattern.names.size() == kMaxPatternVariables) {
    throw Error(
        Fault::kTooLong, token.offset,
        "a pattern can have at most " + std::to_string(kMaxPatternVariables) + " variables");
  }
  pattern.names.push_back({name_of(token), std::move(members)});
  return pattern.names.size() - 1;
}

// What is between the parentheses of PATTERN. To the server, `+?` or `*->` is one operator and `b$`
// is one name, so this cuts tokens further.
class PatternParser {
 public:
  PatternParser(Lexer& lexer, RowPattern& pattern) : lexer_(lexer), pattern_(pattern) { advance(); }

  PatternNode parse() {
    const std::size_t begin = token_.offset;
    PatternNode root = alternation(0);
    if (!token_.is(")")) fail_at(token_);
    if (size_of(root) > kMaxPatternSize) {
      throw Error(Fault::kTooLong, begin,
                  "pattern has more than " + std::to_string(kMaxPatternSize) +
                      " parts once its quantifiers and PERMUTEs are written out",
                  "Use smaller bounds, or an open one with count() in DEFINE.");
    }
    return root;
  }

 private:
  void advance() {
    if (rest_.text.empty()) rest_ = lexer_.next();
    std::size_t length = rest_.text.size();
    if (rest_.kind == TokenKind::kSymbol) length = rest_.text.starts_with("->") ? 2 : 1;
    if (rest_.kind == TokenKind::kWord && rest_.text.ends_with('$')) --length;
    token_ = {rest_.kind, rest_.offset, rest_.text.substr(0, length)};
    rest_ = {TokenKind::kSymbol, rest_.offset + length, rest_.text.substr(length)};
  }

  [[nodiscard]] bool next_starts_with(char c) const {
    return (rest_.text.empty() ? lexer_.peek() : rest_).text.starts_with(c);
  }

  bool accept(std::string_view spelling) {
    if (!token_.is(spelling)) return false;
    advance();
    return true;
  }

  void expect(std::string_view spelling) {
    if (!accept(spelling)) fail_at(token_);
  }

  PatternNode alternation(int depth) {
    if (depth > kMaxPatternNesting) {
      throw Error(
          Fault::kTooDeep, token_.offset,
          "pattern is nested more than " + std::to_string(kMaxPatternNesting) + " levels deep");
    }
    PatternNode node{Kind::kAlternation};
    do {
      node.parts.push_back(sequence(depth));
    } while (accept("|"));
    return node.parts.size() == 1 ? std::move(node.parts[0]) : std::move(node);
  }

  [[nodiscard]] bool at_end_of_sequence() const {
    return token_.is(")") || token_.is("|") || token_.is(",") || token_.is("-");
  }

  PatternNode sequence(int depth) {
    PatternNode node{Kind::kSequence, {factor(depth)}};
    while (!at_end_of_sequence()) {
      const bool has_arrow = accept("->");
      if (has_arrow) node.parts.push_back({Kind::kArrow});
      if (has_arrow && token_.is("not")) {
        node.parts.push_back(absence(node, depth));
        break;
      }
      PatternNode& next = node.parts.emplace_back(factor(depth));
      // The arrow holds for each repetition.
      if (has_arrow && next.kind == Kind::kRepetition)
        next.parts[0] = {Kind::kSequence, {{Kind::kArrow}, std::move(next.parts[0])}};
    }
    return node;
  }

  PatternNode absence(const PatternNode& before, int depth) {
    const std::size_t offset = token_.offset;
    advance();
    PatternNode node = variable(Kind::kAbsence);
    if (depth > 0 || !(token_.is(")") || token_.is("|")))
      throw Error(Fault::kSyntax, offset, "NOT must be at the end of a pattern", kAbsenceHint);
    if (before.may_be_empty())
      throw Error(Fault::kSyntax, offset, "what precedes NOT must match a row", kAbsenceHint);
    return node;
  }

  PatternNode variable(Kind kind) {
    if (token_.is("not")) fail_at(token_, kAbsenceHint);
    if (!is_plain_name(token_)) fail_at(token_);
    const std::optional<std::size_t> known = pattern_.find(name_of(token_));
    const std::size_t number = known ? *known : add_name(pattern_, token_, {pattern_.variables++});
    advance();
    return {.kind = kind, .variable = number};
  }

  PatternNode primary(int depth) {
    if (accept("^")) return {Kind::kStart};
    if (accept("$")) return {Kind::kEnd};
    PatternNode node;
    if (token_.is("permute") && next_starts_with('(')) {
      node.kind = Kind::kPermutation;
      advance();
      do {
        advance();
        node.parts.push_back(alternation(depth + 1));
      } while (token_.is(","));
      expect(")");
    } else if (accept("{")) {
      expect("-");
      node = {Kind::kExclusion, {alternation(depth + 1)}};
      expect("-");
      expect("}");
    } else if (accept("(")) {
      if (!token_.is(")")) node.parts.push_back(alternation(depth + 1));
      expect(")");
    } else {
      node = variable(Kind::kVariable);
    }
    return node;
  }

  std::optional<std::size_t> bound() {
    if (token_.kind != TokenKind::kNumber) return std::nullopt;
    std::size_t value = kMaxPatternSize + 1;  // stays if there are too many digits
    const char* const end = token_.text.data() + token_.text.size();
    if (std::from_chars(token_.text.data(), end, value).ptr != end) fail_at(token_);
    advance();
    return capped(value);
  }

  PatternNode factor(int depth) {
    PatternNode node{Kind::kRepetition, {primary(depth)}};
    const std::size_t offset = token_.offset;
    node.most = PatternNode::kUnbounded;
    if (accept("+")) {
      node.least = 1;
    } else if (accept("?")) {
      node.most = 1;
    } else if (token_.is("{") && !next_starts_with('-')) {
      advance();
      const std::optional<std::size_t> least = bound();
      if (!least && !token_.is(",")) fail_at(token_);
      node.least = least.value_or(0);
      node.most = accept(",") ? bound().value_or(node.most) : node.least;
      expect("}");
    } else if (!accept("*")) {
      return std::move(node.parts[0]);
    }
    if (node.least > node.most)
      throw Error(Fault::kSyntax, offset, "a quantifier's lower bound is above its upper bound");
    node.is_reluctant = accept("?");
    return node;
  }

  Lexer& lexer_;
  RowPattern& pattern_;
  Token token_;
  Token rest_;  // of the server's token
};

void expect(Lexer& lexer, std::string_view phrase, const char* hint = nullptr) {
  if (!lexer.accept(phrase)) fail_at(lexer.peek(), hint);
}

Token read_name(Lexer& lexer) {
  const Token name = lexer.next();
  if (!is_plain_name(name)) fail_at(name);
  return name;
}

RowPattern::Rows read_rows(Lexer& lexer) {
  using Rows = RowPattern::Rows;
  if (lexer.accept("one row per match") || !lexer.accept("all rows per match")) return Rows::kOne;
  if (lexer.accept("omit empty matches")) return Rows::kAllButEmpty;
  if (lexer.accept("with unmatched rows")) return Rows::kAllAndUnmatched;
  lexer.accept("show empty matches");
  return Rows::kAll;
}

RowPattern::Skip read_skip(Lexer& lexer, Token& target) {
  using Skip = RowPattern::Skip;
  if (!lexer.accept("after match skip") || lexer.accept("past last row")) return Skip::kPastLastRow;
  expect(lexer, "to");
  if (lexer.accept("next row")) return Skip::kToNextRow;
  // FIRST and LAST are good names for variables too.
  Lexer after = lexer;
  after.next();
  const bool is_name = after.accept("pattern (");
  const bool is_first = !is_name && lexer.accept("first");
  if (!is_name && !is_first) lexer.accept("last");
  target = read_name(lexer);
  return is_first ? Skip::kToFirst : Skip::kToLast;
}

}  // namespace

void fail_undefined(const Token& name) {
  throw Error(Fault::kUndefined, name.offset,
              "pattern variable \"" + name_of(name) + "\" does not exist",
              "A variable is declared by its use in PATTERN.");
}

bool PatternNode::may_be_empty() const {
  if (kind == Kind::kVariable) return false;
  if (kind == Kind::kAlternation) return std::ranges::any_of(parts, &PatternNode::may_be_empty);
  return (kind == Kind::kRepetition && least == 0) ||
         std::ranges::all_of(parts, &PatternNode::may_be_empty);
}

bool PatternNode::has(Kind wanted) const {
  return kind == wanted ||
         std::ranges::any_of(parts, [&](const PatternNode& part) { return part.has(wanted); });
}

std::optional<std::size_t> RowPattern::find(std::string_view name) const {
  const auto found = std::ranges::find(names, name, &Name::text);
  if (found == names.end()) return std::nullopt;
  return found - names.begin();
}

void RowPatternReader::read_pattern(Lexer& lexer) {
  const std::size_t begin = lexer.peek().offset;
  pattern_.rows = read_rows(lexer);
  pattern_.skip = read_skip(lexer, skip_to_);
  expect(lexer, "pattern (",
         "The order is PARTITION BY, ORDER BY, MEASURES, ROWS PER MATCH, AFTER MATCH SKIP, "
         "PATTERN, WITHIN, SUBSET, DEFINE.");
  pattern_.root = PatternParser(lexer, pattern_).parse();
  if (pattern_.rows == RowPattern::Rows::kAllAndUnmatched &&
      (pattern_.root.has(Kind::kExclusion) || pattern_.root.has(Kind::kArrow))) {
    throw Error(Fault::kSyntax, begin,
                "WITH UNMATCHED ROWS cannot be used with an exclusion or an arrow",
                "The rows that they leave out would be neither matched nor unmatched.");
  }
}

void RowPatternReader::read_subsets(Lexer& lexer) {
  if (!lexer.accept("subset")) return;
  do {
    const Token name = read_name(lexer);
    if (pattern_.find(name_of(name))) {
      throw Error(Fault::kSyntax, name.offset,
                  "pattern variable \"" + name_of(name) + "\" is declared twice");
    }
    expect(lexer, "= (");
    std::vector<std::size_t> members;
    do {
      const Token member = read_name(lexer);
      members.push_back(pattern_.find(name_of(member)).value_or(pattern_.variables));
      if (members.back() >= pattern_.variables) fail_undefined(member);
    } while (lexer.accept(","));
    expect(lexer, ")");
    add_name(pattern_, name, std::move(members));
  } while (lexer.accept(","));
}

RowPattern RowPatternReader::finish() && {
  if (skip_to_.is_name()) {
    const std::optional<std::size_t> target = pattern_.find(name_of(skip_to_));
    if (!target) fail_undefined(skip_to_);
    pattern_.skip_to = *target;
  }
  return std::move(pattern_);
}

RowPattern parse_row_pattern(std::string_view clauses) {
  Lexer lexer(clauses, Dialect{});
  RowPatternReader reader;
  reader.read_pattern(lexer);
  reader.read_subsets(lexer);
  if (lexer.peek().kind != TokenKind::kEnd) fail_at(lexer.peek());
  return std::move(reader).finish();
}

}  // namespace weir::syntax
