// Commands: what pg_weir does around the server's own DDL, and the extended syntax. The hook
// dispatches to one file for each kind of statement. Everything in this folder raises.
#pragma once

#include "pg/server.h"
#include "syntax/statement.h"

extern "C" {
#include "storage/lockdefs.h"
#include "tcop/utility.h"
}

namespace weir::ddl {

// A call of the ProcessUtility hook.
struct Command {
  ProcessUtility_hook_type next;
  PlannedStmt* planned;
  const char* text;
  bool read_only_tree;
  ProcessUtilityContext context;
  ParamListInfo parameters;
  QueryEnvironment* environment;
  DestReceiver* receiver;
  QueryCompletion* completion;

  [[nodiscard]] Node* statement() const { return planned->utilityStmt; }

  // This one statement as it was typed, and what it said that it acts on.
  [[nodiscard]] std::string_view own_text() const;
  [[nodiscard]] syntax::Subject subject() const;

  // Has the server run the statement, or another in its place.
  void run() const;
  void run(const void* statement) const;

  // Does the statement's work without the server, but between the event triggers that it would
  // fire.
  void run_instead(void (*work)(const Command&)) const;
};

// Refuses DROP STREAM of what is no stream, and the like. A missing relation passes.
void check_subject(const Command& command, Oid relation);

// The relation that a name means just now, unlocked; or InvalidOid.
Oid peek(const RangeVar* name);

// The same with a lock, after making sure that the caller owns it.
Oid lock_owned(const RangeVar* name, LOCKMODE mode);

// Each of these returns false, having done nothing, if the statement is none of ours.
bool create_stream(const Command& command);
bool alter_stream(const Command& command);
bool create_view(const Command& command);
bool create_rule(const Command& command);
bool alter_view(const Command& command);
bool rename_column(const Command& command);
bool truncate(const Command& command);
bool vacuum(const Command& command);
bool create_index(const Command& command);
bool alter_index(const Command& command);
bool rename_index(const Command& command);
bool comment_on_index(const Command& command);
bool drop_indexes(const Command& command);

// Called while the library is preloaded.
void install_hooks();

}  // namespace weir::ddl
