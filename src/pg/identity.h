// Running as another role, or under other settings, for a while. All of it raises. There is nothing
// to undo after an error: aborting the (sub)transaction restores the role and the settings.
#pragma once

#include "pg/server.h"

namespace weir::pg {

struct SavedIdentity {
  Oid user = InvalidOid;
  int security_context = 0;
  int settings_level = 0;
};

// Becomes `role`, in a security-restricted operation, with a list of DefElem settings in force.
SavedIdentity become(Oid role, const List* settings);

// Becomes the bootstrap superuser, with only the system catalog in the search path. No code of a
// user's may run before restore().
SavedIdentity become_superuser();

void restore(SavedIdentity saved);

// From now on, become() also changes session_user, on which a policy may rely. It is for a worker,
// whose own is the superuser, and needs a transaction.
void let_session_user_follow();

// Runs SQL of our own as the superuser. Whatever a user wrote must have been quoted.
void run_as_superuser(const char* sql);

}  // namespace weir::pg
