// Many XPath filters as one automaton, which finds those that a document matches in one pass.
//
// Going down, a trie of all the filters' steps gives each node the *states* that select it. Coming
// up, what was found under a node passes back along those steps, as *findings*: that a term is
// true, or a summary of the values at the end of a *route*. Equal parts of filters are one *term*,
// and a term is evaluated only when a finding wakes it. Of a conjunction only the rarest part does
// so, and values find their terms in an index, so a filter that is far from matching costs nothing.
#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "engine/xml/xml_path.h"

namespace weir::engine {

class XmlFilters {
 public:
  // Of states, terms and bytes of the strings searched for, together.
  static constexpr std::size_t kMaxParts = 2'000'000;

  // Calls `next` until it gives nothing. Filters are numbered from 0, in that order. Throws
  // std::length_error past kMaxParts.
  explicit XmlFilters(const std::function<std::optional<XmlCondition>()>& next);

  // The filters that match, in order. `poll` is called now and then, and may throw. Throws
  // XmlError.
  [[nodiscard]] std::vector<std::uint32_t> match(std::string_view document,
                                                 void (*poll)() = nullptr) const;

  // An estimate.
  [[nodiscard]] std::size_t bytes() const { return 256 * (states_.size() + terms_.size()); }

 private:
  class Builder;
  class Run;

  using Op = XmlCondition::Op;
  using Id = std::uint32_t;
  static constexpr Id kNone = std::numeric_limits<Id>::max();
  static constexpr Id kRoot = 0;

  // As // leads to a loop, which stays active in all the elements below, every step is to a child.
  struct State {
    Id parent = kNone;
    Id loop = kNone;
    bool is_loop = false;
    bool needs_value = false;
    unsigned leads_to = 0;           // a bit for each XmlNode
    std::vector<Id> routes = {};     // that end here
    std::vector<Id> sleepless = {};  // kHolds terms here that can be true with nothing found
  };

  struct Threshold {
    double number;
    Id term;
  };

  // From the state at which terms are evaluated to the one whose nodes they are about.
  struct Route {
    Id summary = kNone;  // the kExists term, under which the values are summarized
    bool is_summarized = false;
    unsigned ops = 0;  // a bit for each Op of its terms
    // Terms that wake others, by what the summary must have.
    std::vector<Id> by_presence = {};
    std::vector<Threshold> by_greatest = {};  // ascending
    std::vector<Threshold> by_least = {};     // descending
    Id contained = kNone;                     // a root in letters_
    Id prefixes = kNone;                      // likewise
  };

  struct Term {
    Op op = Op::kExists;
    Id from = kNone;  // the state of the nodes that it is true or false of
    Id to = kNone;
    Id route = kNone;
    std::string text = {};
    double number = 0;
    std::vector<Id> operands = {};
    std::vector<Id> wakes = {};               // kHolds terms, whose operand it is in
    std::vector<std::uint32_t> filters = {};  // that it is the whole of
  };

  struct NameTest {
    XmlNode node;
    std::optional<std::string> uri;
    std::optional<std::string> local;
  };

  using Part = std::optional<std::string_view>;
  using Edges = std::unordered_map<std::uint64_t, Id>;
  // What a hash finds has yet to be compared.
  using ByHash = std::unordered_multimap<std::uint64_t, Id>;

  static constexpr unsigned bit(auto member) { return 1U << static_cast<unsigned>(member); }
  static std::uint64_t edge(Id from, Id label) { return std::uint64_t{from} << 32U | label; }
  static Id follow(const Edges& edges, Id from, Id label);
  static std::uint64_t name_hash(XmlNode node, Part uri, Part local);
  static std::uint64_t value_hash(Id route, Op op, std::string_view text, double number);
  [[nodiscard]] Id find_name(XmlNode node, Part uri, Part local) const;
  [[nodiscard]] Id find_value(Id route, Op op, std::string_view text, double number = 0) const;

  std::vector<State> states_;
  std::vector<Route> routes_;
  std::vector<Term> terms_;
  std::vector<NameTest> names_;
  ByHash names_by_hash_;
  ByHash terms_by_value_;
  Edges steps_;              // by state and name test
  Edges letters_;            // tries of the strings searched for, by node and byte
  std::vector<Id> spelled_;  // by node of those: the term whose string ends there
};

}  // namespace weir::engine
