#include "pg/error.h"

#include <new>

#include "engine/bytes.h"

namespace weir::pg {
namespace {

Error make_error(int sqlstate, const std::string& message, const char* hint = nullptr) {
  ErrorData data{};
  data.elevel = ERROR;
  data.output_to_server = true;
  data.output_to_client = true;
  data.filename = __FILE__;
  data.lineno = __LINE__;
  data.sqlerrcode = sqlstate;
  data.message = const_cast<char*>(message.c_str());
  data.hint = const_cast<char*>(hint);
  return Error(data);
}

// Made ahead of need, since there may be no memory for it then.
const Error kOutOfMemory = make_error(ERRCODE_OUT_OF_MEMORY, "out of memory");

// The error between the catch block that took it and the longjmp that raises it.
std::optional<Error> held;

// Restores the server's handler stacks however the guarded code ends.
class HandlerScope {
 public:
  HandlerScope() = default;
  HandlerScope(const HandlerScope&) = delete;
  HandlerScope& operator=(const HandlerScope&) = delete;
  ~HandlerScope() {
    PG_exception_stack = handler_;
    error_context_stack = context_;
  }

 private:
  sigjmp_buf* handler_ = PG_exception_stack;
  ErrorContextCallback* context_ = error_context_stack;
};

}  // namespace

Error::Error(const ErrorData& data) {
  auto copy = std::make_shared<Copy>(Copy{data, {}});
  ErrorData& own = copy->data;
  const auto keep = [&](auto*& text) {
    if (text != nullptr) text = copy->strings.emplace_front(text).data();
  };
  for (char** text : {&own.message, &own.detail, &own.detail_log, &own.hint, &own.context,
                      &own.backtrace, &own.schema_name, &own.table_name, &own.column_name,
                      &own.datatype_name, &own.constraint_name, &own.internalquery}) {
    keep(*text);
  }
  for (const char** text :
       {&own.filename, &own.funcname, &own.domain, &own.context_domain, &own.message_id}) {
    keep(*text);
  }
  if (own.message == nullptr) own.message = copy->strings.emplace_front("unknown error").data();
  own.assoc_context = nullptr;
  copy_ = std::move(copy);
}

Error Error::current() noexcept {
  try {
    try {
      throw;
    } catch (const Error& error) {
      return error;
    } catch (const std::bad_alloc&) {
      return kOutOfMemory;
    } catch (const engine::CorruptData& error) {
      return make_error(
          ERRCODE_DATA_CORRUPTED,
          std::string("stored data of pg_weir cannot be read: ") + error.what(),
          "Restore the stream or view from a backup, or drop it and create it again.");
    } catch (const std::length_error& error) {
      return make_error(ERRCODE_PROGRAM_LIMIT_EXCEEDED, error.what());
    } catch (const std::exception& error) {
      return make_error(ERRCODE_INTERNAL_ERROR, error.what());
    } catch (...) {
      return make_error(ERRCODE_INTERNAL_ERROR, "unknown exception");
    }
  } catch (...) {
    return kOutOfMemory;
  }
}

namespace detail {

void guard(void (*function)(void*), void* argument) {
  MemoryContext caller = CurrentMemoryContext;
  // Raising an error zeroes these, and a caller that holds off interrupts will resume them.
  const uint32 holdoff = InterruptHoldoffCount;
  {
    const HandlerScope scope;
    sigjmp_buf handler;
    if (sigsetjmp(handler, 0) == 0) {
      PG_exception_stack = &handler;
      function(argument);
      return;
    }
  }
  InterruptHoldoffCount = holdoff;
  MemoryContextSwitchTo(caller);
  ErrorData* data = CopyErrorData();
  FlushErrorState();
  const Error error(*data);
  FreeErrorData(data);
  throw Error(error);
}

void hold_current_exception() noexcept { held = Error::current(); }

void raise_held_exception() { ReThrowError(const_cast<ErrorData*>(&held->data())); }

}  // namespace detail
}  // namespace weir::pg
