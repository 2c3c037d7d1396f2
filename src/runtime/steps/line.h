// The order in which companies step.
//
// A higher priority goes first. Within one, the light companies go first, in the order of their
// chains; then those that are *overdue*; then the others as the policy says (policy.h). The less a
// company has to do, the sooner it is overdue, so a cheap query never waits long for an expensive
// one. One that has waited for a second as well is *starved*, and has the highest priority for a
// step.
#pragma once

#include "runtime/steps/company.h"

namespace weir::runtime {

struct Turn {
  Company company;
  int priority = 0;
  TimestampTz overdue_at = 0;

  // weir.sync() is owed a try of each query that has failed, and those go before all others.
  bool is_owed = false;
};

std::vector<Turn> line_up(Roster& roster, std::vector<Company> companies, bool urgent);

// When the first turn should end for the sake of another, if ever.
std::optional<TimestampTz> cut_for_others(std::span<const Turn> line);

}  // namespace weir::runtime
