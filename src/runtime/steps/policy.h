// weir.scheduler: which of the companies that have much to do goes next. Priorities, and the limits
// on waiting, are the same under every policy; see line.h.
#pragma once

#include "runtime/steps/company.h"

extern "C" {
#include "utils/guc.h"
}

namespace weir::runtime {

// The company with the greatest score goes first, and of equals the one that has waited longest.
using Policy = double (*)(Roster& roster, const Company& company);

// The setting, and its values.
extern int scheduler;
const config_enum_entry* scheduler_names();

Policy current_policy();

}  // namespace weir::runtime
