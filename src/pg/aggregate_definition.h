// What the catalogs say about one call of an aggregate, and what is known of the built-in ones.
// All of it raises.
#pragma once

#include <array>
#include <cstdint>

#include "pg/server.h"

namespace weir::pg {

struct AggregateDefinition {
  // The support functions; all but the first may be InvalidOid.
  Oid transition = InvalidOid;
  Oid final = InvalidOid;
  Oid combine = InvalidOid;
  Oid serialize = InvalidOid;
  Oid deserialize = InvalidOid;
  bool final_takes_extra = false;

  Oid state_type = InvalidOid;    // never polymorphic
  char* initial_value = nullptr;  // as text, in the current memory context

  // The actual types: those of the direct arguments, then of the aggregated ones.
  std::array<Oid, FUNC_MAX_ARGS> argument_types{};
  int arguments = 0;
  int direct_arguments = 0;
};

AggregateDefinition define_aggregate(const Aggref* aggref);

// The executor's checks: the current user may call the aggregate, and its owner may call its parts.
void check_aggregate_privileges(const Aggref* aggref, const AggregateDefinition& definition);

bool is_built_in(const Aggref* aggref);

// Whether it is declared to take values of more than one type.
bool is_polymorphic(const Aggref* aggref);

// The SortGroupClauses by which the transition function's input is sorted, if it is.
List* input_order(const Aggref* aggref);

enum class OrderDependence : std::uint8_t {
  kNone,
  kTiesOrRounding,  // which of two equal values, such as 1.0 and 1.00, is kept; or a float's error
  kAny,             // also for every aggregate that is not known
};
OrderDependence order_dependence(const Aggref* aggref);

// Whether it is built in, and there are rows that its transition function refuses in any state.
bool refuses_some_rows(const Aggref* aggref);

}  // namespace weir::pg
