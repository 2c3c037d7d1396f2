#include "runtime/workers/errand_runner.h"

#include "engine/selection.h"
#include "engine/value_bytes.h"

namespace weir::runtime {
namespace {

using engine::Batch;
using engine::Column;
using engine::Row;
using engine::Selection;

// For what operators take, which they may rewind.
engine::Arena& scratch() {
  static engine::Arena arena;
  return arena;
}

// For what has to outlast that.
engine::Arena& results() {
  static engine::Arena arena;
  return arena;
}

}  // namespace

// Puts what comes out of an errand's operators back in the places of its events.
class ErrandRunner::Collector final : public Operator {
 public:
  explicit Collector(Context& context) : Operator(context, {}) {}

  void begin(const plan::Errand& errand, const Batch& events) {
    errand_ = &errand;
    events_ = events;
    outcomes_ = results().filled(events.rows, Answer::kNotAsked);
    for (const Row row : events.selection) outcomes_[row] = Answer::kDropped;
    has_repeats_ = false;
    copies_.clear();
    for (const plan::Errand::Fill& fill : errand.fills) events.columns[fill.column] = {};
  }

  void push(const Batch& batch, engine::Arena& /*arena*/) override {
    const engine::Word* origins = batch.columns[plan::origin_column(*context_.plan)].values;
    for (const Row row : batch.selection) {
      if (std::exchange(outcomes_[origins[row]], Answer::kKept) == Answer::kKept)
        has_repeats_ = true;
    }
    if (!has_repeats_ && batch.columns.data() != events_.columns.data()) copy(batch, origins);
  }

  [[nodiscard]] bool has_repeats() const { return has_repeats_; }

  [[nodiscard]] std::span<const Answer::Outcome> outcomes() const {
    return {outcomes_, events_.rows};
  }

 private:
  struct Copy {
    engine::Word* values;
    std::uint8_t* nulls;
  };

  void copy(const Batch& batch, const engine::Word* origins) {
    for (std::size_t i = 0; const plan::Errand::Fill& fill : errand_->fills) {
      if (i == copies_.size()) {
        copies_.push_back({results().filled<engine::Word>(events_.rows, 0),
                           results().filled<std::uint8_t>(events_.rows, 1)});
      }
      const auto [values, nulls] = copies_[i++];
      const Column& column = batch.columns[fill.column];
      for (const Row row : batch.selection) {
        if (column.is_null(row)) continue;
        nulls[origins[row]] = 0;
        values[origins[row]] = engine::value_from_bytes(
            fill.layout, engine::value_bytes(fill.layout, column.values[row]), results());
      }
      events_.columns[fill.column] = {values, nulls};
    }
  }

  const plan::Errand* errand_ = nullptr;
  Batch events_;
  Answer::Outcome* outcomes_ = nullptr;
  bool has_repeats_ = false;
  std::vector<Copy> copies_;
};

ErrandRunner::ErrandRunner(Oid stream, Context& context)
    : context_(context),
      errands_(*pg::call_in(context.memory.get(),
                            [&] { return plan::find_errands(*context.plan, stream); })),
      collector_(std::make_unique<Collector>(context)) {
  for (const plan::Errand& errand : errands_.errands) {
    pg::Array<plan::Stage> stages;
    pg::call_in(context.memory.get(), [&] { stages.push_back(errand.stage); });
    operators_.push_back(make_stages(stages, *collector_, context));
  }
}

ErrandRunner::~ErrandRunner() = default;

void ErrandRunner::begin_step() {
  for (const auto& operators : operators_) {
    for (const OperatorPtr& each : operators) each->begin_step();
  }
}

bool ErrandRunner::run(stream::EventBatch& events, engine::Parcel& parcel,
                       std::vector<Answer>& answers) {
  scratch().reset();
  results().reset();
  const Row length = events.rows();
  const std::size_t width = plan::spare_column(*context_.plan) + 1;
  const std::span columns(results().filled(width, Column{}), width);
  columns[plan::origin_column(*context_.plan)] = {row_numbers()};
  for (const plan::ScanColumn& each : errands_.scan)
    columns[each.column] = events.column(each.attribute);

  bool is_whole = true;
  std::vector<Selection> kept(operators_.size());
  for (int i = 0; i < errands_.errands.size(); ++i) {
    const plan::Errand& errand = errands_.errands[i];
    const Batch batch{length, columns,
                      errand.after < 0 ? engine::all_rows(length) : kept[errand.after]};
    if (batch.selection.empty()) continue;
    collector_->begin(errand, batch);
    operators_[i].front()->push(batch, scratch());
    is_whole = is_whole && !collector_->has_repeats();
    if (collector_->has_repeats()) continue;
    const std::span<const Answer::Outcome> outcomes = collector_->outcomes();
    kept[i] = engine::keep_rows(batch.selection, results(),
                                [&](Row row) { return outcomes[row] == Answer::kKept; });
    try {
      std::vector<Column> filled;
      for (const plan::Errand::Fill& fill : errand.fills)
        filled.push_back(parcel.put(columns[fill.column], fill.layout, kept[i], length));
      answers.push_back({context_.view, i, parcel.put(outcomes).data(),
                         parcel.put(std::span<const Column>(filled))});
    } catch (const engine::Parcel::Full&) {
      return false;
    }
  }
  return is_whole;
}

std::size_t ErrandRunner::cached_bytes() const {
  std::size_t bytes = 0;
  for (const auto& operators : operators_) {
    for (const OperatorPtr& each : operators) bytes += each->cached_bytes();
  }
  return bytes;
}

void ErrandRunner::release_caches() {
  for (const auto& operators : operators_) {
    for (const OperatorPtr& each : operators) each->release_cache(scratch());
  }
}

}  // namespace weir::runtime
