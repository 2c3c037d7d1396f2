// Query frames. Three kinds of view make them up:
//
//  - A frame is a plain view in the schema weir_frames, so the server keeps its owner, grants and
//    dependencies, and dumps it. Its one row of constants describes it. Its WITH queries, which it
//    never reads, are its variants: the SELECT for each choice of levels, analyzed, with a call of
//    weir_internal.argument() in place of each value. No name is looked up when it is opened.
//  - A shared view, in the same schema, is the continuous view for one set of arguments. It has the
//    frame's owner and grants. The last WITH query of its definition names the frame, and the
//    edition of it that was opened: a digest of all but its description and help.
//  - An opened view is a user's plain view of a whole shared view.
//
// No role is granted CREATE on that schema.
#pragma once

#include <optional>

#include "pg/server.h"

extern "C" {
#include "storage/lockdefs.h"
#include "utils/jsonb.h"
}

namespace weir::catalog {

inline constexpr const char* kFrameSchema = "weir_frames";

// Whoever opens a frame holds the first on it, and whoever changes it or its grants the second.
inline constexpr LOCKMODE kOpenerLock = RowExclusiveLock;
inline constexpr LOCKMODE kFrameChangeLock = ShareRowExclusiveLock;

struct Frame {
  const char* name = nullptr;
  const char* description = nullptr;
  const char* help = nullptr;
  const char* query = nullptr;     // as typed
  const char* settings = nullptr;  // see settings.h
  Jsonb* parameters = nullptr;
  Jsonb* options = nullptr;
  List* variants = NIL;  // of Query
  Oid id = InvalidOid;
  Oid owner = InvalidOid;
};

Oid frame_schema();  // InvalidOid if the extension is not installed
bool is_frame(Oid relation);
bool is_shared_view(Oid relation);
List* all_frames();

// Refuses a frame that does not exist, unless `may_be_missing`. Takes no lock.
Oid find_frame(const char* name, bool may_be_missing = false);

// Also refuses one that the current role does not own.
Oid lock_own_frame(const char* name, LOCKMODE mode);

// Nothing if it has been dropped. Keeps no lock. The variants are not copied unless asked for.
std::optional<Frame> read_frame(Oid frame, bool with_variants);

// Whether a node is what stands for a value in a variant; and whether a tree has one.
bool is_placeholder(const Node* node);
bool has_placeholder(const void* tree);

// The SELECT of a frame's view.
Query* query_of_frame(const Frame& frame);

// Makes a SELECT that of one of the frame's shared views.
void link_to_frame(Query* select, Oid frame, const char* edition);

// A SELECT as a WITH query, where the server spells it the same whether or not a view has stored
// it.
Query* as_with_query(Query* select);

// The rest take no lock.
bool is_shared_view_of(Oid relation, Oid frame);
bool is_of_edition(Oid shared_view, const char* edition);
List* shared_views_of(Oid frame);
List* opened_views_of(Oid shared_view);

// InvalidOid unless the relation is an opened view.
Oid shared_view_behind(Oid relation);

// Whether an opened view still gives rows to those who may read it.
bool may_read_through(Oid opened_view, Oid shared_view);

// The relation itself, unless it is an opened view. Refuses one whose owner has lost the frame.
Oid through_opened_view(Oid relation);

}  // namespace weir::catalog
