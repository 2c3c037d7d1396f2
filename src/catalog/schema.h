// The catalog: what streams and continuous views are, and where they have got to.
//
// Definitions are ordinary schema objects, with options; progress is rows in the tables of
// schema.sql. Everything in this folder raises, and allocates in the current memory context.
//
// This file finds the internal schema and names the relations in it.
#pragma once

#include "pg/server.h"

namespace weir::catalog {

inline constexpr const char* kInternalSchema = "weir_data";

// InvalidOid if the extension is not installed in this database.
Oid internal_schema();

// Whether a relation is in the internal schema.
bool is_internal(Oid relation);

Oid find_internal_relation(const char* name);  // or InvalidOid
Oid internal_relation(const char* name);
Oid internal_function(const char* name);

// Each stream and view has a storage name, fixed at its creation and kept in its options. Its
// relations are called that, or that and "$" and what they are for.
const char* storage_relation_name(const char* storage, const char* purpose);
const char* qualified_storage_name(const char* storage, const char* purpose);

// An unused storage name like `wanted`, reserved until the end of the transaction.
const char* choose_storage_name(const char* wanted);

// The internal relations of a stream or view. It depends on them, which also orders a dump.
List* storage_of(Oid owner);
void attach_storage(Oid owner, const char* storage);

// The stream or view that an internal relation belongs to, or InvalidOid.
Oid user_of_storage(Oid relation);

// Whether relations of this storage name exist that nothing has attached, as during a restore.
bool can_adopt_storage(const char* storage);

// Of one of our sequences; 0 at first. Neither depends on the caller's privileges.
int64 sequence_value(Oid sequence);
void set_sequence_value(Oid sequence, int64 value);

// See weir_data._ready.
bool is_ready();
void set_ready();

// With fresh caches. If it is true, the streams that were listed before the call are not part of a
// restore that is under way, and a snapshot taken after it has their data.
bool is_ready_by_now();

// An object's name for a message or a statement, with its schema.
const char* qualified_name(Oid relation);
Oid owner_of(Oid relation);

}  // namespace weir::catalog
