#include "runtime/patterns/pattern_values.h"

#include <algorithm>
#include <utility>

#include "engine/packed_rows.h"
#include "engine/value_bytes.h"
#include "pg/nodes.h"
#include "pg/rows.h"

extern "C" {
#include "optimizer/optimizer.h"
}

namespace weir::runtime {
namespace {

using engine::Position;
using Kind = plan::PatternTerm::Kind;

constexpr engine::GroupId kOnlyGroup = 0;

NullableDatum first_of(const engine::Column& column) {
  return column.is_null(0) ? pg::kNull : NullableDatum{column.values[0], false};
}

// Whether the rows of `runs` begin with those of `folded`.
bool go_on_from(const std::vector<engine::Run>& folded, const std::vector<engine::Run>& runs) {
  const auto is_start_of = [&](const engine::Run& old, const engine::Run& run) {
    return old.begin == run.begin && old.variable == run.variable &&
           (&old == &folded.back() ? old.end <= run.end : old.end == run.end);
  };
  return folded.size() <= runs.size() &&
         std::equal(folded.begin(), folded.end(), runs.begin(), is_start_of);
}

}  // namespace

PatternValues::PatternValues(const plan::PatternCall& call, const PatternProgram& program,
                             std::vector<pg::ValueType> inputs, pg::Workspace& workspace,
                             std::vector<std::string>& fallbacks)
    : program_(program),
      workspace_(workspace),
      types_(std::move(inputs)),
      conditions_(program.pattern.variables) {
  for (const pg::ValueType& type : types_) layouts_.push_back(type.stored_layout());
  const pg::CompileContext context{workspace, nullptr, fallbacks};
  terms_ = compile(call.terms, context);
  results_ = compile(call.results, context);
  values_.resize(results_.size());
  for (const Term& term : results_) {
    if (term.plan->moved > 0) results_ahead_.push_back(&term);
  }
  for (const plan::PatternCall::Condition& written : call.conditions) {
    Condition& condition = conditions_[*program.pattern.find(written.variable)];
    condition.test = compile(written.test, context);
    for (const int number : condition.test->reads) {
      if (terms_[number].plan->moved > 0) condition.ahead.push_back(&terms_[number]);
    }
  }
}

PatternValues::RowExpression PatternValues::compile(Expr* expression,
                                                    const pg::CompileContext& context) {
  Expr* simple = pg::call([&] {
    Node* result = eval_const_expressions(nullptr, pg::as(expression));
    fix_opfuncids(result);
    return pg::as<Expr>(result);
  });
  return {columns_read_by(simple),
          pg::referenced_column(simple) >= 0 ? nullptr : pg::compile_expression(simple, context)};
}

std::vector<PatternValues::Term> PatternValues::compile(const pg::Array<plan::PatternTerm>& terms,
                                                        const pg::CompileContext& context) {
  std::vector<Term> compiled;
  for (const plan::PatternTerm& written : terms) {
    Term& term =
        compiled.emplace_back(Term{&written, program_.variables_of(written.variable), {}, {}});
    if (written.kind != Kind::kAggregate) {
      term.value = compile(written.value, context);
      continue;
    }
    Aggregation& aggregation = *(term.aggregation = std::make_unique<Aggregation>());
    Aggref* call = aggregation.call = pg::as<Aggref>(written.value);
    for (const TargetEntry* argument : pg::each<TargetEntry>(call->args))
      aggregation.arguments.push_back(compile(argument->expr, context));
    for (Expr* argument : pg::each<Expr>(call->aggdirectargs))
      aggregation.direct.push_back(compile(argument, context));
    aggregation.layout = pg::call([&] { return pg::value_type(call->aggtype); }).layout();
    if (call->aggfilter != nullptr) aggregation.filter = compile(call->aggfilter, context);
    if (call->aggdistinct != NIL ||
        pg::call([&] { return pg::choose_aggregate_method(call); }) == pg::AggregateMethod::kReplay)
      aggregation.replay = std::make_unique<pg::AggregateReplay>(call, workspace_);
  }
  return compiled;
}

NullableDatum PatternValues::unpack(std::string_view image, int number) {
  const std::optional<engine::Word> value = engine::unpack_value(layouts_, image, number, arena_);
  if (!value) return pg::kNull;
  const pg::ValueType& type = types_[number];
  if (!type.stored_as_text) return {*value, false};
  MemoryContextReset(workspace_.scratch());
  return {
      pg::call_in(workspace_.scratch(),
                  [&] { return pg::import_value(type, pg::from_stored(type, *value), arena_); }),
      false};
}

engine::Column PatternValues::column_of(NullableDatum value) {
  static constexpr std::uint8_t kIsNull = 1;
  return {arena_.filled<engine::Word>(1, value.value), value.isnull ? &kIsNull : nullptr};
}

template <typename Fetch>
NullableDatum PatternValues::evaluate(const RowExpression& expression, Fetch fetch) {
  if (!expression.compiled) return fetch(expression.reads[0]);
  const std::size_t width = expression.reads.empty() ? 0 : expression.reads.back() + 1;
  const std::span columns(arena_.filled(width, engine::Column{}), width);
  for (const int column : expression.reads) columns[column] = column_of(fetch(column));
  const engine::Selection one = engine::all_rows(1);
  return first_of(expression.compiled->evaluate({1, columns, one}, one, arena_));
}

NullableDatum PatternValues::at_row(const RowExpression& expression, Position row,
                                    const Place& place) {
  if (!expression.compiled && expression.reads[0] >= plan::PatternTerm::kFirstInput)
    return input(row, expression.reads[0] - plan::PatternTerm::kFirstInput);
  return evaluate(expression, [&](int column) {
    if (column >= plan::PatternTerm::kFirstInput)
      return input(row, column - plan::PatternTerm::kFirstInput);
    if (column == plan::PatternTerm::kMatchNumber)
      return place.match_number ? pg::datum(*place.match_number) : pg::kNull;
    const std::optional<engine::Variable> variable = place.whole.variable_at(row);
    if (!variable) return pg::kNull;
    const std::string& name = program_.pattern.names[*variable].text;
    return NullableDatum{engine::value_from_bytes({engine::Layout::Kind::kVarlena}, name, arena_),
                         false};
  });
}

Position PatternValues::row_of(const Term& term, const engine::Trail& trail) {
  const std::optional<Position> row = term.plan->kind == Kind::kFirst
                                          ? trail.from_first(term.variables, term.plan->skipped)
                                          : trail.from_last(term.variables, term.plan->skipped);
  return row ? *row + term.plan->moved : -1;
}

bool PatternValues::reads_ahead(const std::vector<const Term*>& terms,
                                const engine::Trail& trail) const {
  return std::ranges::any_of(terms,
                             [&](const Term* term) { return row_of(*term, trail) >= rows_.end; });
}

NullableDatum PatternValues::value_of(const Term& term, const Place& place) {
  if (term.plan->kind == Kind::kOwnRow) return at_row(term.value, place.own_row, place);
  if (term.aggregation) return place.match_number ? aggregate(term, place) : pg::kNull;
  const Position row = row_of(term, term.plan->is_final ? place.whole : place.running);
  return row < 0 || row >= rows_.end ? pg::kNull : at_row(term.value, row, place);
}

bool PatternValues::holds(const Place& place) {
  const Condition& condition = conditions_[place.running.last.variable];
  if (!condition.test) return true;
  const NullableDatum value =
      evaluate(*condition.test, [&](int term) { return value_of(terms_[term], place); });
  return !value.isnull && DatumGetBool(value.value);
}

std::span<const NullableDatum> PatternValues::results(const Place& place) {
  for (std::size_t i = 0; i < results_.size(); ++i) values_[i] = value_of(results_[i], place);
  return values_;
}

// A match mostly grows, so the state goes on from the rows that it was last asked about.
NullableDatum PatternValues::aggregate(const Term& term, const Place& place) {
  Aggregation& own = *term.aggregation;
  runs_.clear();
  (term.plan->is_final ? place.whole : place.running).each_run([&](const engine::Run& run) {
    if (term.variables[run.variable]) runs_.push_back(run);
    return true;
  });
  std::ranges::reverse(runs_);

  // An error leaves it with no serial, and so to be made anew.
  const auto wanted = std::pair(rows_.serial, place.match_number);
  const auto had = std::exchange(own.folded_for, {});
  if (own.replay && had == wanted && go_on_from(own.folded, runs_) &&
      go_on_from(runs_, own.folded)) {
    own.folded_for = had;
    return own.value ? pg::datum(engine::value_from_bytes(own.layout, *own.value, arena_))
                     : pg::kNull;
  }
  if (own.replay) {
    own.replay->begin();
    own.folded.clear();
  } else if (had.first == 0) {
    own.state = pg::make_aggregate(own.call, workspace_, std::pmr::new_delete_resource());
    own.state->grow(1);
    own.folded.clear();
  } else if (had != wanted || !go_on_from(own.folded, runs_)) {
    own.state->reset(kOnlyGroup);
    own.folded.clear();
  }
  const Position done = own.folded.empty() ? 0 : own.folded.back().end;
  for (const engine::Run& run : runs_) {
    for (Position row = std::max(run.begin, done); row < run.end; ++row) fold(own, row, place);
  }
  own.folded = runs_;
  if (!own.replay) {
    own.folded_for = wanted;
    return first_of(own.state->finish({&kOnlyGroup, 1}, arena_));
  }
  const std::span direct(arena_.allocate<engine::Column>(own.direct.size()), own.direct.size());
  for (std::size_t i = 0; i < direct.size(); ++i)
    direct[i] = column_of(at_row(own.direct[i], place.own_row, place));
  const NullableDatum value = own.replay->finish(direct, 0, arena_);
  own.value.reset();
  if (!value.isnull) own.value.emplace(engine::value_bytes(own.layout, value.value));
  own.folded_for = wanted;
  return value;
}

void PatternValues::fold(Aggregation& aggregation, Position row, const Place& place) {
  pg::check_for_interrupts();
  const engine::Arena::Mark mark = arena_.mark();
  const NullableDatum counts =
      aggregation.filter ? at_row(*aggregation.filter, row, place) : NullableDatum{1, false};
  if (!counts.isnull && DatumGetBool(counts.value)) {
    const std::span arguments(arena_.allocate<engine::Column>(aggregation.arguments.size()),
                              aggregation.arguments.size());
    for (std::size_t i = 0; i < arguments.size(); ++i)
      arguments[i] = column_of(at_row(aggregation.arguments[i], row, place));
    if (aggregation.replay) {
      aggregation.replay->add(arguments, engine::all_rows(1));
    } else {
      aggregation.state->update({arguments, engine::all_rows(1), &kOnlyGroup}, arena_);
    }
  }
  arena_.rewind(mark);
}

}  // namespace weir::runtime
