#include "runtime/workers/errands.h"

#include <algorithm>
#include <chrono>
#include <numeric>

#include "engine/column_ops.h"
#include "engine/selection.h"
#include "pg/expression_compiler.h"
#include "runtime/operator.h"
#include "stream/event_batch.h"

namespace weir::runtime {
namespace {

using engine::Arena;
using engine::Batch;
using engine::Column;
using engine::Row;
using engine::Selection;

constexpr int64 kEventsInSample = engine::kBatchRows / 4;

class Answered final : public engine::Expression {
 public:
  Answered(engine::ExpressionPtr own, Errands::Part& part, Errands& errands)
      : own_(std::move(own)), part_(part), errands_(errands) {}

  Column evaluate(const Batch& batch, Selection rows, Arena& arena) override {
    const auto found = errands_.find(part_, batch, rows, arena);
    if (found && !found->columns.empty()) return found->columns[0];
    const Errands::Stopwatch watch(errands_, part_);
    return own_->evaluate(batch, rows, arena);
  }

  Selection select(const Batch& batch, Selection rows, Arena& arena) override {
    const auto found = errands_.find(part_, batch, rows, arena);
    if (found && found->columns.empty()) return found->kept;
    const Errands::Stopwatch watch(errands_, part_);
    return own_->select(batch, rows, arena);
  }

 private:
  engine::ExpressionPtr own_;
  Errands::Part& part_;
  Errands& errands_;
};

}  // namespace

uint64 Errands::answers_found = 0;

int64 nanoseconds_now() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

const engine::Word* row_numbers() {
  static const auto kNumbers = [] {
    std::array<engine::Word, engine::kBatchRows> numbers{};
    std::iota(numbers.begin(), numbers.end(), 0);
    return numbers;
  }();
  return kNumbers.data();
}

Errands::Stopwatch::Stopwatch(Errands& errands, Part& part, Sign sign)
    : errands_(errands), part_(part), sign_(sign) {
  if (!part.is_errand || errands.timed_ == nullptr) sign_ = 0;
  if (sign_ != 0) add(-sign_ * nanoseconds_now());
}

Errands::Stopwatch::~Stopwatch() {
  if (sign_ != 0) add(sign_ * nanoseconds_now());
}

void Errands::Stopwatch::add(int64 nanoseconds) {
  errands_.timed_->nanoseconds += nanoseconds;
  part_.nanoseconds += nanoseconds;
}

std::array<double, 2> Errands::Source::latest_costs() const {
  if (events < kEventsInSample) return costs;
  return {costs[1], static_cast<double>(nanoseconds) / static_cast<double>(events)};
}

Errands::Part& Errands::add(const void* source) {
  Part& part = parts_[source];
  ++part.copies;
  return part;
}

engine::ExpressionPtr Errands::wrap(const Expr* source, engine::ExpressionPtr compiled) {
  if (pg::referenced_column(source) >= 0 || IsA(source, Const)) return compiled;
  return std::make_unique<Answered>(std::move(compiled), add(source), *this);
}

std::span<Column> Errands::begin_run(const plan::Plan& plan, const stream::EventBatch& events,
                                     Row first, Row count, Arena& arena) {
  Source& source = sources_[events.stream()];
  const bool is_answered = source.answered == &events;
  timed_ = is_answered || events.is_gathered() ? nullptr : &source;
  first_ = first;
  origin_ = plan::origin_column(plan);
  const std::size_t width = origin_ + (is_answered ? 1 : 0);
  const std::span columns(arena.filled(width, Column{}), width);
  if (is_answered) columns[origin_] = {row_numbers() + first};
  if (timed_ == nullptr) return columns;
  if (source.events >= kEventsInSample) {
    source.costs = source.latest_costs();
    source.events = source.nanoseconds = 0;
  }
  source.events += count;
  return columns;
}

std::optional<Errands::Found> Errands::find(const Part& part, const Batch& batch, Selection rows,
                                            Arena& arena) {
  // Rows that an operator has held have no origin.
  if (part.answer == nullptr || batch.columns.size() <= origin_) return std::nullopt;
  const Answer& answer = *part.answer;
  const engine::Word* origins = batch.columns[origin_].values;
  bool is_whole = true;
  const Selection kept = engine::keep_rows(rows, arena, [&](Row row) {
    is_whole &= answer.outcomes[origins[row]] != Answer::kNotAsked;
    return answer.outcomes[origins[row]] == Answer::kKept;
  });
  if (!is_whole) return std::nullopt;

  const std::span columns(arena.allocate<Column>(answer.columns.size()), answer.columns.size());
  if (origins == row_numbers() + first_) {
    std::ranges::transform(answer.columns, columns.begin(),
                           [&](const Column& column) { return from_row(column, first_); });
  } else {
    const std::span events(arena.allocate<Row>(batch.rows), batch.rows);
    std::copy_n(origins, batch.rows, events.begin());
    std::ranges::transform(answer.columns, columns.begin(), [&](const Column& column) {
      return engine::gather(column, events, arena);
    });
  }
  ++answers_found;
  return Found{kept, columns};
}

void Errands::find_all(const Context& context) {
  int64 all = 1;
  for (auto& [key, part] : parts_) {
    part.is_errand = false;
    all += part.nanoseconds;
  }
  int64 theirs = 0;
  for (const Oid stream : context.clocks.streams()) {
    sources_[stream].errands = pg::call_in(
        context.memory.get(), [&] { return plan::find_errands(*context.plan, stream); });
    for (const plan::Errand& errand : of(stream).errands) {
      Part& part = parts_[errand.source];
      if (!std::exchange(part.is_errand, true)) theirs += part.nanoseconds;
    }
  }
  for (auto& [stream, source] : sources_) {
    source.costs = source.latest_costs();
    source.events = source.nanoseconds = 0;
    for (double& each : source.costs)
      each *= static_cast<double>(theirs) / static_cast<double>(all);
  }
  are_known_ = true;
}

// One sample can be dear by accident, as when the process had to wait for a processor.
double Errands::cost(Oid stream) const {
  const auto found = sources_.find(stream);
  if (found == sources_.end() || (rests_until_ != 0 && nanoseconds_now() < rests_until_)) return 0;
  return std::ranges::min(found->second.latest_costs());
}

void Errands::use(const stream::EventBatch& events, Oid view, const Reply* reply) {
  Source& source = sources_.at(events.stream());
  const pg::Array<plan::Errand>& errands = source.errands->errands;
  for (const plan::Errand& errand : errands) parts_.at(errand.source).answer = nullptr;
  source.answered = nullptr;
  if (reply == nullptr) return;
  for (const Answer& answer : reply->answers) {
    if (answer.view != view) continue;
    Part& part = parts_.at(errands[answer.errand].source);
    // Another copy might be given other rows than those of its place in the plan.
    if (part.copies != 1) continue;
    part.answer = &answer;
    source.answered = &events;
  }
}

}  // namespace weir::runtime
