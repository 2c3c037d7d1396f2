// Why a statement cannot be rewritten, in the terms of a server error.
#pragma once

#include <cstddef>
#include <stdexcept>
#include <string>

#include "syntax/lexer.h"

namespace weir::syntax {

enum class Fault {
  kSyntax,        // SQLSTATE 42601
  kUndefined,     // 42704
  kNotSupported,  // 0A000
  kTooLong,       // 54000
  kTooDeep,       // 54001
};

class Error : public std::runtime_error {
 public:
  // `hint` is a string literal, or null.
  Error(Fault fault, std::size_t offset, const std::string& message, const char* hint = nullptr)
      : std::runtime_error(message), fault_(fault), offset_(offset), hint_(hint) {}

  [[nodiscard]] Fault fault() const { return fault_; }
  [[nodiscard]] std::size_t offset() const { return offset_; }  // in bytes, in the text as typed
  [[nodiscard]] const char* hint() const { return hint_; }

 private:
  Fault fault_;
  std::size_t offset_;
  const char* hint_;
};

[[noreturn]] inline void fail_at(const Token& token, const char* hint = nullptr) {
  const std::string place =
      token.kind == TokenKind::kEnd ? "end of input" : "or near \"" + std::string(token.text) + '"';
  throw Error(Fault::kSyntax, token.offset, "syntax error at " + place, hint);
}

}  // namespace weir::syntax
