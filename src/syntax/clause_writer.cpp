#include "syntax/clause_writer.h"

#include <utility>

#include "syntax/error.h"
#include "syntax/quoting.h"
#include "syntax/rewriter.h"

namespace weir::syntax {
namespace {

// A rule may copy an expression several times, and that may hold a clause that does the same.
constexpr std::size_t kMaxRewrittenBytes = 4 * kMaxStatementBytes;
constexpr int kMaxClauseNesting = 50;

}  // namespace

ClauseWriter::ClauseWriter(std::string_view text, Dialect dialect, const Tokens& tokens,
                           const std::vector<Clause>& clauses)
    : text_(text), dialect_(dialect), tokens_(tokens), clauses_(clauses) {
  // Of those that begin at one place, the last holds the others, and so is to be found first.
  for (auto clause = clauses.rbegin(); clause != clauses.rend(); ++clause)
    by_begin_.emplace(clause->begin, *clause);
}

std::string_view ClauseWriter::text_of(Range range) const {
  const std::size_t begin = tokens_[range.begin].offset;
  return range.empty() ? "" : text_.substr(begin, tokens_[range.end - 1].end() - begin);
}

bool ClauseWriter::has_clause_at(Place word) const {
  return std::ranges::binary_search(clauses_, word, {}, &Clause::word);
}

bool ClauseWriter::may_name_relation(const Token& name) {
  if (names_.empty()) {
    for (Place place = 0; place < tokens_.size(); ++place) {
      if (is_plain_name(tokens_[place]) && !tokens_.at(place + 1, "."))
        names_.insert(name_of(tokens_[place]));
    }
  }
  return names_.contains(name_of(name));
}

void ClauseWriter::copy(Range range) {
  if (range.empty()) fail_at(tokens_[range.begin]);
  const auto copy_up_to = [&](Place end) {
    if (end > range.begin) append(text_of({range.begin, end}), {tokens_[range.begin].offset, true});
  };
  auto next = by_begin_.lower_bound(range.begin);
  while (next != by_begin_.end() && next->first < range.end) {
    const Clause& clause = next++->second;
    if (clause.word >= range.end) continue;  // it is being rewritten
    copy_up_to(clause.begin);
    range.begin = rewrite(clause);
    next = by_begin_.lower_bound(range.begin);
  }
  copy_up_to(range.end);
}

void ClauseWriter::copy_in_parentheses(Range range) {
  insert("(", range.begin);
  copy(range);
  insert(")", range.end);
}

void ClauseWriter::insert(std::string_view sql, Place stands_for) {
  append(sql, {tokens_[stands_for].offset, false});
}

std::string ClauseWriter::new_alias() { return "\"weir$" + std::to_string(++aliases_) + '"'; }

StockSql ClauseWriter::finish() && {
  out_.positions.add(out_.text.size(), {text_.size(), false});
  return std::move(out_);
}

void ClauseWriter::append(std::string_view sql, Origin origin) {
  if (out_.text.size() + sql.size() > kMaxRewrittenBytes) {
    throw Error(Fault::kTooLong, origin.offset,
                "statement is longer than " + std::to_string(kMaxRewrittenBytes) +
                    " bytes once it is rewritten",
                "Move part of the statement into a view.");
  }
  if (!out_.text.empty()) out_.text += ' ';
  out_.positions.add(out_.text.size(), origin);
  out_.text += sql;
}

Place ClauseWriter::rewrite(const Clause& clause) {
  if (++depth_ > kMaxClauseNesting) {
    throw Error(Fault::kTooDeep, tokens_[clause.word].offset,
                "MATCH_RECOGNIZE and PREFERRING are nested more than " +
                    std::to_string(kMaxClauseNesting) + " levels deep",
                "Move part of the statement into a view.");
  }
  const auto rule = clause.kind == Clause::Kind::kMatchRecognize ? rewrite_match_recognize
                    : clause.kind == Clause::Kind::kPreferring   ? rewrite_preferring
                                                                 : rewrite_preference_constraint;
  const Place end = rule(*this, clause);
  --depth_;
  return end;
}

void refuse_position(const Tokens& tokens, Range key) {
  if (!key.empty() && tokens[key.begin].kind == TokenKind::kNumber &&
      (key.end == key.begin + 1 || tokens[key.begin + 1].is_name()))
    fail_at(tokens[key.begin], "A key cannot be given by its position here. Name the column.");
}

}  // namespace weir::syntax
