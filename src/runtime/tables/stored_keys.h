// Finds keys of a KeyedTable by what is stored with them. It sees only what has been written.
#pragma once

#include <functional>
#include <memory>

#include "runtime/operator.h"

namespace weir::runtime {

class KeyedTable;

// Gets the keys a batch at a time, in the arena. It may write or erase their rows, and others, as
// long as they then no longer qualify; and it may discard the table's cache.
using VisitKeys = std::function<void(std::span<const engine::Column> keys, engine::Selection rows)>;

// For an operator's cache that has a member `table`, and may not exist.
template <typename Cache>
KeyedTable* table_in(const std::unique_ptr<Cache>& cache) {
  return cache ? &cache->table : nullptr;
}

// In these two, `cached` is the table's cache, or null. It remembers where the live rows begin, for
// an old snapshot anywhere keeps all those that have gone in the index.

// Those whose deadline is less than `below`, earliest first.
void each_due_key(const plan::TableLayout& layout, KeyedTable* cached, int deadline, int64 below,
                  const Context& context, engine::Arena& arena, const VisitKeys& visit);

// engine::kNever if no row has one.
int64 earliest_deadline(const plan::TableLayout& layout, KeyedTable* cached, int deadline,
                        const Context& context);

// The same for a caller that knows a `floor` below which no live row is.
int64 earliest_deadline_from(int64 floor, const plan::TableLayout& layout, int deadline,
                             const Context& context);

// Those of the groups that an error had left out when this was called.
void each_failed_key(const plan::TableLayout& layout, const Context& context, engine::Arena& arena,
                     const VisitKeys& visit);

}  // namespace weir::runtime
