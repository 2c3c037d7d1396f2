// On a node: weir_data._export(), which makes a part (engine/aggregates/node_parts.h) of a group's
// state.

#include <bit>
#include <memory_resource>
#include <optional>
#include <vector>

#include "engine/aggregates/node_parts.h"
#include "engine/seal.h"
#include "pg/nodes.h"
#include "pg/portable_state.h"
#include "pg/rows.h"
#include "pg/text_form.h"
#include "plan/merging.h"
#include "runtime/functions/combiner.h"
#include "runtime/groups/group_state.h"

namespace weir::runtime {
namespace {

class Exporter {
 public:
  explicit Exporter(CallId id) : number_(id.number) {
    merging_ = pg::call_in(memory_.get(), [&] { return plan::merging_of(id.view); });
    const plan::AggregateCall& call = merging_.grouping->aggregates[number_];
    if (call.aggref != nullptr) combiner_.emplace(id);
    if (combiner_ && combiner_->merges()) {
      portable_.emplace(call.aggref);
      return;
    }
    for (const Expr* input : pg::each<Expr>(call.inputs))
      types_.push_back(pg::call([&] { return pg::value_type_of(input); }));
    texts_.resize(types_.size());
  }

  std::string part_of(std::string_view group_state) {
    contents_.clear();
    if (!combiner_) {
      add_latest_value(group_state);
    } else if (portable_) {
      contents_ =
          portable_->from_saved(engine::ByteReader(combiner_->parts_of(group_state)).sized());
    } else {
      combiner_->read_inputs(combiner_->parts_of(group_state),
                             [&](const engine::AggregateInput& rows, bool) { add_inputs(rows); });
    }
    return engine::make_part(contents_);
  }

 private:
  void add_inputs(const engine::AggregateInput& rows) {
    pg::call_in(scratch_.get(), [&] {
      for (const engine::Row row : rows.rows) {
        for (std::size_t i = 0; i < types_.size(); ++i) {
          const engine::Column& column = rows.arguments[i];
          texts_[i] = column.is_null(row)
                          ? std::nullopt
                          : engine::InputText(pg::to_text_form(types_[i], column.values[row]));
        }
        engine::write_input_row(rows.weights == nullptr ? 1 : rows.weights[row], texts_, contents_);
      }
    });
    scratch_.reset();
  }

  // Of a column that depends on the keys.
  void add_latest_value(std::string_view group_state) {
    const plan::Grouping& grouping = *merging_.grouping;
    GroupStateReader state(engine::unsealed(group_state), grouping,
                           merging_.layout->groups[grouping.number]);
    for (int i = 0; i < number_; ++i) state.next();
    engine::ByteReader saved(state.next());
    const auto latest = pg::make_latest_value(types_[0], std::pmr::new_delete_resource());
    constexpr engine::GroupId kGroup = 0;
    latest->grow(1);
    latest->load(kGroup, saved);
    arena_.reset();
    const engine::Column value = latest->finish({&kGroup, 1}, arena_);
    add_inputs({{&value, 1}, engine::all_rows(1)});
  }

  pg::OwnedContext memory_{"pg_weir export"};
  pg::OwnedContext scratch_{"pg_weir exported values"};
  engine::Arena arena_;
  int number_;
  plan::Merging merging_;
  std::optional<Combiner> combiner_;
  std::optional<pg::PortableState> portable_;  // if states are sent, and not inputs
  std::vector<pg::ValueType> types_;           // of the inputs
  std::vector<engine::InputText> texts_;
  std::string contents_;
};

}  // namespace

WEIR_SQL_FUNCTION(weir_export) {
  FmgrInfo* function = fcinfo->flinfo;
  if (function->fn_extra == nullptr) {
    const auto id = std::bit_cast<CallId>(PG_GETARG_DATUM(0));
    function->fn_extra = pg::owned_by(function->fn_mcxt, std::make_unique<Exporter>(id));
  }
  const std::string_view state = pg::call([&] { return pg::bytes_of(PG_GETARG_DATUM(1)); });
  const std::string part = static_cast<Exporter*>(function->fn_extra)->part_of(state);
  return pg::call([&] { return pg::bytea_datum(part).value; });
}

}  // namespace weir::runtime
