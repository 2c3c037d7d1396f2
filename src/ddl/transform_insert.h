// The INSERT of a transform: checking it, and storing it as catalog/transform.h describes.
#pragma once

#include "pg/server.h"

namespace weir::ddl {

struct TransformInsert {
  Query* select = nullptr;  // its columns are named after the target's
  Query* whole = nullptr;
  InsertStmt* of_new_row = nullptr;  // the rule's action
  Oid target = InvalidOid;
};

// The INSERT that syntax/transform_rules.cpp has put in a view's query, or null.
InsertStmt* insert_within(const Node* query);

// Errors point into `text`.
TransformInsert analyze_insert(const InsertStmt* statement, const char* text);

// Creates the definition, with its rule.
Oid store_insert(const TransformInsert& insert, const char* storage, Oid owner, const char* text);

}  // namespace weir::ddl
