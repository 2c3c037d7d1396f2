// The last operator of a transform, which inserts its rows.
//
// Where each event gives at most one row, a row that the target rejects is its event's error.
// Otherwise the row itself is set aside, so that it takes no other with it.
#pragma once

#include <optional>

#include "engine/memory.h"
#include "engine/row_store.h"
#include "runtime/transforms/inserter.h"

namespace weir::runtime {

class TransformSink final : public Operator {
 public:
  TransformSink(Oid definition, Context& context);

  void push(const engine::Batch& batch, engine::Arena& arena) override;
  void retry_groups(engine::Arena& arena) override;
  void flush(engine::Arena& arena) override;
  void discard() override;
  [[nodiscard]] std::size_t cached_bytes() const override { return inserter_.cached_bytes(); }
  void describe(std::vector<Description>& lines) const override;

  // Passes a weir.advance() of one of the query's streams on to the target, which is a stream. All
  // operators have been flushed, and `has_alarm` says whether any waits for the watermark.
  void punctuate(Oid stream, int64 time, bool has_alarm) const;

  [[nodiscard]] Inserter& inserter() { return inserter_; }

 private:
  void make_wait(std::span<const engine::Column> columns, engine::Selection rows,
                 engine::Arena& arena);
  void insert_waiting(engine::Arena& arena);
  void insert(std::span<const engine::Column> columns, engine::Selection rows,
              engine::Arena& arena);

  Inserter inserter_;
  engine::Expressions values_;
  std::vector<engine::Layout> layouts_;
  bool is_one_to_one_;

  // Rows that came a few at a time, and are to share a statement.
  engine::CountedMemory memory_;
  std::optional<engine::RowStore> waiting_;
};

}  // namespace weir::runtime
