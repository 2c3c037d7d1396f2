// UNION, INTERSECT and EXCEPT. Each begins with all rows of all its operands. Unless it is UNION
// ALL, a grouping by all columns follows, which for the last two tells the sides apart.
#pragma once

#include "plan/branches.h"

namespace weir::plan {

class Flow;
class Level;

// Passes on the difference between the copies of a row that come and those that leave. Above a
// grouping, a column says how many copies each row stands for; none if it is negative. Without such
// a column it waits for the end of the step; see runtime/net_changes.h.
struct Repeat {
  int copies = -1;
  int id = -1;  // none if the groups are final
};

// The second pass.
void plan_repeat(Flow& flow, Repeat& repeat);

[[noreturn]] void refuse_table_operand();

// Begins a branch that has one row, with no columns, before any event; and tells its head.
void add_single_row(Plan& plan);
bool is_single_row(const Stage& head);

// A set operation, or one of the SELECTs in it.
class Operand {
 public:
  static Operand* plan(Plan& plan, const Query* query, Node* operand);

  Expr* column(AttrNumber number);

 private:
  explicit Operand(Plan& plan) : plan_(&plan) {}

  void add_side(const Query* query, Node* part);
  void filter_by_table(Query* table);
  void group();
  void compare_sides(Grouping& grouping);

  Plan* plan_;
  Level* select_ = nullptr;
  const SetOperationStmt* operation_ = nullptr;
  Union* union_ = nullptr;
  pg::Array<Operand*> operands_;
  List* keys_ = NIL;
};

}  // namespace weir::plan
