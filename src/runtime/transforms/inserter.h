// Runs a transform's INSERT for a batch of rows, as one statement of the server's executor, which
// applies the target's privileges, policies, defaults, constraints and triggers.
//
// The INSERT is planned as that of one row of parameters, and the node that would make this row is
// replaced by one that makes it for each row of the batch. Two kinds of target have a faster way: a
// plain table is filled as COPY fills it, and a stream with nothing to apply takes whole columns.
// For upserts, see upsert_cache.h.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "engine/arena.h"
#include "engine/batch.h"
#include "pg/locks.h"
#include "runtime/operator.h"
#include "runtime/transforms/upsert_cache.h"

namespace weir::runtime {

class Inserter {
 public:
  // Checks that the current user may run the INSERT.
  Inserter(Oid definition, Context& context);

  // `columns` are the outputs of the SELECT. Call it in a subtransaction.
  void insert(std::span<const engine::Column> columns, engine::Selection rows,
              engine::Arena& arena);

  // These are about the updates that only an UpsertCache has.
  [[nodiscard]] std::size_t cached_bytes() const { return cache_ ? cache_->bytes() : 0; }
  [[nodiscard]] bool has_cache() const { return cache_.has_value(); }
  void flush();
  void discard();

  [[nodiscard]] Oid target() const { return target_; }
  [[nodiscard]] bool is_of_stream() const { return is_of_stream_; }

  // The output that a column of the target is a plain copy of, or −1.
  [[nodiscard]] int output_for(AttrNumber column) const;

  void add_locks(std::vector<pg::RelationLock>& locks) const;
  bool is_out_of_date() { return dependencies_.have_changed() || partitions_.have_changed(); }
  [[nodiscard]] Description describe() const;

 private:
  enum class Way { kRowByRow, kInBulk, kByColumn, kThroughCache };

  void plan(Oid definition);
  bool all_suit_cache(Relation target);
  [[nodiscard]] Way choose_way(Relation target) const;
  [[nodiscard]] const List* values() const;
  void execute(std::span<const engine::Column> columns, engine::Selection rows);
  [[nodiscard]] bool append(std::span<const engine::Column> columns, engine::Selection rows,
                            engine::Arena& arena) const;

  Context& context_;
  Dependencies dependencies_;
  Dependencies partitions_;  // they are locked only as rows are routed to them
  PlannedStmt* statement_ = nullptr;
  Oid target_ = InvalidOid;
  bool is_of_stream_ = false;
  bool updates_ = false;
  Way way_ = Way::kRowByRow;
  std::optional<UpsertCache> cache_;
};

}  // namespace weir::runtime
