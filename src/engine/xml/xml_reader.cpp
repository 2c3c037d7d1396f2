#include "engine/xml/xml_reader.h"

// Without this, the header hides the limits on entity expansion.
#define XML_DTD 1
#include <expat.h>

#include <algorithm>
#include <cstdlib>
#include <exception>
#include <memory>
#include <new>
#include <utility>
#include <vector>

namespace weir::engine {
namespace {

using Kind = XmlError::Kind;

constexpr std::size_t kMaxBytes = std::size_t{1} << 30;
// Comes between a namespace, a local name and a prefix. No document can contain it.
constexpr char kSeparator = '\x01';

// Expat copies a namespace's URI into each name that uses it, so a small document can ask for any
// amount of memory. Its allocator takes no argument of ours, hence the variable.
struct Budget {
  std::size_t left = 0;
  bool exceeded = false;
};
thread_local Budget* current_budget = nullptr;

struct alignas(std::max_align_t) BlockHeader {
  std::size_t size;
};

void* reallocate(void* block, std::size_t size) {
  BlockHeader* header = block == nullptr ? nullptr : static_cast<BlockHeader*>(block) - 1;
  const std::size_t available = current_budget->left + (header == nullptr ? 0 : header->size);
  if (size > available) {
    current_budget->exceeded = true;
    return nullptr;
  }
  header = static_cast<BlockHeader*>(std::realloc(header, sizeof(BlockHeader) + size));
  if (header == nullptr) return nullptr;
  header->size = size;
  current_budget->left = available - size;
  return header + 1;
}

void* allocate(std::size_t size) { return reallocate(nullptr, size); }

void release(void* block) {
  if (block == nullptr) return;
  BlockHeader* header = static_cast<BlockHeader*>(block) - 1;
  current_budget->left += header->size;
  std::free(header);
}

constexpr XML_Memory_Handling_Suite kAllocator = {allocate, reallocate, release};

// A handler may itself read a document, so these nest.
class BudgetScope {
 public:
  explicit BudgetScope(std::size_t bytes)
      : budget_{.left = bytes}, outer_(std::exchange(current_budget, &budget_)) {}
  ~BudgetScope() { current_budget = outer_; }
  BudgetScope(const BudgetScope&) = delete;
  BudgetScope& operator=(const BudgetScope&) = delete;

  [[nodiscard]] bool exceeded() const { return budget_.exceeded; }

 private:
  Budget budget_;
  Budget* outer_;
};

XmlName split_name(std::string_view name) {
  const std::size_t separator = name.find(kSeparator);
  if (separator == std::string_view::npos) return {.uri = {}, .local = name};
  const std::string_view rest = name.substr(separator + 1);
  const std::size_t end = std::min(rest.find(kSeparator), rest.size());
  return {.uri = name.substr(0, separator),
          .local = rest.substr(0, end),
          .prefix = rest.substr(std::min(end + 1, rest.size()))};
}

XmlError::Position position_of(XML_Parser parser) {
  return {XML_GetCurrentLineNumber(parser), XML_GetCurrentColumnNumber(parser) + 1};
}

}  // namespace

// One call of read_xml().
class XmlReading {
 public:
  XmlReading(std::string_view document, XmlHandler& handler, XmlLimits limits)
      : document_(document),
        handler_(handler),
        limits_(limits),
        expansion_(document.size() + kXmlExpansionBytes),
        budget_(32 * expansion_),
        parser_(XML_ParserCreate_MM("UTF-8", &kAllocator, &kSeparator), XML_ParserFree) {
    if (!parser_) throw std::bad_alloc();
    handler_.parser_ = parser();
    XML_SetUserData(parser(), this);
    XML_SetReturnNSTriplet(parser(), XML_TRUE);
    XML_SetElementHandler(parser(), callback<&XmlReading::start>, callback<&XmlReading::end>);
    XML_SetCharacterDataHandler(parser(), callback<&XmlReading::text>);
    XML_SetCdataSectionHandler(parser(), callback<&XmlReading::cdata<true>>,
                               callback<&XmlReading::cdata<false>>);
    XML_SetCommentHandler(parser(), callback<&XmlReading::comment>);
    XML_SetProcessingInstructionHandler(parser(), callback<&XmlReading::instruction>);
    XML_SetEntityDeclHandler(parser(), on_declaration);
    XML_SetAttlistDeclHandler(parser(), on_declaration);
    XML_SetSkippedEntityHandler(parser(), callback<&XmlReading::skipped_entity>);
    XML_SetExternalEntityRefHandler(
        parser(), [](XML_Parser, const char*, const char*, const char*, const char*) -> int {
          return XML_STATUS_ERROR;
        });
    // With a factor of one, the threshold is a limit on the document and its expansions together.
    XML_SetBillionLaughsAttackProtectionMaximumAmplification(parser(), 1);
    XML_SetBillionLaughsAttackProtectionActivationThreshold(parser(), document.size() + expansion_);
  }

  void run() {
    // Expat would take either byte as a sign of UTF-16.
    if (document_.substr(0, 2).find_first_of(std::string_view("\0\xFF", 2)) != std::string::npos) {
      fail(Kind::kMalformed, "the document is not in UTF-8");
    }
    // In one piece, since expat before 2.6 reads a token again for each piece that it spans.
    const XML_Status status =
        XML_Parse(parser(), document_.data(), static_cast<int>(document_.size()), XML_TRUE);
    if (thrown_) std::rethrow_exception(thrown_);
    if (status == XML_STATUS_OK) return;
    switch (const XML_Error error = XML_GetErrorCode(parser())) {
      case XML_ERROR_NO_MEMORY:
        if (!budget_.exceeded()) throw std::bad_alloc();
        fail(Kind::kLimit, "the document takes too much memory for its size");
      case XML_ERROR_AMPLIFICATION_LIMIT_BREACH:
        fail_to_expand("entities");
      case XML_ERROR_EXTERNAL_ENTITY_HANDLING:
      case XML_ERROR_ATTRIBUTE_EXTERNAL_ENTITY_REF:
        fail(Kind::kExternal, "external entities are not loaded");
      case XML_ERROR_NO_ELEMENTS:
        fail(Kind::kMalformed, depth_ > 0 ? "an element is not closed" : "there is no element");
      default:
        fail(Kind::kMalformed, XML_ErrorString(error));
    }
  }

 private:
  // Holds an exception until expat has returned. Expat may call a few times more before it does.
  template <auto kMethod, typename... Arguments>
  static void callback(void* self, Arguments... arguments) noexcept {
    auto& reading = *static_cast<XmlReading*>(self);
    if (reading.thrown_) return;
    try {
      (reading.*kMethod)(arguments...);
    } catch (...) {
      reading.thrown_ = std::current_exception();
      XML_StopParser(reading.parser(), XML_FALSE);
    }
  }

  template <typename... Ignored>
  static void on_declaration(void* self, Ignored... /*unused*/) noexcept {
    callback<&XmlReading::declaration>(self);
  }

  void start(const char* name, const char** attributes) {
    if (++depth_ > limits_.depth) {
      fail(Kind::kLimit,
           "elements are nested more than " + std::to_string(limits_.depth) + " deep");
    }
    attributes_.clear();
    const int specified = XML_GetSpecifiedAttributeCount(parser());
    for (int i = 0; attributes[i] != nullptr; i += 2) {
      const XmlAttribute attribute{split_name(attributes[i]), attributes[i + 1]};
      if (i >= specified) default_bytes_ += attribute.name.local.size() + attribute.value.size();
      attributes_.push_back(attribute);
    }
    if (default_bytes_ > expansion_) fail_to_expand("default attributes");
    handler_.start_element(split_name(name), attributes_);
  }

  void end(const char* /*name*/) {
    --depth_;
    handler_.end_element();
  }

  void text(const char* piece, int size) { handler_.text({piece, static_cast<std::size_t>(size)}); }
  template <bool kBegins>
  void cdata() {
    handler_.cdata(kBegins);
  }
  void comment(const char* /*text*/) { handler_.comment_or_instruction(); }
  void instruction(const char* /*target*/, const char* /*text*/) {
    handler_.comment_or_instruction();
  }

  void declaration() {
    if (++declarations_ > kMaxXmlDeclarations) {
      fail(Kind::kLimit, "the DTD declares more than " + std::to_string(kMaxXmlDeclarations) +
                             " entities and attributes");
    }
  }

  void skipped_entity(const char* name, int is_parameter) {
    if (is_parameter != 0) return;
    fail(Kind::kExternal, std::string("entity \"") + name +
                              "\" is not declared, and external DTDs and parameter entities are "
                              "not read");
  }

  [[noreturn]] void fail_to_expand(const std::string& cause) const {
    fail(Kind::kLimit,
         cause + " add more than " + std::to_string(expansion_) + " bytes to the document");
  }

  [[noreturn]] void fail(Kind kind, const std::string& reason) const {
    throw XmlError(kind, position_of(parser()), reason);
  }

  [[nodiscard]] XML_Parser parser() const { return parser_.get(); }

  std::string_view document_;
  XmlHandler& handler_;
  XmlLimits limits_;
  std::size_t expansion_;
  BudgetScope budget_;  // outlives the parser
  std::unique_ptr<XML_ParserStruct, void (*)(XML_Parser)> parser_;
  std::vector<XmlAttribute> attributes_;
  std::size_t depth_ = 0;
  std::size_t declarations_ = 0;
  std::size_t default_bytes_ = 0;
  std::exception_ptr thrown_;
};

XmlError::XmlError(Kind kind, Position position, const std::string& reason)
    : std::runtime_error("line " + std::to_string(position.line) + ", column " +
                         std::to_string(position.column) + ": " + reason),
      kind_(kind) {}

XmlError::Position XmlHandler::position() const {
  return position_of(static_cast<XML_Parser>(parser_));
}

std::pair<std::size_t, std::size_t> XmlHandler::extent() const {
  auto* const parser = static_cast<XML_Parser>(parser_);
  const auto start = static_cast<std::size_t>(XML_GetCurrentByteIndex(parser));
  return {start, start + XML_GetCurrentByteCount(parser)};
}

void read_xml(std::string_view document, XmlHandler& handler, XmlLimits limits) {
  if (const std::size_t most = std::min(limits.bytes, kMaxBytes); document.size() > most) {
    throw XmlError(Kind::kLimit, {},
                   "the document is longer than " + std::to_string(most) + " bytes");
  }
  XmlReading(document, handler, limits).run();
}

}  // namespace weir::engine
