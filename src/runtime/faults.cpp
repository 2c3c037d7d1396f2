#include "runtime/faults.h"

namespace weir::runtime {
namespace {

// The server has no SQLSTATE for some failures of a file, such as an exceeded quota.
bool quotes_system_error(const ErrorData& error) {
  const auto quotes = [&](const char* text) {
    return text != nullptr && strstr(text, strerror(error.saved_errno)) != nullptr;
  };
  return error.saved_errno != 0 && (quotes(error.message) || quotes(error.detail));
}

}  // namespace

bool is_fault_of_data(const pg::Error& error) {
  if (error.sqlstate() == ERRCODE_INTERNAL_ERROR && quotes_system_error(error.data())) return false;
  switch (ERRCODE_TO_CATEGORY(error.sqlstate())) {
    case ERRCODE_CONNECTION_EXCEPTION:
    case ERRCODE_INVALID_TRANSACTION_STATE:
    case ERRCODE_INVALID_AUTHORIZATION_SPECIFICATION:
    case ERRCODE_TRANSACTION_ROLLBACK:
    case ERRCODE_INSUFFICIENT_RESOURCES:
    case ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE:
    case ERRCODE_OPERATOR_INTERVENTION:
    case ERRCODE_SYSTEM_ERROR:
    case ERRCODE_CONFIG_FILE_ERROR:
    case ERRCODE_FDW_ERROR:
      return false;
    case ERRCODE_SYNTAX_ERROR_OR_ACCESS_RULE_VIOLATION:
    case ERRCODE_INVALID_SCHEMA_NAME:
      // A policy's refusal of a row has the SQLSTATE of a missing privilege.
      if (error.data().funcname != nullptr &&
          strcmp(error.data().funcname, "ExecWithCheckOptions") == 0)
        return true;
      // A value can be a bad name or a bad pattern. With a statement attached, it is a function
      // whose own SQL does not work.
      return error.sqlstate() != ERRCODE_INSUFFICIENT_PRIVILEGE &&
             error.data().internalquery == nullptr;
    default:
      return error.sqlstate() != ERRCODE_DATA_CORRUPTED &&
             error.sqlstate() != ERRCODE_INDEX_CORRUPTED;
  }
}

bool is_conflict(const pg::Error& error) {
  return ERRCODE_TO_CATEGORY(error.sqlstate()) == ERRCODE_TRANSACTION_ROLLBACK ||
         error.sqlstate() == ERRCODE_LOCK_NOT_AVAILABLE;
}

}  // namespace weir::runtime
