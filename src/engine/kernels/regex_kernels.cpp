#include "engine/kernels/regex_kernels.h"

#include <bitset>
#include <vector>

#include "engine/value_bytes.h"

namespace weir::engine {
namespace {

using Text = std::string_view;
using Characters = std::bitset<128>;

bool is_ascii(Text text) {
  unsigned char bits = 0;
  for (const char byte : text) bits |= static_cast<unsigned char>(byte);
  return bits < 0x80;
}

Characters range(char first, char last) {
  Characters characters;
  for (std::size_t i = static_cast<unsigned char>(first); i <= static_cast<unsigned char>(last);
       ++i)
    characters.set(i);
  return characters;
}

Characters one(char character) { return range(character, character); }
Characters alphanumerics() { return range('0', '9') | range('A', 'Z') | range('a', 'z'); }

struct Atom {
  Characters characters;
  bool repeats = false;  // any number of times, or else once. A + is one of each.
};

struct Pattern {
  std::vector<Atom> atoms;
  std::size_t group_begin = 0;  // the atoms whose match is wanted
  std::size_t group_end = 0;
  bool at_start = false;
  bool at_end = false;
};

// Its methods give nothing for what is not understood, which may or may not be valid.
class Parser {
 public:
  explicit Parser(Text source) : rest_(source) {}

  std::optional<Pattern> parse() {
    pattern_.at_start = take('^');
    if (!sequence()) return std::nullopt;
    const bool has_group = take('(');
    if (has_group) {
      pattern_.group_begin = pattern_.atoms.size();
      if (!sequence() || !take(')')) return std::nullopt;
    }
    pattern_.group_end = pattern_.atoms.size();
    if (has_group && !sequence()) return std::nullopt;
    pattern_.at_end = take('$');
    if (!rest_.empty()) return std::nullopt;
    return pattern_;
  }

 private:
  bool take(char character) {
    if (!rest_.starts_with(character)) return false;
    rest_.remove_prefix(1);
    return true;
  }

  std::optional<char> take_except(Text special) {
    if (rest_.empty() || special.find(rest_.front()) != Text::npos) return std::nullopt;
    const char character = rest_.front();
    rest_.remove_prefix(1);
    return character;
  }

  bool sequence() {
    while (!rest_.empty() && Text("()$").find(rest_.front()) == Text::npos) {
      const std::optional<Characters> characters = atom();
      if (!characters) return false;
      const bool is_optional = take('*');
      if (!is_optional) pattern_.atoms.push_back({*characters, false});
      if (is_optional || take('+')) pattern_.atoms.push_back({*characters, true});
    }
    return true;
  }

  std::optional<Characters> atom() {
    if (take('.')) return ~Characters();
    if (take('[')) return bracket();
    if (take('\\')) return escape();
    const std::optional<char> literal = take_except("*+?{}|^]");
    return literal ? std::optional(one(*literal)) : std::nullopt;
  }

  std::optional<Characters> escape() {
    if (take('d')) return range('0', '9');
    if (take('w')) return alphanumerics() | one('_');
    const std::optional<char> literal = take_except("");
    if (!literal || (one(*literal) & alphanumerics()).any()) return std::nullopt;
    return one(*literal);
  }

  std::optional<Characters> bracket() {
    constexpr Text kSpecial = "[]\\-";
    const bool negated = take('^');
    Characters characters;
    do {
      if (rest_.starts_with("-]") && take('-')) {
        characters |= one('-');
        continue;
      }
      const std::optional<char> first = take_except(kSpecial);
      const std::optional<char> last =
          !rest_.starts_with("-]") && take('-') ? take_except(kSpecial) : first;
      if (!first || !last || *first > *last) return std::nullopt;
      characters |= range(*first, *last);
    } while (!take(']'));
    return negated ? ~characters : characters;
  }

  Text rest_;
  Pattern pattern_;
};

// Whether an atom that repeats can always take all that it matches.
bool never_goes_back(const std::vector<Atom>& atoms) {
  Characters following;
  for (auto atom = atoms.rbegin(); atom != atoms.rend(); ++atom) {
    if (atom->repeats && (atom->characters & following).any()) return false;
    following = atom->repeats ? following | atom->characters : atom->characters;
  }
  return true;
}

// Moves `place` past what the atoms match, or as far as they do.
bool advance(std::span<const Atom> atoms, Text text, std::size_t& place) {
  for (const Atom& atom : atoms) {
    const auto fits = [&] {
      return place < text.size() && atom.characters[static_cast<unsigned char>(text[place])];
    };
    if (atom.repeats) {
      while (fits()) ++place;
    } else {
      if (!fits()) return false;
      ++place;
    }
  }
  return true;
}

// Gives `found(group)` for the first match, or `missing`. It declines a text on which the failed
// attempts add up to more than a few passes.
template <typename Found>
Answer search(const Pattern& pattern, Text text, Answer missing, Found found) {
  if (!is_ascii(text)) return Answer::declined();
  const std::span atoms(pattern.atoms);
  const std::span before = atoms.first(pattern.group_begin);
  const std::span group = atoms.first(pattern.group_end).subspan(pattern.group_begin);
  const std::span after = atoms.subspan(pattern.group_end);
  const Characters leading =
      atoms.empty() || atoms[0].repeats ? ~Characters() : atoms[0].characters;
  std::size_t wasted = 0;
  for (std::size_t start = 0; start <= (pattern.at_start ? 0 : text.size()); ++start) {
    if (start < text.size() && !leading[static_cast<unsigned char>(text[start])]) continue;
    std::size_t place = start;
    bool matches = advance(before, text, place);
    const std::size_t begin = place;
    matches = matches && advance(group, text, place);
    const std::size_t end = place;
    if (matches && advance(after, text, place) && (!pattern.at_end || place == text.size()))
      return found(text.substr(begin, end - begin));
    wasted += place - start;
    if (wasted > 16 * text.size()) return Answer::declined();
  }
  return missing;
}

std::optional<Pattern> parse(Text source) {
  constexpr std::size_t kLongest = 256;
  if (source.size() > kLongest || !is_ascii(source)) return std::nullopt;
  std::optional<Pattern> pattern = Parser(source).parse();
  return pattern && never_goes_back(pattern->atoms) ? pattern : std::nullopt;
}

}  // namespace

UnaryKernel regex_test_kernel(std::string_view pattern, bool negated) {
  const std::optional<Pattern> parsed = parse(pattern);
  if (!parsed) return {};
  return [regex = *parsed, miss = Word{negated ? 1U : 0U}](const UnaryCall& call) {
    call.answer([&](Word text) {
      return search(regex, payload(text), {miss}, [&](Text) { return Answer{miss ^ 1U}; });
    });
  };
}

UnaryKernel regex_substring_kernel(std::string_view pattern) {
  const std::optional<Pattern> parsed = parse(pattern);
  if (!parsed) return {};
  return [regex = *parsed](const UnaryCall& call) {
    call.answer([&](Word text) {
      return search(regex, payload(text), Answer::null(), [&](Text group) {
        return Answer{value_from_bytes({Layout::Kind::kVarlena}, group, call.arena)};
      });
    });
  };
}

}  // namespace weir::engine
