// Parses the part of XPath 1.0 that xml_filters.h can run, to a condition on the document's root.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "engine/no_postgres.h"

namespace weir::engine {

inline constexpr std::size_t kMaxPathBytes = 8192;
inline constexpr int kMaxPathNesting = 32;  // of brackets and parentheses
inline constexpr int kMaxPathSteps = 256;

class XmlPathError : public std::runtime_error {
 public:
  enum class Kind { kSyntax, kUnsupported, kLimit };
  XmlPathError(Kind kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}
  [[nodiscard]] Kind kind() const { return kind_; }

 private:
  Kind kind_;
};

// The two parts of a node's name count as leaves under it, which local-name() and namespace-uri()
// select.
enum class XmlNode : std::uint8_t { kElement, kAttribute, kText, kLocalName, kNamespace };

struct XmlStep {
  bool is_deep = false;  // it follows //
  XmlNode node = XmlNode::kElement;
  std::optional<std::string> uri;    // none matches any
  std::optional<std::string> local;  // likewise
};

// What may be true of a node. Steps have no predicates: a/b[p]/c is "some a/b holds p and has a c".
struct XmlCondition {
  enum class Op : std::uint8_t {
    // Of the operands.
    kAnd,
    kOr,
    kNot,
    // Some node that the steps select exists, meets the one operand, or compares so with the text
    // or the number.
    kExists,
    kHolds,
    kTextEquals,
    kTextDiffers,
    kEquals,
    kDiffers,
    kLess,
    kAtMost,
    kGreater,
    kAtLeast,
    // The first such node's string, or the empty one, is so related to the text.
    kContains,
    kStartsWith,
    kNormalizesTo,
  };

  Op op = Op::kExists;
  std::vector<XmlStep> steps = {};
  std::string text = {};
  double number = 0;
  std::vector<XmlCondition> operands = {};
};

// URIs by prefix.
using XmlPrefixes = std::map<std::string, std::string, std::less<>>;

// All strings are UTF-8. Throws XmlPathError.
XmlCondition parse_xml_path(std::string_view path, const XmlPrefixes& prefixes);

// XPath's number(), which gives NaN for what is not one, and its normalize-space().
double xml_number(std::string_view text);
std::string normalize_space(std::string_view text);

}  // namespace weir::engine
