// weir.explain(): a line for each operator, in the order in which events pass them.

#include <algorithm>

#include "catalog/frame.h"
#include "catalog/load_options.h"
#include "catalog/schema.h"
#include "catalog/view.h"
#include "pg/rows.h"
#include "plan/gate.h"
#include "plan/inputs.h"
#include "runtime/program.h"

extern "C" {
#include "funcapi.h"
#include "utils/lsyscache.h"
}

namespace weir::runtime {
namespace {

std::string joined(const std::vector<std::string>& names) {
  std::string text;
  for (auto name = names.begin(); name != names.end(); ++name) {
    if (std::find(names.begin(), name, *name) == name)
      text.append(text.empty() ? "" : ", ").append(*name);
  }
  return text;
}

std::string sharing(std::size_t others) {
  if (others == 0) return {};
  return "; shared with " + std::to_string(others) +
         (others == 1 ? " other query" : " other queries");
}

std::string line_of(const Description& operation) {
  return operation.what + ": " +
         (operation.fallbacks.empty() ? "vectorized" : "fallback: " + joined(operation.fallbacks)) +
         (operation.state.empty() ? "" : "; state: " + operation.state) +
         sharing(operation.shared_with);
}

// None, or one.
std::vector<std::string> frame_lines(Oid view) {
  const int count = pg::call([&] {
    return catalog::is_shared_view(view) ? list_length(catalog::opened_views_of(view)) : 0;
  });
  if (count < 2) return {};
  return {"frame: shared by " + std::to_string(count) + " views with the same arguments"};
}

// None, or one.
std::vector<std::string> gate_lines(Oid view) {
  engine::Arena arena;
  const plan::Plan& plan = *pg::call([&] { return plan::outline_of(view); });
  std::vector<std::string> columns;
  for (const plan::GateTerm& term : pg::call([&] { return plan::gate_of(plan, arena); }).terms) {
    columns.emplace_back(pg::call([&] {
      return get_attname(plan::stream_of(*plan.inputs[0]),
                         static_cast<AttrNumber>(term.column.number), false);
    }));
  }
  if (columns.empty()) return {};
  return {"gate (" + joined(columns) + "): indexed; dormant while no event concerns it"};
}

// None, or one.
std::vector<std::string> shedding_lines(Oid view) {
  const catalog::LoadOptions options =
      pg::call([&] { return catalog::load_options(catalog::stored_view_options(view).ours); });
  if (!options.sheds()) return {};
  const std::string how =
      options.shed_by == nullptr ? "at random" : std::string("the least ") + options.shed_by;
  return {"shed (" + how + "): while more than max_lag behind"};
}

}  // namespace

WEIR_SQL_FUNCTION(weir_explain) {
  const Oid named = PG_GETARG_OID(0);
  const Oid view = pg::call([&] { return catalog::through_opened_view(named); });
  pg::call([&] {
    catalog::view_options(view);
    if (pg_class_aclcheck(named, GetUserId(), ACL_SELECT) != ACLCHECK_OK) {
      aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_VIEW, get_rel_name(named));
    }
    InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC);
  });
  const Program program(view);
  std::vector<std::string> lines = frame_lines(view);
  std::ranges::copy(gate_lines(view), std::back_inserter(lines));
  std::ranges::copy(shedding_lines(view), std::back_inserter(lines));
  std::ranges::transform(program.describe(), std::back_inserter(lines), line_of);
  pg::call([&] {
    const auto* result = reinterpret_cast<ReturnSetInfo*>(fcinfo->resultinfo);
    for (const std::string& line : lines) {
      tuplestore_puttuple(result->setResult,
                          pg::form_row(result->setDesc, {pg::text_datum(line.c_str())}));
    }
  });
  PG_RETURN_VOID();
}

}  // namespace weir::runtime
