// The result of a plan without a grouping, whose rows leave by value. Each row of the table has the
// hash of its image in the column that otherwise holds IDs.
//
// Changes are summed by image until the next flush, so a row that comes and leaves, or leaves and
// comes back, is never written, and equal rows that leave share one look in the index.

#include "runtime/tables/value_sink.h"

#include <algorithm>

#include "catalog/schema.h"
#include "pg/rows.h"
#include "runtime/image_sums.h"
#include "runtime/row_image.h"
#include "runtime/tables/table_writer.h"

extern "C" {
#include "utils/fmgroids.h"
#include "utils/snapmgr.h"
}

namespace weir::runtime {
namespace {

using engine::GroupId;

constexpr std::size_t kWrittenBytes = std::size_t{1} << 20U;
constexpr std::size_t kErasedAtOnce = std::size_t{1} << 16U;

std::vector<pg::ValueType> output_types(const plan::Plan& plan) {
  std::vector<pg::ValueType> types;
  for (const plan::Output& output : plan.outputs) types.push_back(output.type);
  return types;
}

class ValueSink final : public Operator {
 public:
  explicit ValueSink(Context& context)
      : Operator(context, "output"), images_(output_types(*context.plan)) {
    for (const plan::Output& output : context.plan->outputs)
      values_.push_back(compile(output.expression));
    description_.state = "its rows";
  }

  void begin_step() override {
    const plan::TableLayout& layout = context_.layout->result;
    pg::call([&] {
      table_ = find_table(context_.storage, layout);
      index_ = catalog::internal_relation(plan::id_index_name(context_.storage, layout));
    });
  }

  void push(const engine::Batch& batch, engine::Arena& arena) override {
    const std::string_view* images =
        images_.write(evaluate_all(values_, batch, batch.selection, arena), batch.selection, arena);
    context_.touched = true;
    if (!changes_) changes_ = std::make_unique<ImageSums>();
    changes_->add(images, batch);
    if (cached_bytes() > state_memory_bytes()) flush(arena);
  }

  void flush(engine::Arena& arena) override {
    if (!changes_) return;
    remove_rows();
    add_rows(arena);
    discard();
  }

  void discard() override { changes_.reset(); }

  [[nodiscard]] std::size_t cached_bytes() const override {
    return changes_ ? changes_->memory.bytes() : 0;
  }

 private:
  void remove_rows() {
    std::vector<GroupId> leaving;
    for (GroupId id = 0; id < changes_->rows.size(); ++id) {
      if (changes_->weights[id] < 0) leaving.push_back(id);
    }
    if (leaving.empty()) return;
    std::ranges::sort(leaving, {}, [&](GroupId id) { return changes_->rows.hash(id); });
    std::vector<ItemPointerData> places;
    std::string image;
    pg::OwnedContext garbage("pg_weir leaving rows");
    pg::call([&] {
      pg::OrderedScan scan(table_, index_, {hash_is(0)}, SnapshotSelf);
      for (const GroupId id : leaving) {
        scan.restart({hash_is(changes_->rows.hash(id))});
        // There are too few if some failed as they came.
        for (engine::Weight left = -changes_->weights[id]; left > 0;) {
          CHECK_FOR_INTERRUPTS();
          const pg::RowView found = scan.next();
          if (found.tuple == nullptr) break;
          write_image(found, image, garbage);
          if (image != changes_->rows.image(id)) continue;
          places.push_back(found.tuple->t_self);
          --left;
          if (places.size() == kErasedAtOnce) erase(places);
        }
      }
      scan.end();
    });
    if (!places.empty()) erase(places);
  }

  void erase(std::vector<ItemPointerData>& places) {
    std::ranges::sort(places, [](ItemPointerData left, ItemPointerData right) {
      return ItemPointerCompare(&left, &right) < 0;
    });
    erase_rows(table_, places);
    places.clear();
    context_.changed = true;
  }

  // Raises and throws.
  void write_image(pg::RowView row, std::string& image, pg::OwnedContext& garbage) const {
    image.clear();
    MemoryContext outer = MemoryContextSwitchTo(garbage.get());
    for (std::size_t i = 0; i < images_.columns(); ++i)
      images_.append(i, row.at(static_cast<int>(i) + 1), image);
    MemoryContextSwitchTo(outer);
    garbage.reset();
  }

  void add_rows(engine::Arena& arena) {
    std::vector<std::string_view> images;
    std::vector<engine::Word> hashes;
    std::size_t bytes = 0;
    const auto write = [&] {
      const engine::Arena::Mark mark = arena.mark();
      const std::size_t width = images_.columns() + 1;
      const std::span columns(arena.filled(width, engine::Column{hashes.data()}), width);
      std::ranges::copy(images_.read(images, arena), columns.begin());
      write_rows(table_, columns, engine::all_rows(images.size()), nullptr);
      arena.rewind(mark);
      images.clear();
      hashes.clear();
      bytes = 0;
      context_.changed = true;
    };
    for (GroupId id = 0; id < changes_->rows.size(); ++id) {
      for (engine::Weight left = changes_->weights[id]; left > 0; --left) {
        bytes += images.emplace_back(changes_->rows.image(id)).size();
        hashes.push_back(changes_->rows.hash(id));
        if (images.size() == engine::kBatchRows || bytes > kWrittenBytes) write();
      }
    }
    if (!images.empty()) write();
  }

  static ScanKeyData hash_is(int64 hash) {
    return pg::index_key(1, BTEqualStrategyNumber, F_INT8EQ, Int64GetDatum(hash));
  }

  RowImages images_;
  engine::Expressions values_;
  std::unique_ptr<ImageSums> changes_;
  Oid table_ = InvalidOid;
  Oid index_ = InvalidOid;
};

}  // namespace

OperatorPtr make_value_sink(Context& context) { return std::make_unique<ValueSink>(context); }

}  // namespace weir::runtime
