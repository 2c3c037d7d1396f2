// The stream, WITH query or plain view that a window reads. A window is rewritten before its query
// is analyzed, so what must be known of its source comes from analyzing small queries over it.
#pragma once

#include <optional>

#include "pg/server.h"

extern "C" {
#include "parser/parse_node.h"
}

namespace weir::ddl {

// What is in scope at a FROM item of a query that has not been analyzed.
struct Scope {
  ParseState* errors = nullptr;  // has the statement's text
  List* with_clauses = NIL;      // outermost first, and each with only the queries that are visible
  bool in_recursive_with = false;
  bool has_columns = false;  // whether a name here might be a column's
};

// Leaves `select` as it is.
Query* analyze_select(const Node* select, const char* text);

class WindowSource {
 public:
  // Nothing unless the argument, which may be null, is the name of a relation or a WITH query.
  static std::optional<WindowSource> named_by(const Node* argument, const Scope& scope);

  // Whether it is a stream, or of a kind that might read one.
  [[nodiscard]] bool may_have_events() const;

  [[nodiscard]] bool is_relation() const { return OidIsValid(relation_); }

  // The first stream underneath, or else the first continuous view; or InvalidOid.
  [[nodiscard]] Oid stream() const;

  [[nodiscard]] RangeVar* name() const { return name_; }
  [[nodiscard]] List* column_names() const;  // of String
  [[nodiscard]] Oid type_of(Node* expression) const;

 private:
  WindowSource(RangeVar* name, Oid relation, const Scope& scope)
      : name_(name), relation_(relation), scope_(scope) {}

  [[nodiscard]] Query* select(Node* target) const;

  RangeVar* name_;
  Oid relation_;  // InvalidOid for a WITH query
  Scope scope_;
};

// Nodes of a raw parse tree.
Node* make_column_name(List* fields, int location);
ResTarget* make_target(Node* value, char* name);
SelectStmt* make_select(List* targets, List* from);
Node* make_subquery(SelectStmt* select, Alias* alias);

}  // namespace weir::ddl
