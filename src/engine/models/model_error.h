// What this folder throws. It reads PMML and scores with it (model.h), and learns models from rows
// and writes them as PMML (learner.h).
#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>

#include "engine/no_postgres.h"

namespace weir::engine::models {

class ModelError : public std::runtime_error {
 public:
  enum class Kind : std::uint8_t {
    kMalformed,    // the document breaks the specification
    kUnsupported,  // it has something that is not implemented
    kLimit,
    kInvalidValue,  // a row cannot be scored, or learnt from
  };

  ModelError(Kind kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}
  [[nodiscard]] Kind kind() const { return kind_; }

 private:
  Kind kind_;
};

[[noreturn]] inline void throw_invalid(const std::string& message) {
  throw ModelError(ModelError::Kind::kInvalidValue, message);
}

inline std::string in_quotes(std::string_view name) { return '"' + std::string(name) + '"'; }

}  // namespace weir::engine::models
