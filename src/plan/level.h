// One level of a query on the way down to its stream, as it is being planned. A level adds its
// operators to the plan, and translates its expressions: each Var becomes a reference to a column,
// or the expression that a subquery computes for it. Columns are made only when first asked for.
#pragma once

#include "plan/columns.h"

namespace weir::plan {

void add_filters(Plan& plan, List* conditions);

// The terms of a condition's ANDs; none if it is null.
List* conjuncts_of(Node* condition);

class GroupingPlanner;

class Level {
 public:
  // Plans the level and all below it.
  static Level* plan(Plan& plan, Query* query);

  [[nodiscard]] Query* query() const { return query_; }

  // The value of the target with this number.
  Expr* output(AttrNumber number);

  Expr* translate(const void* expression);

 private:
  // What the Vars of a range table entry stand for. Nothing is set until its turn in FROM.
  struct Source {
    bool is_stream = false;
    Level* subquery = nullptr;
    const Window* window = nullptr;
    Lookup* lookup = nullptr;
    Bitmapset* lookup_relations = nullptr;
  };

  Level(Plan& plan, Query* query);

  // In from.cpp.
  void plan_from(Node* item);
  void plan_from_list(const FromExpr* list);
  void plan_join(const JoinExpr* join);
  void plan_entry(Index index);
  void join_item(Node* item, bool outer, List* conditions);
  bool join_window(Node* item);
  void find_ordered_windows();
  [[nodiscard]] bool awaits_ordered_window() const;
  void await(Node* condition);
  List* take_conditions(const Bitmapset* relations);
  [[nodiscard]] bool has_stream(Node* item) const;
  [[nodiscard]] bool is_linked_to(Node* item) const;
  [[nodiscard]] RangeTblEntry* entry(Index index) const;

  // Vars of the relations in `kept` are left as they are. In a Query, `depth` 1 is this level.
  Node* translate_tree(const void* tree, Bitmapset* kept, Index depth);
  Expr* translate_var(const Var* var, Bitmapset* kept);
  Expr* attribute(Index index, AttrNumber number);
  Expr* whole_row(const Var* var);
  void plan_outputs();

  Plan* plan_;
  Query* query_;
  Source* sources_;  // by range table index
  Expr** outputs_;   // by target number
  GroupingPlanner* grouping_ = nullptr;
  bool is_above_grouping_ = false;
  Bitmapset* joined_ = nullptr;
  Bitmapset* ordered_windows_ = nullptr;  // those in which one event's fate depends on the others
  List* waiting_conditions_ = NIL;
};

}  // namespace weir::plan
