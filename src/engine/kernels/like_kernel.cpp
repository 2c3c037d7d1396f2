#include "engine/kernels/like_kernel.h"

#include <string>
#include <vector>

namespace weir::engine {
namespace {

using Text = std::string_view;

// Stands for an underscore. No text has this byte.
constexpr char kAnyCharacter = '\0';

// A search can take the product of two lengths, and cannot be cancelled.
constexpr std::size_t kLongestPattern = 256;

// The parts between the percent signs, or none if the pattern ends in an escape.
std::vector<std::string> split(Text pattern) {
  std::vector<std::string> parts(1);
  for (std::size_t i = 0; i < pattern.size(); ++i) {
    if (pattern[i] == '%') {
      parts.emplace_back();
    } else if (pattern[i] == '_') {
      parts.back() += kAnyCharacter;
    } else {
      if (pattern[i] == '\\' && ++i == pattern.size()) return {};
      parts.back() += pattern[i];
    }
  }
  return parts;
}

// The first part is tied to the start and the last to the end. Each of the others is best taken at
// the first place where it fits, so there is no going back.
class Like {
 public:
  Like(std::vector<std::string> parts, bool is_utf8)
      : parts_(std::move(parts)), is_utf8_(is_utf8) {}

  [[nodiscard]] bool matches(Text text) const {
    if (!take_front(text, parts_.front())) return false;
    if (parts_.size() == 1) return text.empty();
    if (!take_back(text, parts_.back())) return false;
    for (std::size_t i = 1; i + 1 < parts_.size(); ++i) {
      if (!take_through(text, parts_[i])) return false;
    }
    return true;
  }

 private:
  [[nodiscard]] bool continues_character(char byte) const {
    return is_utf8_ && (static_cast<unsigned char>(byte) & 0xC0U) == 0x80U;
  }

  void drop_first_character(Text& text) const {
    text.remove_prefix(1);
    while (!text.empty() && continues_character(text.front())) text.remove_prefix(1);
  }

  bool take_front(Text& text, Text part) const {
    for (const char wanted : part) {
      if (text.empty()) return false;
      if (wanted == kAnyCharacter) {
        drop_first_character(text);
      } else {
        if (text.front() != wanted) return false;
        text.remove_prefix(1);
      }
    }
    return true;
  }

  bool take_back(Text& text, Text part) const {
    for (auto wanted = part.rbegin(); wanted != part.rend(); ++wanted) {
      if (*wanted == kAnyCharacter) {
        while (!text.empty() && continues_character(text.back())) text.remove_suffix(1);
      }
      if (text.empty() || (*wanted != kAnyCharacter && text.back() != *wanted)) return false;
      text.remove_suffix(1);
    }
    return true;
  }

  bool take_through(Text& text, Text part) const {
    const Text literal = part.substr(0, part.find(kAnyCharacter));
    for (Text from = text;; drop_first_character(from)) {
      const std::size_t place = from.find(literal);
      if (place == Text::npos) return false;
      from.remove_prefix(place);
      text = from.substr(literal.size());
      if (take_front(text, part.substr(literal.size()))) return true;
      if (from.empty()) return false;
    }
  }

  std::vector<std::string> parts_;
  bool is_utf8_;
};

}  // namespace

UnaryKernel like_kernel(std::string_view pattern, bool negated, bool is_utf8) {
  std::vector<std::string> parts = split(pattern);
  if (parts.empty() || pattern.size() > kLongestPattern) return {};
  return [like = Like(std::move(parts), is_utf8), negated](const UnaryCall& call) {
    call.answer(
        [&](Word text) { return Answer{like.matches(payload(text)) != negated ? 1U : 0U}; });
  };
}

}  // namespace weir::engine
