// CHECK PREFERRING. The constraint only holds the definition. Two statement triggers, which belong
// to it, do the work: before a write one takes a lock that writers hold until they commit, and
// after it the other removes the rows that are beaten. All of it raises.
#pragma once

#include <optional>

#include "pg/memory.h"

namespace weir::runtime {

struct PreferenceConstraint {
  Oid constraint = InvalidOid;
  Oid table = InvalidOid;
  FuncExpr* preference = nullptr;  // see plan/preference_call.h
  Oid target = InvalidOid;         // of PUSH INTO
};

// Nothing if the constraint is gone, or of another kind.
std::optional<PreferenceConstraint> preference_constraint(Oid constraint);

pg::Array<PreferenceConstraint> preference_constraints_of(Oid table);

// The table, and those that its rows may be pushed into, in turn.
List* pushed_through(Oid table);

// The columns that PUSH INTO fills, which go by name. Refuses a target that lacks one.
const char* pushed_columns(Oid table, Oid target);

// As the table's owner. With `since`, only the rows count as new that this transaction has written
// from that command on.
void remove_dominated(const PreferenceConstraint& constraint, std::optional<CommandId> since);

}  // namespace weir::runtime
