#include "runtime/functions/combiner.h"

#include <algorithm>

#include "catalog/schema.h"
#include "catalog/settings.h"
#include "catalog/view.h"
#include "engine/seal.h"
#include "engine/value_bytes.h"
#include "pg/expression_compiler.h"
#include "pg/identity.h"
#include "pg/nodes.h"
#include "plan/merging.h"
#include "runtime/groups/group_state.h"
#include "runtime/groups/initial_value.h"

extern "C" {
#include "utils/lsyscache.h"
}

namespace weir::runtime {
namespace {

constexpr engine::GroupId kGroup = 0;
constexpr engine::Row kMergedAtOnce = 256;

}  // namespace

void refuse_combine(const char* what, const char* hint) {
  ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
          errmsg("weir.combine() cannot take %s", what), errhint("%s", hint));
}

int combinable_call(const plan::Plan& plan, int output) {
  const std::span calls = plan.grouping != nullptr ? plan.grouping->aggregates.span()
                                                   : std::span<plan::AggregateCall>();
  const bool is_output = output < plan.outputs.size() && plan.outputs[output].name != nullptr;
  // The console tells a view's keys by these words.
  if (is_output && plan.outputs[output].key >= 0) {
    refuse_combine(psprintf("column \"%s\", which is a key", plan.outputs[output].name),
                   "Group by it, or leave it out.");
  }
  const int column = is_output ? pg::referenced_column(plan.outputs[output].expression) : -1;
  const auto call = std::ranges::find(calls, column, &plan::AggregateCall::column);
  if (call == calls.end() || call->aggref == nullptr) {
    refuse_combine(
        psprintf("column \"%s\", which is not a bare aggregate",
                 is_output ? plan.outputs[output].name : "?"),
        "Give each aggregate a column of its own in the view, and compute with the results of "
        "weir.combine().");
  }
  const char* name = get_func_name(call->aggref->aggfnoid);
  if (call->method == pg::AggregateMethod::kTransition && call->distinct.empty() &&
      !pg::can_merge(call->aggref)) {
    refuse_combine(psprintf("%s(), which has no combine function", name),
                   "Give the call an ORDER BY in the view, so that its inputs are kept.");
  }
  if (pg::any_node(call->direct_arguments, [](const Node* node, Index) {
        return IsA(node, SubLink) || pg::referenced_column(node) >= 0;
      })) {
    refuse_combine(psprintf("%s() with a direct argument that is not constant", name),
                   "Write the argument as a constant in the view.");
  }
  return static_cast<int>(call - calls.begin());
}

template <typename Body>
void Combiner::as_owner(Body body) {
  const pg::SavedIdentity saved = pg::call([&] { return pg::become(owner_, settings_); });
  arena_.reset();
  body();
  pg::call([&] { pg::restore(saved); });
}

Combiner::Combiner(CallId id) : number_(id.number) {
  context_.view = id.view;
  catalog::ViewOptions options;
  Oid definition = InvalidOid;
  pg::call_in(context_.memory.get(), [&] {
    options = catalog::view_options(id.view);
    definition = catalog::definition_of(id.view);
    context_.storage = options.storage;
    owner_ = catalog::owner_of(definition);
    settings_ = catalog::settings_for(options.settings, owner_);
  });
  as_owner([&] {
    pg::call_in(context_.memory.get(), [&] {
      context_.plan = plan::make_plan(catalog::query_of_view(definition), options);
      context_.layout = plan::make_layout(*context_.plan);
    });
    call_ = &plan::top_grouping(*context_.plan)->aggregates[number_];
    prepare();
  });
}

void Combiner::prepare() {
  if (pg::call([&] { return plan::merges_states(*call_); })) {
    check_initial_value(call_->aggref);
    merged_ =
        pg::make_aggregate(call_->aggref, context_.workspace, std::pmr::new_delete_resource());
    merged_->grow(1);
    if (call_->method != pg::AggregateMethod::kTree) return;
  } else {
    replay_ = std::make_unique<pg::AggregateReplay>(call_->aggref, context_.workspace);
  }
  inputs_ = make_stored_inputs(context_, number_);
  const pg::CompileContext compiling{context_.workspace, nullptr, fallbacks_};
  for (Expr* argument : pg::each<Expr>(call_->arguments))
    arguments_.push_back(pg::compile_expression(argument, compiling));
  for (Expr* argument : pg::each<Expr>(call_->direct_arguments))
    direct_arguments_.push_back(pg::compile_expression(argument, compiling));
}

std::string_view Combiner::parts_of(std::string_view group_state) {
  const plan::Grouping& grouping = *plan::top_grouping(*context_.plan);
  GroupStateReader state(engine::unsealed(group_state), grouping,
                         context_.layout->groups[grouping.number]);
  for (int i = 0; i < number_; ++i) state.next();
  const std::string_view saved = state.next();
  const std::string_view part = inputs_ ? inputs_->part_of(state.id, saved) : saved;
  if (merged_ && inputs_) {
    as_owner([&] {
      merge_tree(part);
      save_merged();
    });
  } else {
    parts_.clear();
    engine::ByteWriter(parts_).sized(part);
  }
  return parts_;
}

std::string_view Combiner::condense(std::string_view parts) {
  as_owner([&] {
    merge(parts);
    save_merged();
  });
  return parts_;
}

NullableDatum Combiner::finish(std::string_view parts) {
  NullableDatum result{};
  as_owner([&] {
    if (!merged_) {
      result = replay(parts);
      return;
    }
    merge(parts);
    const engine::Column value = merged_->finish({&kGroup, 1}, arena_);
    result = {value.values[0], value.is_null(0)};
  });
  return result;
}

void Combiner::merge(std::string_view parts) {
  merged_->reset(kGroup);
  auto* states = arena_.allocate<engine::Word>(kMergedAtOnce);
  const engine::Column column{states};
  const engine::GroupId* groups = arena_.filled(kMergedAtOnce, kGroup);
  for (engine::ByteReader in(parts); in.remaining() > 0;) {
    engine::Row count = 0;
    for (; count < kMergedAtOnce && in.remaining() > 0; ++count)
      states[count] =
          engine::value_from_bytes({engine::Layout::Kind::kVarlena}, in.sized(), arena_);
    merged_->merge({{&column, 1}, engine::all_rows(count), groups}, arena_);
  }
}

void Combiner::merge_tree(std::string_view root) {
  merged_->reset(kGroup);
  inputs_->read(root, arena_, [&](engine::AggregateInput part, bool of_states) {
    if (of_states) return merged_->merge(part, arena_);
    part.arguments = arguments_of(arguments_, part, arena_);
    merged_->update(part, arena_);
  });
}

void Combiner::save_merged() {
  const engine::Column state = engine::save_states(*merged_, {&kGroup, 1}, arena_);
  parts_.clear();
  engine::ByteWriter(parts_).sized(engine::payload(state.values[0]));
}

void Combiner::read_inputs(std::string_view parts, const TreeParts::Take& take) {
  const TreeParts::Take checked = [&](const engine::AggregateInput& part, bool of_states) {
    if (of_states) throw engine::CorruptData("a tree has states that cannot be merged");
    take(part, false);
  };
  arena_.reset();
  for (engine::ByteReader in(parts); in.remaining() > 0;)
    inputs_->read(in.sized(), arena_, checked);
}

NullableDatum Combiner::replay(std::string_view parts) {
  replay_->begin();
  read_inputs(parts, [&](const engine::AggregateInput& part, bool /*of_states*/) {
    replay_->add(arguments_of(arguments_, part, arena_), part.rows, part.weights);
  });
  const engine::Batch none{1, {}, engine::all_rows(1)};
  return replay_->finish(evaluate_all(direct_arguments_, none, none.selection, arena_), 0, arena_);
}

}  // namespace weir::runtime
