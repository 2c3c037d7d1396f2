#include "runtime/patterns/pattern_program.h"

#include <algorithm>
#include <numeric>

#include "plan/columns.h"
#include "syntax/error.h"

namespace weir::runtime {
namespace {

using syntax::PatternNode;
using Step = engine::PatternStep;
using Reading = engine::PatternRules::Reading;
using Term = plan::PatternTerm;

class Compiler {
 public:
  static std::vector<Step> steps_of(const PatternNode& root) {
    Compiler compiler;
    compiler.compile(root);
    compiler.add(Step::Kind::kAccept);
    return std::move(compiler.steps_);
  }

 private:
  std::size_t add(Step::Kind kind, std::size_t variable = 0) {
    steps_.push_back({kind, static_cast<engine::Variable>(variable), exclusions_ > 0});
    return steps_.size() - 1;
  }

  void lead_here(const std::vector<std::size_t>& steps) {
    for (const std::size_t step : steps) steps_[step].target = steps_.size();
  }

  // `next()` compiles one, and returns whether there is another.
  template <typename Next>
  void alternatives(Next next) {
    std::vector<std::size_t> exits;
    for (bool has_more = true; has_more;) {
      const std::size_t fork = add(Step::Kind::kFork);
      has_more = next();
      exits.push_back(add(Step::Kind::kJump));
      if (has_more) lead_here({fork});
      if (!has_more) steps_[fork].target = fork + 1;
    }
    lead_here(exits);
  }

  // A round that is not owed, and takes no row, is the last.
  void repetition(const PatternNode& node) {
    const PatternNode& body = node.parts[0];
    for (std::size_t i = 0; i < node.least; ++i) compile(body);
    const bool loops = node.most == PatternNode::kUnbounded;
    const bool may_be_empty = body.may_be_empty();
    std::vector<std::size_t> exits;
    for (std::size_t rounds = loops ? 1 : node.most - node.least; rounds > 0; --rounds) {
      exits.push_back(add(node.is_reluctant ? Step::Kind::kLazyFork : Step::Kind::kFork));
      if (may_be_empty) add(Step::Kind::kBeginRound);
      compile(body);
      if (may_be_empty) exits.push_back(add(Step::Kind::kEndRound));
    }
    if (loops) steps_[add(Step::Kind::kJump)].target = exits[0];
    lead_here(exits);
  }

  void permutations(const PatternNode& node) {
    std::vector<std::size_t> order(node.parts.size());
    std::iota(order.begin(), order.end(), 0);
    alternatives([&] {
      for (const std::size_t part : order) compile(node.parts[part]);
      return std::next_permutation(order.begin(), order.end());
    });
  }

  void compile(const PatternNode& node) {
    switch (node.kind) {
      case PatternNode::Kind::kVariable:
        add(Step::Kind::kRow, node.variable);
        break;
      case PatternNode::Kind::kAbsence:
        add(Step::Kind::kAbsence, node.variable);
        break;
      case PatternNode::Kind::kArrow:
        add(Step::Kind::kArrow);
        break;
      case PatternNode::Kind::kStart:
        add(Step::Kind::kAtStart);
        break;
      case PatternNode::Kind::kEnd:
        add(Step::Kind::kAtEnd);
        break;
      case PatternNode::Kind::kSequence:
        for (const PatternNode& part : node.parts) compile(part);
        break;
      case PatternNode::Kind::kAlternation:
        alternatives([&, i = std::size_t{0}]() mutable {
          compile(node.parts[i]);
          return ++i < node.parts.size();
        });
        break;
      case PatternNode::Kind::kPermutation:
        permutations(node);
        break;
      case PatternNode::Kind::kExclusion:
        ++exclusions_;
        compile(node.parts[0]);
        --exclusions_;
        break;
      case PatternNode::Kind::kRepetition:
        repetition(node);
        break;
    }
  }

  std::vector<Step> steps_;
  int exclusions_ = 0;
};

[[noreturn]] void fail(int sqlstate, const char* message, const char* hint) {
  pg::call([&] {
    ereport(ERROR, errcode(sqlstate), errmsg_internal("%s", message), errhint("%s", hint));
  });
  pg_unreachable();
}

syntax::RowPattern parse(const char* clauses) {
  try {
    return syntax::parse_row_pattern(clauses);
  } catch (const syntax::Error& error) {
    fail(ERRCODE_SYNTAX_ERROR, error.what(), "Write a MATCH_RECOGNIZE clause.");
  }
}

bool reads(const Term& term, int column) {
  return std::ranges::count(columns_read_by(term.value), column) > 0;
}

bool reads_match_number(const pg::Array<Term>& terms) {
  return std::ranges::any_of(terms,
                             [](const Term& term) { return reads(term, Term::kMatchNumber); });
}

// Nothing if it reads no more than the row in hand and its neighbors.
std::optional<Reading> reading_of(const Term& term, const engine::Variables& variables,
                                  std::size_t defined) {
  const bool is_own = term.kind == Term::Kind::kOwnRow ||
                      (term.kind == Term::Kind::kLast && term.skipped == 0 && variables[defined]);
  if (reads(term, Term::kClassifier) && (!is_own || term.moved != 0))
    return Reading{Reading::Kind::kAllWithVariables, engine::Variables().set()};
  if (is_own) return std::nullopt;
  if (term.kind == Term::Kind::kAggregate) return Reading{Reading::Kind::kAll, variables};
  return Reading{term.kind == Term::Kind::kFirst ? Reading::Kind::kFirst : Reading::Kind::kLast,
                 variables, term.skipped + 1};
}

}  // namespace

std::vector<int> columns_read_by(const Expr* expression) {
  const Bitmapset* read = pg::call([&] { return plan::columns_in(expression); });
  std::vector<int> columns;
  for (int column = -1; (column = bms_next_member(read, column)) >= 0;) columns.push_back(column);
  return columns;
}

PatternProgram::PatternProgram(const plan::PatternCall& call, bool is_on_stream)
    : pattern(parse(call.clauses)), automaton(Compiler::steps_of(pattern.root)) {
  if (is_on_stream && automaton.has(Step::Kind::kAtEnd)) {
    fail(ERRCODE_FEATURE_NOT_SUPPORTED, "$ in a pattern is not supported in a continuous query",
         "A stream has no end. To find that no further row came, write a -> NOT b, with WITHIN.");
  }
  using Skip = engine::PatternRules::Skip;
  constexpr std::array kSkips{Skip::kPastLastRow, Skip::kToNextRow, Skip::kToFirst, Skip::kToLast};
  rules.skip = kSkips[static_cast<std::size_t>(pattern.skip)];
  if (rules.skip == Skip::kToFirst || rules.skip == Skip::kToLast)
    rules.skip_to = variables_of(pattern.names[pattern.skip_to].text);
  rules.within = call.within;
  rules.shows_unmatched = pattern.rows == syntax::RowPattern::Rows::kAllAndUnmatched;

  for (const plan::PatternCall::Condition& condition : call.conditions) {
    const std::size_t defined = pattern.find(condition.variable).value_or(pattern.variables);
    if (defined >= pattern.variables)
      fail(ERRCODE_UNDEFINED_OBJECT, "a condition is not for a pattern variable",
           "Write a MATCH_RECOGNIZE clause.");
    for (const int number : columns_read_by(condition.test)) {
      const Term& term = call.terms[number];
      const std::optional<Reading> reading = reading_of(term, variables_of(term.variable), defined);
      if (reading) rules.readings.push_back(*reading);
      if (reading || reads(term, Term::kMatchNumber)) rules.reads_match.set(defined);
      if (reading || term.moved != 0) reads_other_rows.set(defined);
    }
  }
  for (const pg::Array<Term>& terms : {call.terms, call.results}) {
    for (const Term& term : terms) rows_before = std::max(rows_before, -term.moved);
  }
  const bool numbers_matches = reads_match_number(call.terms) || reads_match_number(call.results);
  counts = numbers_matches || automaton.has(Step::Kind::kAtStart);
  rules.runs_side_by_side =
      is_on_stream && rules.skip == Skip::kToNextRow && !numbers_matches && !rules.shows_unmatched;
}

engine::Variables PatternProgram::variables_of(std::string_view name) const {
  engine::Variables variables;
  if (name.empty()) return variables.set();
  const std::optional<std::size_t> found = pattern.find(name);
  if (!found)
    fail(ERRCODE_UNDEFINED_OBJECT, "a column is not of a pattern variable",
         "Write a MATCH_RECOGNIZE clause.");
  for (const std::size_t member : pattern.names[*found].members) variables.set(member);
  return variables;
}

}  // namespace weir::runtime
