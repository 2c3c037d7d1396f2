// The commands of transforms. ALTER, DROP and TRUNCATE are those of continuous views.
#pragma once

#include "catalog/view.h"
#include "ddl/command.h"
#include "ddl/transform_insert.h"

namespace weir::ddl {

// These return false, having done nothing, if the statement is none of theirs.
bool create_transform(const Command& command);
bool create_stream_as(const Command& command);
bool restore_insert(const Command& command);  // a dump's CREATE RULE

// What CREATE TRANSFORM says. The options are ours, without those that only steer the command.
struct NewTransform {
  TransformInsert insert;
  List* options = NIL;
  const char* text = nullptr;  // to which locations refer
};

// CREATE, for a statement in the form that syntax/transform_rules.cpp gives it.
void define_transform(const Command& command, const ViewStmt* statement);

// Gives the transform a new definition and new tables, or keeps its tables if they hold state that
// the new one can go on with. Returns the options to store.
List* replace_transform(Oid view, const NewTransform& with, bool may_lose_state);

// Moves a transform that has been replaced on to its new streams.
void carry_positions(Oid view, bool at_latest);

// A transform goes when a CASCADE has dropped its INSERT. The first is called just before any rule
// is dropped, and the second at the end of the statement.
void note_dropped_rule(Oid rule);
void drop_orphaned_transforms(const Command& command);

}  // namespace weir::ddl
