// PREFERRING and MATCH_RECOGNIZE in a query that the server runs. Just before it is planned, each
// becomes an aggregate that takes a group's rows and a function that gives out the result:
//
//   SELECT _field(r, 1, ...), ... FROM (
//     SELECT _rows(_run(inputs ORDER BY ...) FILTER (WHERE _given(plan))) FROM ... GROUP BY keys) r
//
// The server thus groups, sorts, spills and starts over as for any aggregate. The plan is in the
// FILTER, for an argument would be sorted with each row. See runtime/functions/plain_operator.h.
#pragma once

#include "pg/server.h"

extern "C" {
#include "parser/parse_node.h"
}

namespace weir::plan {

// A call has at most this many inputs as arguments. Any others are the fields of one more.
inline constexpr int kMostPlainArguments = 90;

// The parts of a plan, which is a List.
enum PlainPart {
  kPlainOperator,  // a pattern's Query, or a preference's shape as a String
  kPlainInputs,    // a null of the type of each
  kPlainOutputs,
  kPlainKeys,  // an Integer: the number of inputs that are keys
};

// The inputs of a preference. After the scores come any keys, and then one for each output.
enum PreferenceInput { kTopInput, kArrivalInput, kFirstScoreInput };

// Changes a query and all in it, in place.
void lower_clauses(Query* query);

// Raises what that would, but with positions in the statement's text.
void check_clause_calls(const void* tree, ParseState* errors);

// Rises whenever the server's planner meets a clause that was not lowered, as it does after
// inlining a function.
uint64 unplanned_clauses();

}  // namespace weir::plan
