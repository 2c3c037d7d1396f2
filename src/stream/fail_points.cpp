#include "stream/fail_points.h"

#include <algorithm>
#include <array>
#include <csignal>

#include "pg/error.h"
#include "stream/backlog.h"
#include "stream/signals.h"

extern "C" {
#include "utils/builtins.h"
}

namespace weir::stream {
namespace {

enum Action { kError, kExit, kCrash, kStall };

// In the order of their enumerations.
constexpr std::array kActions{"error", "exit", "crash", "stall"};
constexpr std::array kPoints{
    "none",           "writer_stored",     "tick_begun",         "streams_listed", "tick_placed",
    "step_locked",    "step_fed",          "step_flushed",       "step_stored",    "step_committed",
    "retention_done", "connector_carried", "connector_committed"};

// Raises.
int number_of(const char* what, std::span<const char* const> names, const text* wanted) {
  const char* name = text_to_cstring(wanted);
  const auto found = std::ranges::find(names, std::string_view(name));
  if (found != names.end()) return static_cast<int>(found - names.begin());
  const char* known = names[0];
  for (const char* other : names.subspan(1)) known = psprintf("%s, %s", known, other);
  ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
          errmsg("there is no %s \"%s\"", what, name), errhint("Choose from: %s.", known));
}

// Raises.
void fail(const char* point, int action) {
  ereport(LOG, errmsg("fail point %s: %s in process %d", point, kActions[action], MyProcPid));
  if (action == kStall) {
    while (my_database().failure.action == kStall) pause_briefly();
    return;
  }
  if (action == kCrash) kill(MyProcPid, SIGKILL);
  ereport(action == kError ? ERROR : FATAL, errcode(ERRCODE_DISK_FULL),
          errmsg("no space is left at fail point %s", point));
}

}  // namespace

void pass(FailPoint point) {
  // Every process that gets here has its database's slot, so this cannot raise.
  ArmedFailure& armed = my_database().failure;
  int number = static_cast<int>(point);
  if (armed.point != number || armed.passes-- > 0) return;
  if (armed.point.compare_exchange_strong(number, 0))
    pg::call([&] { fail(kPoints[number], armed.action); });
}

WEIR_SQL_FUNCTION(weir_fail_at) {
  if (!superuser()) {
    ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
            errmsg("must be superuser to arm a fail point"));
  }
  const int point = number_of("fail point", kPoints, PG_GETARG_TEXT_PP(0));
  const int action = number_of("action", kActions, PG_GETARG_TEXT_PP(1));
  ArmedFailure& armed = my_database().failure;
  armed.point = 0;
  armed.action = action;
  armed.passes = PG_GETARG_INT32(2);
  armed.point = point;
  PG_RETURN_VOID();
}

}  // namespace weir::stream
