// A statement's tokens by number, for the rules that look back and reorder.
#pragma once

#include <algorithm>
#include <initializer_list>
#include <vector>

#include "syntax/lexer.h"

namespace weir::syntax {

using Place = std::size_t;

struct Range {
  Place begin = 0;
  Place end = 0;

  [[nodiscard]] bool empty() const { return begin == end; }
};

using Phrases = std::initializer_list<std::string_view>;

class Tokens {
 public:
  explicit Tokens(Lexer statement);

  [[nodiscard]] Place size() const { return tokens_.size() - 1; }

  // Beyond either end, it is the token that ends the statement.
  const Token& operator[](Place place) const { return tokens_[std::min(place, size())]; }

  // As for Lexer::accept().
  [[nodiscard]] bool at(Place place, std::string_view phrase) const;
  [[nodiscard]] bool at(Place place, Phrases phrases) const;

  // The place after one token, or after the group or the CASE that it opens.
  [[nodiscard]] Place after_item(Place place) const {
    return place < size() ? item_ends_[place] : size();
  }

  [[nodiscard]] bool at_end_of_group(Place place) const {
    return place >= size() || tokens_[place].closes_group();
  }

  // Whether an expression or a FROM item could end with the token before this one.
  [[nodiscard]] bool follows_operand(Place place) const;

  // Whether a word here begins one of the clauses that can follow WHERE.
  [[nodiscard]] bool at_later_clause(Place place) const;

  [[nodiscard]] bool opens_subquery(Place place) const {
    return at(place, {"( select", "( with", "( values", "( table"});
  }

  // The items from here up to the end of their group, or the first after an operand at which
  // `stops` holds.
  template <typename Stops>
  [[nodiscard]] Range until(Place begin, Stops stops) const {
    Place end = begin;
    while (!at_end_of_group(end) && !(end > begin && follows_operand(end) && stops(end)))
      end = after_item(end);
    return {begin, end};
  }

  // The parts between its commas.
  [[nodiscard]] std::vector<Range> split(Range list) const;

  // The token that starts at this offset, or the next.
  [[nodiscard]] Place place_of(std::size_t offset) const;

 private:
  std::vector<Token> tokens_;
  std::vector<Place> item_ends_;
};

}  // namespace weir::syntax
