#include "plan/errands.h"

#include "pg/expression_compiler.h"
#include "pg/nodes.h"
#include "pg/type_parts.h"
#include "plan/branches.h"
#include "plan/columns.h"
#include "plan/inputs.h"
#include "plan/lookup.h"
#include "plan/time_stages.h"

extern "C" {
#include "catalog/pg_class.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "common/hashfn.h"
#include "optimizer/optimizer.h"
#include "utils/lsyscache.h"
}

namespace weir::plan {
namespace {

// An anonymous record, for one, names its fields by a number that only its own process knows.
bool can_be_sent(const pg::ValueType& type) {
  return !pg::any_part_of_type(type.base, type.typmod, [](Oid part, int32 /*typmod*/) {
    return get_typtype(part) == TYPTYPE_PSEUDO;
  });
}

bool is_not_parallel_safe(Oid function, void* /*context*/) {
  return func_parallel(function) != PROPARALLEL_SAFE;
}

// The server's own test will not do, as it objects to any subquery that has not been planned. A
// domain's checks may call any function, and no snapshot fixes a sample or a foreign table.
bool stays_with_worker(Node* node, Index /*depth*/) {
  return check_functions_in_node(node, is_not_parallel_safe, nullptr) ||
         IsA(node, CoerceToDomain) || IsA(node, TableSampleClause) ||
         (IsA(node, Query) && pg::as<Query>(node)->rowMarks != NIL) ||
         (IsA(node, RangeTblEntry) &&
          pg::as<RangeTblEntry>(node)->relkind == RELKIND_FOREIGN_TABLE);
}

// Whether all events go on at once, but for a few late ones.
bool passes_events(const Stage& stage) {
  return stage.as<TimeCheck>() != nullptr || stage.as<Late>() != nullptr ||
         stage.as<FixedWindows>() != nullptr || stage.as<HopPane>() != nullptr;
}

class Finder {
 public:
  Finder(const Plan& plan, Errands& found) : plan_(plan), found_(found) {}

  // Follows the branch that begins at this stage, as far as it knows which events get there.
  void follow(int first) {
    const Input& input = *plan_.stages[first].as<Input>();
    known_ = read_ = nullptr;
    after_ = -1;
    for (const ScanColumn& each : input.scan) {
      if (stream_attribute(input, each.attribute) > 0) known_ = bms_add_member(known_, each.column);
    }
    int next = first + 1;
    while (next < plan_.stages.size() && pass(plan_.stages[next])) ++next;
    if (next == plan_.stages.size()) add_result();
    for (const ScanColumn& each : input.scan) {
      if (!bms_is_member(each.column, read_)) continue;
      const AttrNumber attribute = stream_attribute(input, each.attribute);
      found_.scan.push_back({attribute, each.column});
      note(psprintf("%d %d", attribute, each.column));
    }
  }

 private:
  // Returns whether to go on.
  bool pass(const Stage& stage) {
    if (const Filter* filter = stage.as<Filter>()) {
      const void* source = filter->lookup;
      return narrow({source != nullptr ? source : filter->condition, stage},
                    filter_query(plan_, filter->condition));
    }
    if (const Lookup* lookup = stage.as<Lookup>()) {
      Errand errand{lookup, stage};
      for (const Lookup::Output& output : lookup->outputs) {
        if (!can_be_sent(plan_.columns[output.column])) return false;
        errand.fills.push_back({output.column, plan_.columns[output.column].layout()});
      }
      return narrow(errand, probe_query(plan_, *lookup));
    }
    if (const Compute* step = stage.as<Compute>()) {
      add_value(step->value, step->column);
      return true;
    }
    if (const Grouping* grouping = stage.as<Grouping>()) add_grouping(*grouping);
    if (const Panes* panes = stage.as<Panes>()) add_calls(panes->aggregates);
    if (const Side* side = stage.as<Side>()) {
      for (const Side::Value& value : side->values) add_value(value.expression);
    }
    return passes_events(stage);
  }

  void add_result() {
    if (plan_.grouping != nullptr) return add_grouping(*plan_.grouping);
    for (const Output& output : plan_.outputs) add_value(output.expression);
  }

  void add_grouping(const Grouping& grouping) {
    for (const GroupKey& key : grouping.keys) add_value(key.expression);
    add_calls(grouping.aggregates);
  }

  void add_calls(const pg::Array<AggregateCall>& calls) {
    const int outer = after_;
    for (const AggregateCall& call : calls) {
      if (call.filter == nullptr || narrow({call.filter, {pg::make(Filter{call.filter})}},
                                           filter_query(plan_, call.filter))) {
        for (Expr* input : pg::each<Expr>(call.inputs)) add_value(input);
      }
      after_ = outer;
    }
  }

  void add_value(Expr* value) {
    if (pg::referenced_column(value) < 0 && !IsA(value, Const))
      add_value(value, spare_column(plan_));
  }

  void add_value(Expr* value, int column) {
    const pg::ValueType type = pg::value_type_of(value);
    Errand errand{value, {pg::make(Compute{value, column})}};
    errand.fills.push_back({column, type.layout()});
    if (can_be_sent(type)) add(errand, value_query(plan_, value));
  }

  bool narrow(const Errand& errand, const BatchQuery& meaning) {
    if (!add(errand, meaning)) return false;
    after_ = found_.errands.size() - 1;
    return true;
  }

  // It is judged as a SELECT, so that the views and the policies that it reads through count.
  bool add(Errand errand, const BatchQuery& meaning) {
    for (const int column : meaning.columns) {
      if (!bms_is_member(column, known_)) return false;
    }
    Query* select = rewritten(meaning.query);
    if (contain_volatile_functions(pg::as(select)) || pg::any_node(select, stays_with_worker))
      return false;

    errand.after = after_;
    found_.errands.push_back(errand);
    note(psprintf("%d %s", after_, nodeToString(select)));
    for (const int column : meaning.columns) {
      read_ = bms_add_member(read_, column);
      note(psprintf("reads %d", column));
    }
    for (const Errand::Fill& fill : errand.fills) {
      known_ = bms_add_member(known_, fill.column);
      note(psprintf("fills %d", fill.column));
    }
    return true;
  }

  void note(const char* fact) {
    found_.fingerprint = hash_bytes_extended(reinterpret_cast<const unsigned char*>(fact),
                                             static_cast<int>(strlen(fact)), found_.fingerprint);
  }

  const Plan& plan_;
  Errands& found_;

  // Of the branch in hand.
  Bitmapset* known_ = nullptr;  // the columns that depend on the event alone
  Bitmapset* read_ = nullptr;
  int after_ = -1;
};

}  // namespace

const Errands* find_errands(const Plan& plan, Oid stream) {
  auto* found = pg::make<Errands>();
  Finder finder(plan, *found);
  for (int i = 0; i < plan.stages.size(); ++i) {
    const Input* input = plan.stages[i].as<Input>();
    if (input != nullptr && stream_of(*input) == stream) finder.follow(i);
  }
  return found;
}

}  // namespace weir::plan
