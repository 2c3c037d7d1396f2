// What a plan reads, and the streams that feed it.
#pragma once

#include "plan/plan.h"

namespace weir::plan {

// Begins a branch.
Input* add_input(Plan& plan, Input::Kind kind, Oid relation);

// The column of one of the relation's attributes, or of kArrival and its kin.
int scan_column(Plan& plan, Input& input, AttrNumber attribute);

// The attribute that the clock follows: the event time, or else kArrival.
AttrNumber time_attribute(const Input& input);

// The zone in which its times are read, if they have none of their own.
const char* time_zone(const Input& input);

// Refuses a plan whose streams' times cannot be compared.
void check_times_are_alike(const Plan& plan);

// At CREATE: tells of state that has no bound, and of streams that can hold back the watermark.
void give_notices(const Plan& plan);

// The relation itself, or its change log; and where that has one of the relation's attributes.
Oid stream_of(const Input& input);
AttrNumber stream_attribute(const Input& input, AttrNumber attribute);

// Each once, in the order of the inputs.
List* streams_of(const Plan& plan);

}  // namespace weir::plan
