// Why a request cannot be served, in words that may be shown to whoever sent it.
#pragma once

#include <stdexcept>
#include <string>
#include <utility>

#include "console/text.h"

namespace weir::console {

enum class Status {
  kBadRequest = 400,
  kNotSignedIn = 401,
  kForbidden = 403,
  kNotFound = 404,
  kTooLarge = 413,
  kTooMany = 429,
  kInternal = 500,
  kUnavailable = 503,  // the database is out of reach
  kBusy = 504,         // it is there, but a statement met a lock or took too long
};

class Problem : public std::runtime_error {
 public:
  Problem(Status status, const std::string& message, std::string hint = {})
      : std::runtime_error(message), status_(status), hint_(std::move(hint)) {}

  [[nodiscard]] Status status() const { return status_; }

  [[nodiscard]] std::string text() const {
    return std::string("weir-console: ") + what() + '\n' + (hint_.empty() ? "" : hint_ + '\n');
  }

  [[nodiscard]] std::string json() const {
    return R"({"problem":{"status":)" + std::to_string(static_cast<int>(status_)) +
           R"(,"message":)" + json_string(what()) + R"(,"hint":)" + json_string(hint_) + "}}";
  }

 private:
  Status status_;
  std::string hint_;
};

}  // namespace weir::console
