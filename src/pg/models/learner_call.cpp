#include "pg/models/learner_call.h"

#include <memory_resource>
#include <string_view>

#include "engine/models/learner.h"
#include "pg/models/model_value.h"
#include "pg/nodes.h"

extern "C" {
#include "catalog/namespace.h"
#include "catalog/pg_type.h"
#include "optimizer/optimizer.h"
#include "utils/lsyscache.h"
}

namespace weir::pg {

void check_learner_parameter(const Aggref* aggref) {
  using engine::models::Algorithm;
  if (list_length(aggref->args) != 2 ||
      get_func_namespace(aggref->aggfnoid) != get_namespace_oid("weir", true)) {
    return;
  }
  const std::string_view name = get_func_name(aggref->aggfnoid);
  Node* given = as(each<TargetEntry>(aggref->args)[1]->expr);
  if ((name != "kmeans" && name != "drift") || !IsA(strip_implicit_coercions(given), Const)) return;
  const auto* literal = as<Const>(eval_const_expressions(nullptr, given));
  if (!IsA(literal, Const) || literal->constisnull) return;
  const double value = literal->consttype == FLOAT8OID ? DatumGetFloat8(literal->constvalue)
                                                       : DatumGetInt32(literal->constvalue);
  with_model_errors([&] {
    std::pmr::monotonic_buffer_resource memory;
    engine::models::Learner::make(
        {name == "kmeans" ? Algorithm::kKMeans : Algorithm::kDrift, 1, value}, &memory);
  });
}

}  // namespace weir::pg
