// Builds the automaton, which xml_filters_run.cpp runs.
#include "engine/xml/xml_filters.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <stdexcept>
#include <utility>

#include "engine/hashing.h"

namespace weir::engine {
namespace {

template <typename T>
std::uint32_t append(std::vector<T>& all, T value) {
  all.push_back(std::move(value));
  return static_cast<std::uint32_t>(all.size() - 1);
}

}  // namespace

class XmlFilters::Builder {
 public:
  explicit Builder(XmlFilters& filters) : out_(filters) { out_.states_.emplace_back(); }

  void add(const XmlCondition& filter, std::uint32_t number) {
    const Id operand = term(filter, kRoot);
    const Id whole = intern({.op = Op::kHolds, .from = kRoot, .to = kRoot, .operands = {operand}});
    out_.terms_[whole].filters.push_back(number);
    if (out_.states_.size() + out_.terms_.size() + letters_ > kMaxParts) {
      throw std::length_error("the XML filters have more than " + std::to_string(kMaxParts) +
                              " distinct parts");
    }
  }

  // Only now is it known which parts are rare. A term comes after its operands.
  void finish() {
    costs_.reserve(out_.terms_.size());
    for (Id id = 0; id < out_.terms_.size(); ++id) {
      costs_.push_back(cost(id));
      const Term& each = out_.terms_[id];
      if (each.op != Op::kHolds) continue;
      if (std::isinf(costs_[each.operands[0]])) {
        out_.states_[each.to].sleepless.push_back(id);
      } else {
        wake_by(each.operands[0], id);
      }
    }
    for (Route& route : out_.routes_) {
      std::ranges::sort(route.by_greatest, std::less(), &Threshold::number);
      std::ranges::sort(route.by_least, std::greater(), &Threshold::number);
    }
  }

 private:
  Id term(const XmlCondition& condition, Id from) {
    // Adding zero makes -0 into 0.
    Term made{.op = condition.op,
              .from = from,
              .to = from,
              .text = condition.text,
              .number = condition.number + 0.0};
    for (const XmlStep& step : condition.steps) made.to = state_after(made.to, step);
    for (const XmlCondition& operand : condition.operands)
      made.operands.push_back(term(operand, made.to));
    std::ranges::sort(made.operands);
    if (made.operands.empty()) made.route = route_for(made);
    return intern(std::move(made));
  }

  Id state_after(Id state, const XmlStep& step) {
    std::vector<State>& states = out_.states_;
    if (step.is_deep) {
      if (states[state].loop == kNone) {
        const Id loop = append(states, {.parent = state, .is_loop = true});
        states[state].loop = loop;
      }
      state = states[state].loop;
    }
    Id name = out_.find_name(step.node, step.uri, step.local);
    if (name == kNone) {
      name = append(out_.names_, {step.node, step.uri, step.local});
      out_.names_by_hash_.emplace(name_hash(step.node, step.uri, step.local), name);
    }
    states[state].leads_to |= bit(step.node);
    const auto [place, is_new] = out_.steps_.try_emplace(edge(state, name));
    if (is_new) place->second = append(states, {.parent = state});
    return place->second;
  }

  Id route_for(const Term& test) {
    const auto [place, is_new] = routes_.try_emplace(edge(test.from, test.to));
    if (is_new) {
      const Id made = place->second = append(out_.routes_, {});
      out_.routes_[made].summary =
          intern({.op = Op::kExists, .from = test.from, .to = test.to, .route = made});
      out_.states_[test.to].routes.push_back(made);
      ranges_.push_back(0);
    }
    Route& route = out_.routes_[place->second];
    route.ops |= bit(test.op);
    route.is_summarized |= test.op != Op::kTextEquals && test.op != Op::kEquals;
    out_.states_[test.to].needs_value |= test.op != Op::kExists;
    return place->second;
  }

  Id intern(Term made) {
    const auto number = std::bit_cast<std::uint64_t>(made.number);
    std::uint64_t hash = value_hash(made.from, made.op, made.text, made.number);
    hash = hash_word(made.to, hash);
    for (const Id operand : made.operands) hash = hash_word(operand, hash);
    for (auto [place, end] = terms_.equal_range(hash); place != end; ++place) {
      const Term& known = out_.terms_[place->second];
      if (known.op == made.op && known.from == made.from && known.to == made.to &&
          known.text == made.text && std::bit_cast<std::uint64_t>(known.number) == number &&
          known.operands == made.operands) {
        return place->second;
      }
    }
    const auto id = static_cast<Id>(out_.terms_.size());
    terms_.emplace(hash, id);
    uses_.push_back(0);
    for (const Id operand : made.operands) ++uses_[operand];
    if (made.op == Op::kTextEquals || made.op == Op::kEquals || made.op == Op::kNormalizesTo)
      out_.terms_by_value_.emplace(value_hash(made.route, made.op, made.text, made.number), id);
    if (is_range(made.op)) ++ranges_[made.route];
    if (made.op == Op::kContains || made.op == Op::kStartsWith) letters_ += made.text.size();
    return append(out_.terms_, std::move(made));
  }

  static bool is_range(Op op) { return op >= Op::kLess && op <= Op::kAtLeast; }

  // A guess at the work that comes of waking by this term. Infinite if it can be true with no
  // finding.
  [[nodiscard]] double cost(Id id) const {
    constexpr double kInfinite = std::numeric_limits<double>::infinity();
    const Term& term = out_.terms_[id];
    const double uses = uses_[id];
    switch (term.op) {
      case Op::kAnd:
        return std::max(uses, costs_[cheapest(term.operands)]);
      case Op::kOr: {
        double sum = 0;
        for (const Id operand : term.operands) sum += costs_[operand];
        return std::max(uses, sum);
      }
      case Op::kNot:
        return kInfinite;
      case Op::kHolds: {
        const double inner = costs_[term.operands[0]];
        return std::max(uses, std::isinf(inner) ? static_cast<double>(kMaxParts) : inner);
      }
      case Op::kTextEquals:
      case Op::kEquals:
        return uses;
      case Op::kContains:
      case Op::kStartsWith:
      case Op::kNormalizesTo:
        return term.text.empty() ? kInfinite : uses;
      case Op::kExists:
        return 2 * uses;
      case Op::kTextDiffers:
      case Op::kDiffers:
        return static_cast<double>(kMaxParts);
      default:
        return 2 * uses + ranges_[term.route];
    }
  }

  [[nodiscard]] Id cheapest(const std::vector<Id>& terms) const {
    return std::ranges::min(terms, {}, [&](Id id) { return costs_[id]; });
  }

  void wake_by(Id id, Id sleeper) {
    Term& term = out_.terms_[id];
    if (term.op == Op::kAnd) return wake_by(cheapest(term.operands), sleeper);
    if (term.op == Op::kOr) {
      for (const Id operand : term.operands) wake_by(operand, sleeper);
      return;
    }
    term.wakes.push_back(sleeper);
    if (term.wakes.size() > 1 || term.route == kNone) return;

    Route& route = out_.routes_[term.route];
    if (term.op == Op::kTextDiffers || term.op == Op::kDiffers) {
      route.by_presence.push_back(id);
    } else if (is_range(term.op) && !std::isnan(term.number)) {
      (term.op >= Op::kGreater ? route.by_greatest : route.by_least).push_back({term.number, id});
    } else if (term.op == Op::kContains || term.op == Op::kStartsWith) {
      spell(term.op == Op::kContains ? route.contained : route.prefixes, term.text, id);
    }
  }

  void spell(Id& root, std::string_view text, Id id) {
    if (root == kNone) root = append(out_.spelled_, kNone);
    Id node = root;
    for (const unsigned char letter : text) {
      const auto [place, is_new] = out_.letters_.try_emplace(edge(node, letter));
      if (is_new) place->second = append(out_.spelled_, kNone);
      node = place->second;
    }
    out_.spelled_[node] = id;
  }

  XmlFilters& out_;
  ByHash terms_;
  Edges routes_;
  std::vector<Id> uses_;       // by term
  std::vector<double> costs_;  // by term
  std::vector<Id> ranges_;     // by route: how many terms bound its values
  std::size_t letters_ = 0;
};

XmlFilters::XmlFilters(const std::function<std::optional<XmlCondition>()>& next) {
  Builder builder(*this);
  for (std::uint32_t number = 0; const std::optional<XmlCondition> filter = next(); ++number)
    builder.add(*filter, number);
  builder.finish();
}

XmlFilters::Id XmlFilters::follow(const Edges& edges, Id from, Id label) {
  const auto found = edges.find(edge(from, label));
  return found == edges.end() ? kNone : found->second;
}

std::uint64_t XmlFilters::name_hash(XmlNode node, Part uri, Part local) {
  const std::uint64_t hash = hash_word(uri ? hash_bytes(*uri) : 0, bit(node));
  return hash_word(local ? hash_bytes(*local) : 0, hash);
}

std::uint64_t XmlFilters::value_hash(Id route, Op op, std::string_view text, double number) {
  const std::uint64_t hash = hash_word(edge(route, bit(op)), hash_bytes(text));
  return hash_word(std::bit_cast<std::uint64_t>(number + 0.0), hash);
}

XmlFilters::Id XmlFilters::find_name(XmlNode node, Part uri, Part local) const {
  for (auto [place, end] = names_by_hash_.equal_range(name_hash(node, uri, local)); place != end;
       ++place) {
    const NameTest& name = names_[place->second];
    if (name.node == node && name.uri == uri && name.local == local) return place->second;
  }
  return kNone;
}

XmlFilters::Id XmlFilters::find_value(Id route, Op op, std::string_view text, double number) const {
  if ((routes_[route].ops & bit(op)) == 0 || text.size() > kMaxPathBytes) return kNone;
  for (auto [place, end] = terms_by_value_.equal_range(value_hash(route, op, text, number));
       place != end; ++place) {
    const Term& term = terms_[place->second];
    if (term.route == route && term.op == op && term.text == text && term.number == number)
      return place->second;
  }
  return kNone;
}

}  // namespace weir::engine
