// The boundary between the server's errors, which are a longjmp, and C++ exceptions.
//
// Two rules keep them apart:
//  1. A longjmp must not skip a destructor. A function that has live objects with destructors makes
//     its calls into the server inside pg::call(). A function that has none may call the server
//     directly and use ereport(); its header then says that it "raises", and its own callers treat
//     it as they treat the server.
//  2. An exception must not cross a C frame. Whatever the server calls (SQL functions, hooks,
//     callbacks, tree walkers) wraps any code that can throw in pg::entry().
//
// After a pg::Error, the transaction or subtransaction must be aborted before more work is done.
#pragma once

#include <exception>
#include <forward_list>
#include <memory>
#include <optional>
#include <string>
#include <type_traits>

#include "pg/server.h"

namespace weir::pg {

// A server error in flight as an exception. It owns a copy of all of the ErrorData.
class Error : public std::exception {
 public:
  explicit Error(const ErrorData& data);

  [[nodiscard]] const ErrorData& data() const { return copy_->data; }
  [[nodiscard]] int sqlstate() const { return data().sqlerrcode; }
  [[nodiscard]] const char* what() const noexcept override { return data().message; }

  // The exception being handled, of whatever type, as a server error.
  static Error current() noexcept;

 private:
  struct Copy {
    ErrorData data;
    std::forward_list<std::string> strings;
  };
  std::shared_ptr<const Copy> copy_;
};

namespace detail {
void guard(void (*function)(void*), void* argument);
void hold_current_exception() noexcept;
[[noreturn]] void raise_held_exception();
}  // namespace detail

// Runs `body`, which may raise or throw but holds nothing with a destructor, and turns a server
// error into an Error. It costs a sigsetjmp: guard a batch, not a row.
template <typename Body>
auto call(Body body) {
  using Result = decltype(body());
  if constexpr (std::is_void_v<Result>) {
    detail::guard([](void* argument) { (*static_cast<Body*>(argument))(); }, &body);
  } else {
    static_assert(std::is_trivially_destructible_v<Result>);
    std::optional<Result> result;
    call([&] { result.emplace(body()); });
    return *result;
  }
}

// Runs `body`, and turns an exception into a server error, raised once the stack is unwound.
template <typename Body>
auto entry(Body body) {
  try {
    return body();
  } catch (...) {
    detail::hold_current_exception();
  }
  detail::raise_held_exception();
}

// CHECK_FOR_INTERRUPTS() that throws.
inline void check_for_interrupts() {
  if (INTERRUPTS_PENDING_CONDITION()) call([] { CHECK_FOR_INTERRUPTS(); });
}

}  // namespace weir::pg

// Defines a function that SQL can call, whose body may raise or throw.
#define WEIR_SQL_FUNCTION(name)                                  \
  static Datum name##_body(FunctionCallInfo fcinfo);             \
  extern "C" {                                                   \
  PGDLLEXPORT Datum name(PG_FUNCTION_ARGS);                      \
  PG_FUNCTION_INFO_V1(name);                                     \
  Datum name(PG_FUNCTION_ARGS) {                                 \
    return weir::pg::entry([&] { return name##_body(fcinfo); }); \
  }                                                              \
  }                                                              \
  static Datum name##_body([[maybe_unused]] FunctionCallInfo fcinfo)
