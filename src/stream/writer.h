// Writing events: the rows of a statement, and the pending events of the whole transaction.
#pragma once

#include <vector>

#include "catalog/stream.h"
#include "stream/pending_events.h"

extern "C" {
#include "executor/tuptable.h"
}

namespace weir::stream {

// How a stream's rows lie in stored batches.
class EventFormat {
 public:
  // Raises.
  EventFormat(Relation stream, const catalog::StreamOptions& options);

  [[nodiscard]] std::span<const catalog::StreamColumn> columns() const { return columns_.span(); }
  [[nodiscard]] std::span<const engine::Layout> layouts() const { return layouts_.span(); }

  // Gives every column of the builder its value. The arrays are by attribute number. Raises and
  // throws.
  void append(engine::BatchBuilder& builder, int64 ordinal, const Datum* values,
              const bool* nulls) const;
  void append(engine::BatchBuilder& builder, int64 first_ordinal,
              std::span<const engine::Column> columns, engine::Selection rows) const;

 private:
  pg::Array<catalog::StreamColumn> columns_;
  pg::Array<engine::Layout> layouts_;
  pg::Array<int> dropped_slots_;
};

struct StreamShape {
  catalog::StreamOptions options;
  EventFormat format;
  AttrNumber event_time = InvalidAttrNumber;
};

// The writes of one statement to one stream. All of it raises.
class Writer {
 public:
  explicit Writer(Relation stream);

  // The columns are by attribute number. The event time must not be null.
  void write(TupleTableSlot* row);
  void write(std::span<const engine::Column> columns, engine::Selection rows);
  [[nodiscard]] AttrNumber event_time() const { return shape_.event_time; }

 private:
  PendingEvents& events();  // throws too

  Relation stream_;
  StreamShape shape_;
  PendingEvents* pending_ = nullptr;
};

// For a stream without an event time or a max_backlog. The arrays are by attribute number. Throws.
void write_event(Oid stream, const catalog::StreamOptions& options, const EventFormat& format,
                 const Datum* values, const bool* nulls);

// `time` is in the terms of the stream's time column. Throws.
void punctuate(Oid stream, int64 time);

// Null if this transaction has written no event and no punctuation.
const PendingEvents* pending_events(Oid stream);
bool has_pending_events();

// The streams that this transaction has written to since the last call. Throws.
std::vector<Oid> take_written_streams();

// For the callbacks at the end of a transaction or subtransaction. The first returns the streams
// that were written; it and the second throw.
std::vector<Oid> store_pending_events(bool prepare);
void prepare_to_release_savepoint();
void end_savepoint(bool released);
void discard_pending_events();

}  // namespace weir::stream
