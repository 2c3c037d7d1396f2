// weir.subscribe() and weir.unsubscribe(), and what commands on roles do to subscriptions, which
// the server does not know that they own.
#pragma once

#include "ddl/command.h"

namespace weir::ddl {

// DROP OWNED and REASSIGN OWNED. Both return true, having run the statement.
bool drop_owned(const Command& command);
bool reassign_owned(const Command& command);

// While the role is being dropped. It can look only in this database.
void check_owns_no_subscription(Oid role);

}  // namespace weir::ddl
