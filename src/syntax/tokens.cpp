#include "syntax/tokens.h"

namespace weir::syntax {

Tokens::Tokens(Lexer statement) {
  do {
    tokens_.push_back(statement.next());
  } while (!tokens_.back().ends_statement());

  std::vector<Place> open;
  const auto close = [&](Place end) {
    item_ends_[open.back()] = end;
    open.pop_back();
  };
  const auto in_case = [&] { return !open.empty() && tokens_[open.back()].is("case"); };
  for (Place place = 0; place < size(); ++place) {
    const Token& token = tokens_[place];
    item_ends_.push_back(token.opens_group() ? size() : place + 1);
    if (token.closes_group()) {
      while (in_case()) open.pop_back();
      if (!open.empty()) close(place + 1);
    } else if (token.opens_group()) {
      open.push_back(place);
    } else if (!at(place - 1, {".", "as"})) {
      if (token.is("case")) open.push_back(place);
      if (token.is("end") && in_case()) close(place + 1);
    }
  }
}

bool Tokens::at(Place place, std::string_view phrase) const {
  for (; !phrase.empty(); ++place) {
    const std::string_view spelling = phrase.substr(0, phrase.find(' '));
    if (!(*this)[place].is(spelling)) return false;
    phrase.remove_prefix(std::min(phrase.size(), spelling.size() + 1));
  }
  return true;
}

bool Tokens::at(Place place, Phrases phrases) const {
  return std::any_of(phrases.begin(), phrases.end(),
                     [&](std::string_view phrase) { return at(place, phrase); });
}

bool Tokens::follows_operand(Place place) const {
  const Token& last = (*this)[place - 1];
  if (last.kind == TokenKind::kSymbol) return last.closes_group();
  return at(place - 2, {".", "as"}) ||
         !at(place - 1,
             {"select", "distinct", "from", "join", "on",   "where",   "by",     "having",
              "as",     "and",      "or",   "not",  "is",   "like",    "ilike",  "between",
              "case",   "when",     "then", "else", "only", "lateral", "collate"});
}

bool Tokens::at_later_clause(Place place) const {
  return at(place, {"group by", "having", "window", "order by", "limit", "offset", "fetch", "for",
                    "union", "intersect", "except", "on conflict", "returning"}) ||
         (at(place, "with") && !at(place, {"with time", "with ordinality"}));
}

std::vector<Range> Tokens::split(Range list) const {
  std::vector<Range> parts{{list.begin, list.begin}};
  for (Place place = list.begin; place < list.end; place = after_item(place)) {
    if (at(place, ",")) {
      parts.push_back({place + 1, place + 1});
    } else {
      parts.back().end = after_item(place);
    }
  }
  return parts;
}

Place Tokens::place_of(std::size_t offset) const {
  return std::ranges::lower_bound(tokens_, offset, {}, &Token::offset) - tokens_.begin();
}

}  // namespace weir::syntax
