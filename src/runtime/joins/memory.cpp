// The two ends of stages that see only the rows which come; see plan/memory.h.
//
// A row that fails as it comes, here or further on, leaves no answer. Nothing is then taken back
// when it leaves.

#include "plan/memory.h"

#include <algorithm>
#include <numeric>

#include "engine/column_ops.h"
#include "engine/selection.h"
#include "runtime/joins/answer_queues.h"
#include "runtime/operators.h"

namespace weir::runtime {
namespace {

using engine::Row;
using engine::Selection;

// Wide rows make short batches.
constexpr std::size_t kRecalledBytes = std::size_t{1} << 20U;

// Some of a plan's columns, and the images of rows that have only those.
class ImagedColumns {
 public:
  ImagedColumns(const Bitmapset* columns, const plan::Plan& plan) {
    std::vector<pg::ValueType> types;
    for (int column = -1; (column = bms_next_member(columns, column)) >= 0;)
      types.push_back(plan.columns[columns_.emplace_back(column)]);
    images_ = RowImages(std::move(types));
  }

  const std::string_view* images_of(const engine::Batch& batch, engine::Arena& arena) const {
    auto* columns = arena.allocate<engine::Column>(columns_.size());
    std::ranges::transform(columns_, columns, [&](int column) { return batch.columns[column]; });
    return images_.write({columns, columns_.size()}, batch.selection, arena);
  }

  void fill(const engine::Batch& batch, std::span<const std::string_view> images,
            engine::Arena& arena) const {
    const std::span<const engine::Column> columns = images_.read(images, arena);
    for (std::size_t i = 0; i < columns_.size(); ++i) batch.columns[columns_[i]] = columns[i];
  }

 private:
  std::vector<int> columns_;
  RowImages images_{{}};
};

const plan::Stage& stage_of(const plan::Recall* recall, const plan::Plan& plan) {
  return *std::ranges::find(plan.stages, recall, &plan::Stage::as<plan::Recall>);
}

// It has the state of both.
class Remember final : public Relay {
 public:
  Remember(const plan::Recall& recall, const plan::Stage& stage, Operator& next, Context& context)
      : Relay(context, "remember", next),
        recall_(recall),
        inputs_(stage_of(&recall, *context.plan).carried, *context.plan),
        outputs_(pg::call_in(context.memory.get(),
                             [&] {
                               return bms_difference(stage.carried,
                                                     stage_of(&recall, *context.plan).carried);
                             }),
                 *context.plan) {
    description_.state = "each row that can leave, and what came of it";
  }

  // Sends rows that come through the stages, of which `first` is the first.
  void ask(const engine::Batch& batch, Operator& first, engine::Arena& arena) {
    asked_ = inputs_.images_of(batch, arena);
    unanswered_ = batch.selection;
    auto* origins = arena.allocate<engine::Word>(batch.rows);
    std::iota(origins, origins + batch.rows, 0);
    batch.columns[recall_.origin] = {origins};
    first.push({batch.rows, batch.columns, batch.selection}, arena);
    context_.touched = true;
    end_answers_before(batch.rows);
    keep_within_memory(arena);
  }

  // The stages keep the order of the rows.
  void push(const engine::Batch& batch, engine::Arena& arena) override {
    const std::string_view* images = outputs_.images_of(batch, arena);
    const engine::Word* origins = batch.columns[recall_.origin].values;
    next_.push(batch, arena);
    context_.touched = true;
    for (const Row row : batch.selection) {
      end_answers_before(origins[row]);
      queues().put(asked_[origins[row]], images[row]);
    }
    keep_within_memory(arena);
  }

  void take_back(const engine::Batch& batch, engine::Arena& arena) {
    const std::string_view* images = inputs_.images_of(batch, arena);
    context_.touched = true;
    queues().prefetch(images, batch.selection, state_memory_bytes() / 4);

    std::vector<Row> sources;
    std::vector<std::string_view> outputs;
    std::size_t bytes = 0;
    const engine::Arena::Mark mark = arena.mark();
    const auto emit = [&] {
      pg::check_for_interrupts();
      const engine::Batch leaving = engine::repeat_rows(batch, sources, arena);
      outputs_.fill(leaving, outputs, arena);
      next_.push(leaving, arena);
      sources.clear();
      outputs.clear();
      bytes = 0;
      arena.rewind(mark);
    };
    for (const Row row : batch.selection) {
      while (const AnswerQueues::Item output = queues().take(images[row])) {
        char* copy = arena.allocate<char>(output->size());
        bytes += outputs.emplace_back(copy, output->copy(copy, output->size())).size();
        sources.push_back(row);
        if (sources.size() == engine::kBatchRows || bytes > kRecalledBytes) emit();
        keep_within_memory(arena);
      }
    }
    if (!sources.empty()) emit();
    keep_within_memory(arena);
  }

  void flush(engine::Arena& arena) override {
    if (queues_) queues_->flush(arena);
    discard();
  }
  void discard() override { queues_.reset(); }
  [[nodiscard]] std::size_t cached_bytes() const override { return queues_ ? queues_->bytes() : 0; }

 private:
  AnswerQueues& queues() {
    if (!queues_) queues_ = std::make_unique<AnswerQueues>(context_.storage, recall_.table);
    return *queues_;
  }

  void end_answers_before(engine::Word origin) {
    for (; !unanswered_.empty() && unanswered_[0] < origin; unanswered_ = unanswered_.subspan(1))
      queues().put(asked_[unanswered_[0]], std::nullopt);
  }

  void keep_within_memory(engine::Arena& arena) {
    if (cached_bytes() > state_memory_bytes() / 2) flush(arena);
  }

  const plan::Recall& recall_;
  ImagedColumns inputs_;
  ImagedColumns outputs_;
  std::unique_ptr<AnswerQueues> queues_;

  // During ask(): the rows' images, and those whose answers have yet to end.
  const std::string_view* asked_ = nullptr;
  Selection unanswered_;
};

class Recall final : public Relay {
 public:
  Recall(const plan::Recall& recall, Operator& next, Context& context)
      : Relay(context, {}, next), has_ids_(recall.has_ids), end_(end_after(next)) {}

  void push(const engine::Batch& batch, engine::Arena& arena) override {
    const auto leaves = [&](Row row) { return batch.weights != nullptr && batch.weights[row] < 0; };
    const auto send = [&](Selection rows) {
      if (rows.empty()) return;
      const engine::Arena::Mark mark = arena.mark();
      const std::span columns = blank_columns(*context_.plan, arena);
      std::ranges::copy(batch.columns, columns.begin());
      const engine::Batch part{batch.rows, columns, rows, batch.weights};
      leaves(rows[0]) ? end_.take_back(part, arena) : end_.ask(part, next_, arena);
      arena.rewind(mark);
    };
    const Selection leaving = engine::keep_rows(batch.selection, arena, leaves);
    if (!has_ids_ && leaving.size() > 1 && !is_one_run(leaving, batch.selection)) {
      // A lookup for each short run would be slow, and by value a row may always leave later.
      send(engine::keep_rows(batch.selection, arena, [&](Row row) { return !leaves(row); }));
      return send(leaving);
    }
    for (Selection rest = batch.selection; !rest.empty();) {
      const Selection run(rest.begin(), std::ranges::find(rest, !leaves(rest[0]), leaves));
      send(run);
      rest = rest.subspan(run.size());
    }
  }

  void describe(std::vector<Description>& /*lines*/) const override {}

 private:
  static bool is_one_run(Selection some, Selection all) {
    return std::ranges::lower_bound(all, some.front())[std::ssize(some) - 1] == some.back();
  }

  static Remember& end_after(Operator& first) {
    Operator* each = &first;
    while (dynamic_cast<Remember*>(each) == nullptr) each = each->next();
    return dynamic_cast<Remember&>(*each);
  }

  bool has_ids_;
  Remember& end_;
};

}  // namespace

OperatorPtr make_operator(const plan::Recall& recall, const plan::Stage& /*stage*/, Operator& next,
                          Context& context) {
  return std::make_unique<Recall>(recall, next, context);
}

OperatorPtr make_operator(const plan::Remember& remember, const plan::Stage& stage, Operator& next,
                          Context& context) {
  return std::make_unique<Remember>(*remember.recall, stage, next, context);
}

}  // namespace weir::runtime
