// A transform is a continuous view that has no columns and no result. Its SELECT is its definition,
// as for any view, and the rest of its INSERT is a rule on that:
//
//   CREATE RULE transform AS ON INSERT TO "t$query"
//     DO INSTEAD INSERT INTO target (a, b) VALUES (new.a, new.b) ON CONFLICT ...
//
// The rule never fires. It is there so that the server tracks what the INSERT names, and dumps it.
#pragma once

#include "pg/server.h"

namespace weir::catalog {

inline constexpr const char* kInsertRule = "transform";

// The value of the option `transform` if CREATE STREAM ... AS made it, and it goes with its target.
inline constexpr const char* kOfStream = "stream";

bool is_transform(Oid relation);

// "transform" or "continuous view", for a message.
const char* noun_for(Oid query);

// A copy of the rule's INSERT, in which $1 is the SELECT's first column, and so on. Null if there
// is no rule, as in the middle of a restore. Locks only the definition.
Query* insert_of(Oid definition);

// The relation that an INSERT writes.
Oid target_of(const Query* insert);

// The transform depends on its target directly too. Finding that takes no lock.
void tie_to_target(Oid transform, Oid target);
Oid tied_target(Oid transform);  // or InvalidOid

// The statement that would create it, in the server's spelling.
const char* transform_sql(Oid transform);

}  // namespace weir::catalog
