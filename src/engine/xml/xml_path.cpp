#include "engine/xml/xml_path.h"

#include <algorithm>
#include <charconv>
#include <limits>
#include <utility>

namespace weir::engine {
namespace {

using Kind = XmlPathError::Kind;
using Op = XmlCondition::Op;

constexpr std::string_view kSpaces = " \t\r\n";
constexpr std::string_view kXmlNamespace = "http://www.w3.org/XML/1998/namespace";

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool begins_name(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' || (c & 0x80) != 0;
}
bool continues_name(char c) { return begins_name(c) || is_digit(c) || c == '-' || c == '.'; }

// How many bytes at the start of the text are a number without a sign.
std::size_t read_number(std::string_view text, double& number) {
  if (text.empty() || !(is_digit(text[0]) || text[0] == '.')) return 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  const std::string_view digits(text.begin(), end);
  if (error == std::errc::result_out_of_range) {
    const bool has_exponent = digits.find_first_of("eE") != std::string_view::npos;
    const bool is_tiny = has_exponent ? digits.find('-') != std::string_view::npos
                                      : digits[digits.find_first_not_of('0')] == '.';
    number = is_tiny ? 0 : std::numeric_limits<double>::infinity();
  }
  return digits.size();
}

XmlCondition combine(Op op, std::vector<XmlCondition> operands) {
  if (operands.size() == 1 && op != Op::kNot) return std::move(operands[0]);
  return {.op = op, .operands = std::move(operands)};
}

XmlCondition negate(XmlCondition operand) {
  XmlCondition result{.op = Op::kNot};
  result.operands.push_back(std::move(operand));
  return result;
}

// That the condition is true of some node which the step selects.
XmlCondition below(XmlStep step, XmlCondition condition) {
  if (condition.op < Op::kExists || condition.op >= Op::kContains) {
    XmlCondition holds{.op = Op::kHolds};
    holds.operands.push_back(std::move(condition));
    condition = std::move(holds);
  }
  condition.steps.insert(condition.steps.begin(), std::move(step));
  return condition;
}

struct FilteredStep {
  XmlStep step;
  std::vector<XmlCondition> predicates;
};
using Path = std::vector<FilteredStep>;

// That the path selects a node of which `test` is true.
XmlCondition some(Path path, XmlCondition test) {
  for (; !path.empty(); path.pop_back()) {
    std::vector<XmlCondition>& all = path.back().predicates;
    if (test.op != Op::kExists || !test.steps.empty() || all.empty())
      all.push_back(std::move(test));
    test = below(std::move(path.back().step), combine(Op::kAnd, std::move(all)));
  }
  return test;
}

// One side of a comparison.
struct Operand {
  enum class Form { kPath, kName, kNormalized, kText, kNumber, kCondition };
  Form form = Form::kPath;
  Path path = {};
  XmlCondition value = {};  // the condition, or a holder of the text or the number

  [[nodiscard]] bool is_literal() const { return form == Form::kText || form == Form::kNumber; }
};
using Form = Operand::Form;

struct Comparison {
  std::string_view symbol;
  Op op;
  Op mirrored;
};
constexpr Comparison kComparisons[] = {
    {"=", Op::kEquals, Op::kEquals},   {"!=", Op::kDiffers, Op::kDiffers},
    {"<=", Op::kAtMost, Op::kAtLeast}, {"<", Op::kLess, Op::kGreater},
    {">=", Op::kAtLeast, Op::kAtMost}, {">", Op::kGreater, Op::kLess}};

class Parser {
 public:
  Parser(std::string_view text, const XmlPrefixes& prefixes) : text_(text), prefixes_(prefixes) {}

  XmlCondition filter() {
    std::vector<XmlCondition> branches;
    do {
      if (peek() == '(') unsupported("a parenthesis outside a predicate");
      branches.push_back(some(path_from_root(), {}));
    } while (take("|"));
    if (peek() != '\0' || at_ < text_.size()) {
      if (comparison() != nullptr || take_word("and") || take_word("or"))
        unsupported("an operator outside a predicate");
      unexpected("the end of the path");
    }
    return combine(Op::kOr, std::move(branches));
  }

 private:
  Path path_from_root() {
    if (take("//")) return path(true);
    if (take("/") && (peek() == '\0' || peek() == '|')) return {};
    return path(false);
  }

  Path path(bool is_deep) {
    Path steps;
    do {
      if (looking_at("..")) unsupported("the parent step ..");
      if (take(".")) {
        if (is_deep) unsupported("the step . after //");
      } else {
        steps.push_back(step(is_deep));
      }
      is_deep = take("//");
    } while (is_deep || take("/"));
    return steps;
  }

  FilteredStep step(bool is_deep) {
    if (++steps_ > kMaxPathSteps)
      fail(Kind::kLimit, "the path has more than " + std::to_string(kMaxPathSteps) + " steps");
    FilteredStep result;
    XmlStep& step = result.step;
    step.is_deep = is_deep;
    if (take("@") || take_word("attribute", "::")) {
      step.node = XmlNode::kAttribute;
    } else if (take_word("descendant", "::")) {
      step.is_deep = true;
    } else {
      take_word("child", "::");
    }
    if (step.node == XmlNode::kElement && take_word("text", "(")) {
      expect(")");
      step.node = XmlNode::kText;
    } else if (!take("*")) {
      name_test(step);
    }
    while (take("[")) result.predicates.push_back(enclosed("]"));
    return result;
  }

  void name_test(XmlStep& step) {
    if (peek() == '$') unsupported("a variable");
    const std::size_t start = at_;
    std::string_view local = name();
    if (local.empty()) unexpected("a step");
    step.uri = "";
    if (next() == ':' && !looking_at("::")) {
      const auto found = prefixes_.find(local);
      if (found == prefixes_.end() && local != "xml") {
        at_ = start;
        fail(Kind::kSyntax, "namespace prefix \"" + std::string(local) + "\" is not defined");
      }
      step.uri = local == "xml" ? kXmlNamespace : found->second;
      ++at_;
      if (next() == '*' && take("*")) return;
      local = name();
      if (local.empty()) unexpected("a name");
    }
    if (const bool is_axis = looking_at("::"); is_axis || peek() == '(') {
      at_ = start;
      unsupported(is_axis ? "the axis " + std::string(local) : std::string(local) + "() as a step");
    }
    step.local = local;
  }

  // After an opening bracket or parenthesis.
  XmlCondition enclosed(std::string_view closer) {
    if (++nesting_ > kMaxPathNesting) {
      fail(Kind::kLimit,
           "the path is nested more than " + std::to_string(kMaxPathNesting) + " deep");
    }
    std::vector<XmlCondition> alternatives;
    do {
      std::vector<XmlCondition> all;
      do {
        all.push_back(test());
      } while (take_word("and"));
      alternatives.push_back(combine(Op::kAnd, std::move(all)));
    } while (take_word("or"));
    if (peek() == '|') unsupported("a union inside a predicate");
    if (comparison() != nullptr) unsupported("a chain of comparisons");
    if (peek() == '/' || peek() == '[') unsupported("a step after a parenthesis or a literal");
    expect(closer);
    --nesting_;
    return combine(Op::kOr, std::move(alternatives));
  }

  XmlCondition test() {
    Operand left = operand();
    const Comparison* how = comparison();
    if (how == nullptr) {
      if (left.form == Form::kPath) return some(std::move(left.path), {});
      if (left.form == Form::kCondition) return std::move(left.value);
      if (left.form == Form::kNumber) unsupported("a position");
      if (left.form == Form::kText) unsupported("a string as a condition");
      return compare(std::move(left), Op::kDiffers, {.form = Form::kText});
    }
    Operand right = operand();
    if (left.is_literal()) return compare(std::move(right), how->mirrored, left);
    return compare(std::move(left), how->op, right);
  }

  XmlCondition compare(Operand subject, Op op, const Operand& literal) {
    if (subject.is_literal() || subject.form == Form::kCondition || !literal.is_literal())
      unsupported("a comparison that is not of a path with a literal");
    const bool of_texts = literal.form == Form::kText && (op == Op::kEquals || op == Op::kDiffers);
    if (subject.form == Form::kNormalized) {
      if (!of_texts) unsupported("a numeric comparison of normalize-space()");
      XmlCondition same = of_first(Op::kNormalizesTo, std::move(subject.path), literal.value.text);
      if (op == Op::kEquals) return same;
      return negate(std::move(same));
    }
    XmlCondition leaf{.op = op};
    if (of_texts) {
      leaf.op = op == Op::kEquals ? Op::kTextEquals : Op::kTextDiffers;
      leaf.text = literal.value.text;
    } else {
      leaf.number =
          literal.form == Form::kText ? xml_number(literal.value.text) : literal.value.number;
    }
    return some(std::move(subject.path), std::move(leaf));
  }

  XmlCondition of_first(Op op, Path path, const std::string& text) {
    XmlCondition result{.op = op, .text = text};
    for (FilteredStep& each : path) {
      if (!each.predicates.empty()) unsupported("a predicate in a function's argument");
      result.steps.push_back(std::move(each.step));
    }
    return result;
  }

  Operand operand() {
    Operand result = primary();
    if (const char c = peek();
        c == '+' || c == '-' || c == '*' || take_word("div") || take_word("mod")) {
      unsupported("arithmetic");
    }
    return result;
  }

  Operand primary() {
    if (take("(")) return {.form = Form::kCondition, .value = enclosed(")")};
    if (take_word("not", "(")) return {.form = Form::kCondition, .value = negate(enclosed(")"))};
    if (take_word("contains", "(")) return search(Op::kContains);
    if (take_word("starts-with", "(")) return search(Op::kStartsWith);
    if (take_word("normalize-space", "(")) {
      Operand result{.form = Form::kNormalized};
      if (peek() != ')') result.path = subject();
      expect(")");
      return result;
    }
    if (peek() == '"' || peek() == '\'') return {.form = Form::kText, .value = {.text = quoted()}};
    const bool is_negative = take("-");
    double number = 0;
    skip_spaces();
    if (const std::size_t size = read_number(text_.substr(at_), number); size > 0) {
      at_ += size;
      return {.form = Form::kNumber, .value = {.number = is_negative ? -number : number}};
    }
    if (is_negative) unsupported("arithmetic");
    Operand result{.path = subject()};
    if (!result.path.empty() && result.path.back().step.node >= XmlNode::kLocalName)
      result.form = Form::kName;
    return result;
  }

  // A relative path, or a part of the node's name.
  Path subject() {
    if (const bool is_local = take_word("local-name", "(");
        is_local || take_word("namespace-uri", "(")) {
      take(".");
      if (!take(")")) unsupported("the name of another node");
      Path part(1);
      part[0].step.node = is_local ? XmlNode::kLocalName : XmlNode::kNamespace;
      return part;
    }
    if (peek() == '/') unsupported("an absolute path inside a predicate");
    if (peek() == '"' || peek() == '\'') unsupported("a literal as a function's first argument");
    const std::size_t start = at_;
    const std::string function(name());
    const bool is_call = !function.empty() && function != "text" && peek() == '(';
    at_ = start;
    if (is_call) unsupported("the function " + function + "() here");
    return path(false);
  }

  Operand search(Op op) {
    Path where = subject();
    expect(",");
    if (peek() != '"' && peek() != '\'') unsupported("a search for anything but a string literal");
    XmlCondition condition = of_first(op, std::move(where), quoted());
    expect(")");
    return {.form = Form::kCondition, .value = std::move(condition)};
  }

  std::string quoted() {
    const std::size_t end = text_.find(text_[at_], at_ + 1);
    if (end == std::string_view::npos) fail(Kind::kSyntax, "a string is not closed");
    const std::size_t start = std::exchange(at_, end + 1) + 1;
    return std::string(text_.substr(start, end - start));
  }

  const Comparison* comparison() {
    for (const Comparison& each : kComparisons) {
      if (take(each.symbol)) return &each;
    }
    return nullptr;
  }

  std::string_view name() {
    const std::size_t start = at_;
    if (begins_name(next())) {
      for (; continues_name(next()); ++at_) refuse_typography();
    }
    return text_.substr(start, at_ - start);
  }

  // Curly quotes and no-break spaces come with pasted text, and are in no name of any document.
  void refuse_typography() const {
    const std::string_view rest = text_.substr(at_);
    if (rest.starts_with("\u00A0") ||
        (rest.starts_with("\xE2\x80") && !rest.starts_with("\u200C") &&
         !rest.starts_with("\u200D") && !rest.starts_with("\u203F"))) {
      fail(Kind::kSyntax, "a typographic quote, dash or space cannot be in a name");
    }
  }

  // A whole name, and then `follower`; or nothing.
  bool take_word(std::string_view word, std::string_view follower = "") {
    skip_spaces();
    const std::size_t start = at_;
    if (name() == word && take(follower)) return true;
    at_ = start;
    return false;
  }

  void skip_spaces() { at_ = std::min(text_.find_first_not_of(kSpaces, at_), text_.size()); }
  [[nodiscard]] char next() const { return at_ < text_.size() ? text_[at_] : '\0'; }
  char peek() {
    skip_spaces();
    return next();
  }
  bool looking_at(std::string_view symbol) {
    skip_spaces();
    return text_.substr(at_).starts_with(symbol);
  }
  bool take(std::string_view symbol) {
    if (!looking_at(symbol)) return false;
    at_ += symbol.size();
    return true;
  }
  void expect(std::string_view symbol) {
    if (!take(symbol)) unexpected("\"" + std::string(symbol) + "\"");
  }

  [[noreturn]] void unexpected(const std::string& wanted) const {
    fail(Kind::kSyntax, "expected " + wanted);
  }
  [[noreturn]] void unsupported(const std::string& what) const {
    fail(Kind::kUnsupported, what + " is not supported");
  }
  [[noreturn]] void fail(Kind kind, const std::string& message) const {
    const auto characters =
        std::ranges::count_if(text_.substr(0, at_), [](char c) { return (c & 0xC0) != 0x80; });
    throw XmlPathError(kind, message + ", at character " + std::to_string(characters + 1));
  }

  std::string_view text_;
  const XmlPrefixes& prefixes_;
  std::size_t at_ = 0;
  int nesting_ = 0;
  int steps_ = 0;
};

}  // namespace

XmlCondition parse_xml_path(std::string_view path, const XmlPrefixes& prefixes) {
  if (path.size() > kMaxPathBytes) {
    throw XmlPathError(Kind::kLimit,
                       "the path is longer than " + std::to_string(kMaxPathBytes) + " bytes");
  }
  return Parser(path, prefixes).filter();
}

double xml_number(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(kSpaces), text.size()));
  const bool is_negative = text.starts_with('-');
  if (is_negative) text.remove_prefix(1);
  double number = 0;
  const std::size_t size = read_number(text, number);
  if (size == 0 || text.find_first_not_of(kSpaces, size) != std::string_view::npos)
    return std::numeric_limits<double>::quiet_NaN();
  return is_negative ? -number : number;
}

std::string normalize_space(std::string_view text) {
  std::string result;
  for (std::size_t start = 0, end = 0;
       (start = text.find_first_not_of(kSpaces, end)) != std::string_view::npos;) {
    end = text.find_first_of(kSpaces, start);
    result.append(result.empty() ? "" : " ").append(text.substr(start, end - start));
  }
  return result;
}

}  // namespace weir::engine
