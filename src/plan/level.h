// One level of a query on the way down to its streams, as it is being planned. A level adds its
// operators to the plan, and translates its expressions: each Var becomes a reference to a column,
// or the expression that a subquery computes for it. Columns are made only when first asked for.
#pragma once

#include "plan/branches.h"
#include "plan/columns.h"

namespace weir::plan {

void add_filters(Plan& plan, List* conditions);

// The terms of a condition's ANDs; none if it is null.
List* conjuncts_of(Node* condition);

class GroupingPlanner;
class Operand;

class Level {
 public:
  // Plans the level and all below it.
  static Level* plan(Plan& plan, Query* query);

  [[nodiscard]] Query* query() const { return query_; }

  // The value of the target with this number.
  Expr* output(AttrNumber number);

  Expr* translate(const void* expression);

 private:
  friend class SubqueryPlanner;

  // Of a LATERAL subquery or a mark: translated expressions. The second may be null.
  struct Computed {
    List* values = NIL;
    Expr* has_row = nullptr;
  };

  // What the Vars of a range table entry stand for. Nothing is set until its turn in FROM.
  struct Source {
    Input* input = nullptr;
    Operand* set_operation = nullptr;
    Level* subquery = nullptr;
    const Window* window = nullptr;
    const Computed* computed = nullptr;
    Lookup* lookup = nullptr;
    pg::Array<Side*> sides = {};  // of the joins that it has gone through, innermost first
  };

  Level(Plan& plan, Query* query);

  // In from.cpp.
  void plan_constants();
  void plan_from(Node* item);
  void plan_from_list(const FromExpr* list);
  void plan_join(const JoinExpr* join);
  void join_inner(Node* item);
  void plan_entry(Index index);
  void note_branch();
  void check_may_join() const;
  void look_up(Node* item, bool outer, List* conditions);
  bool join_window(Node* item);
  void find_ordered_windows();
  [[nodiscard]] bool awaits_ordered_window() const;
  void await(Node* condition);
  List* take_conditions(const Bitmapset* relations);
  enum class Reads { kTables, kViews, kStreams };
  [[nodiscard]] Reads reads(Node* item) const;
  [[nodiscard]] Reads lead_of(Node* item) const;
  [[nodiscard]] bool is_constant_item(Node* item) const;
  [[nodiscard]] bool is_branch(Node* item) const;
  [[nodiscard]] bool is_linked_to(Node* item) const;
  [[nodiscard]] RangeTblEntry* entry(Index index) const;

  // In join.cpp. Joins the branch in hand with an item. The conditions have this level's Vars.
  Join* join_branch(Node* item, Join::Kind kind, bool item_is_first, List* conditions);
  Side* plan_side(Node* item, List* filters, List*& conditions, Bitmapset*& relations);
  bool add_key(Join& join, Node* condition, Side& side, const Bitmapset* relations);

  // In dependent_items.cpp. needed_by() gives the relations outside an item that it refers to.
  void add_entry(RangeTblEntry* entry);
  void set_values(int index, List* values, Expr* has_row);
  [[nodiscard]] Bitmapset* needed_by(Node* item) const;
  void apply_subqueries();
  void replace_output_subqueries();
  void join_item(Node* item, Join::Kind kind, bool item_is_first, List* conditions);
  void restrain_probing(Side& here, Side& there, const Bitmapset* relations) const;

  // Vars of the relations in `kept` are left as they are. In a Query, `depth` 1 is this level.
  Node* translate_tree(const void* tree, Bitmapset* kept, Index depth);
  Expr* translate_var(const Var* var, Bitmapset* kept);
  Expr* value_at_source(const Var* var);
  Expr* attribute(Index index, AttrNumber number);
  Expr* whole_row(const Var* var);
  void plan_outputs();
  void plan_sets();     // in target_sets.cpp
  void plan_pattern();  // in pattern.cpp

  // In ranking.cpp.
  void plan_window_functions();
  bool is_over_by_time(const WindowClause* window);
  void plan_distinct_on();
  void plan_limit();
  void add_top_n(TopN& top, List* partition, const List* order, const char* construct);
  [[nodiscard]] bool reads_sorted_rows() const;

  Plan* plan_;
  Query* query_;
  const Query* written_;  // planning scribbles on the other
  int written_entries_;
  Source* sources_;  // by range table index
  Expr** outputs_;   // by target number
  GroupingPlanner* grouping_ = nullptr;
  pg::Array<TopN*> tops_;
  Stage head_;  // of the branch, as it was when it last had events
  bool has_events_ = true;
  Bitmapset* joined_ = nullptr;
  Bitmapset* ordered_windows_ = nullptr;  // those in which one event's fate depends on the others
  List* waiting_conditions_ = NIL;
};

}  // namespace weir::plan
