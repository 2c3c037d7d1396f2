// Reads an XML document with expat, and tells a handler what it finds. Nothing outside the document
// is ever loaded: an external DTD is ignored, and a reference to an external entity is an error.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

#include "engine/no_postgres.h"

namespace weir::engine {

// A document is malformed, is past a limit, or needs something outside itself.
class XmlError : public std::runtime_error {
 public:
  enum class Kind { kMalformed, kLimit, kExternal };
  // Both count from 1.
  struct Position {
    std::uint64_t line = 1;
    std::uint64_t column = 1;
  };

  // what() is "line 1, column 5: mismatched tag".
  XmlError(Kind kind, Position position, const std::string& reason);
  [[nodiscard]] Kind kind() const { return kind_; }

 private:
  Kind kind_;
};

struct XmlName {
  std::string_view uri;  // of the namespace, or empty
  std::string_view local;
  std::string_view prefix = {};
};

struct XmlAttribute {
  XmlName name;
  std::string_view value;
};

// The strings are UTF-8, and last until the method returns. A method may throw, which ends the
// reading, but must not longjmp.
class XmlHandler {
 public:
  virtual ~XmlHandler() = default;

  // Declarations of namespaces are not among the attributes.
  virtual void start_element(XmlName name, std::span<const XmlAttribute> attributes) = 0;
  // One run of text may come in any number of pieces.
  virtual void text(std::string_view piece) = 0;
  virtual void end_element() = 0;
  virtual void comment_or_instruction() {}
  // Around the text of a CDATA section.
  virtual void cdata(bool /*begins*/) {}

  // Where the markup that is being handled begins. Only for the methods above to call.
  [[nodiscard]] XmlError::Position position() const;
  // Likewise, where it begins and ends in the document's bytes.
  [[nodiscard]] std::pair<std::size_t, std::size_t> extent() const;

 private:
  friend class XmlReading;
  void* parser_ = nullptr;
};

struct XmlLimits {
  std::size_t bytes = std::size_t{64} << 20;  // at most 1 GB
  std::size_t depth = 256;
};

// Entities and attributes that a document's own DTD may declare. Expat recurses once for each
// entity that is nested in another.
inline constexpr std::size_t kMaxXmlDeclarations = 1000;
// Entities may add this much to a document, plus its own size. So may default attributes.
inline constexpr std::size_t kXmlExpansionBytes = std::size_t{1} << 20;

// The document is UTF-8, whatever it declares. Throws XmlError, or what the handler throws.
void read_xml(std::string_view document, XmlHandler& handler, XmlLimits limits = {});

}  // namespace weir::engine
