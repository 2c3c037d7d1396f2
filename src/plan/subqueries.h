// Subqueries that read streams or views, as joins with the rows of a level.
//
//   EXISTS, IN, ANY, ALL    a semi or an anti join; a mark join where the value is needed
//   scalar, ARRAY           a left join with a query that has at most one row for each outer row
//   LATERAL                 an inner or a left join
//
// Each gets an entry at the end of the level's range table. correlation.h makes it independent.
#pragma once

#include "plan/correlation.h"
#include "plan/level.h"
#include "plan/subquery_forms.h"

namespace weir::plan {

// All expressions are the level's own, and not yet translated.
class SubqueryPlanner {
 public:
  explicit SubqueryPlanner(Level& level);

  // Applies the terms of a WHERE.
  void filter(const List* conditions);

  // Joins the subqueries that need no more than the relations so far, and puts their values in.
  Node* replace(const void* tree);

  void join_lateral(int index, bool is_outer, List* conditions);

 private:
  // Which rows of the subquery match an outer row. The last two find, by keys, those that make IN
  // null: that have a null, and that meet one.
  enum class Match { kTrue, kNotFalse, kNullInside, kNullOutside };
  struct Quantified;
  struct Known {
    const SubLink* link = nullptr;
    Expr* value = nullptr;
  };

  [[nodiscard]] bool is_joined(const Node* node) const;
  [[nodiscard]] Decorrelated decorrelated(const Query* subquery) const;
  Join* join(const Decorrelated& subquery, Join::Kind kind, List* conditions);
  void join_values(const Decorrelated& subquery, Join::Kind kind);
  Expr* value_of(const SubLink* link);

  bool filter_by_rows(Node* condition);
  bool filter_by_value(Node* condition);
  Quantified quantify(const SubLink* link);
  Expr* quantified_value(const Quantified& question);
  Expr* join_matches(const Quantified& question, Match match, Join::Kind kind);
  List* join_single_row(const Query* subquery);
  List* join_summary(const Summary& summary);

  Level& level_;
  bool follows_views_;  // to bare events, a view is a table
  pg::Array<Known> known_;
};

}  // namespace weir::plan
