// Consecutive events of a stream, from one or many stored batches, as the columns of one batch.
// A column is decoded when it is first asked for, and then shared by all who ask.
#pragma once

#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "catalog/stream.h"
#include "engine/arena.h"
#include "engine/batch_decoder.h"
#include "engine/time_fold.h"
#include "stream/writer.h"

namespace weir::stream {

// Methods throw.
class EventBatch {
 public:
  // Locks the stream. The object is good until the end of the transaction.
  explicit EventBatch(Oid stream);

  void clear();
  [[nodiscard]] std::unique_ptr<EventBatch> copy() const;

  // Makes it these events of other batches, in their order. Those must outlive its use.
  struct Origin {
    EventBatch* batch;
    engine::Row row;
  };
  void gather(std::span<const Origin> origins);
  [[nodiscard]] bool is_gathered() const { return !origins_.empty(); }

  // Copies a stored batch in.
  void add(std::string_view stored);

  // From this row on, events arrived then, and move the time by this fold from at least its own.
  // Calls come in the order of their rows, and the first is for row 0.
  void set_timing(engine::Row first, TimestampTz arrival, const engine::TimeFold& fold);
  void set_time_after(engine::Time time) { time_after_ = time; }

  [[nodiscard]] Oid stream() const { return stream_; }
  [[nodiscard]] engine::Row rows() const { return rows_; }
  [[nodiscard]] std::size_t stored_bytes() const { return stored_bytes_; }
  [[nodiscard]] std::span<const catalog::StreamColumn> columns() const { return format_.columns(); }

  // What add() has been given.
  [[nodiscard]] std::span<const std::string_view> stored() const { return stored_; }

  // By attribute number.
  const engine::Column& column(AttrNumber number);
  [[nodiscard]] engine::Bounds bounds(AttrNumber number) const;  // decodes nothing

  // Each event's number in its transaction, across streams.
  const engine::Column& ordinals();

  // The column of the event time; on a stream without one, the arrivals.
  const engine::Column& times();

  // By row, and never null. The last two are as they stand once that event has counted.
  const engine::Column& arrivals();
  const engine::Column& clocks();
  const engine::Column& watermarks();

  // This also counts a punctuation that follows the last event in its transaction.
  [[nodiscard]] engine::Time time_after() const { return time_after_; }
  engine::Time time_after(engine::Row rows);  // the first so many

  // One event, as a value of the stream's row type in the current memory context; and as a stored
  // batch.
  Datum row_value(engine::Row row);
  std::string stored_row(engine::Row row);

 private:
  struct Timing {
    engine::Row first;
    TimestampTz arrival;
    engine::TimeFold fold;
  };

  EventBatch(const EventBatch& like, TupleDesc descriptor);

  template <typename Get>
  const engine::Column& by_origin(std::optional<engine::Column>& column, Get get);
  template <typename Fill>
  const engine::Column& by_timing(std::optional<engine::Column>& column, Fill fill);
  template <typename Decode>
  const engine::Column& by_part(std::optional<engine::Column>& column, Decode decode);
  engine::Column decode(const catalog::StreamColumn& column, const engine::BatchDecoder& from);
  void deform(engine::Row row, Datum* values, bool* nulls);

  Oid stream_;
  TupleDesc descriptor_ = nullptr;
  AttrNumber event_time_ = InvalidAttrNumber;
  EventFormat format_;
  std::vector<std::string_view> stored_;
  std::vector<engine::BatchDecoder> parts_;
  std::vector<engine::Row> lengths_;
  engine::Row rows_ = 0;
  std::size_t stored_bytes_ = 0;
  std::vector<std::optional<engine::Column>> decoded_;  // by attribute number, from 1
  std::vector<NullableDatum> missing_;
  std::vector<Timing> timings_;
  std::span<const Origin> origins_;
  std::optional<engine::Column> ordinals_;
  std::optional<engine::Column> arrivals_;
  std::optional<engine::Column> clocks_;
  std::optional<engine::Column> watermarks_;
  engine::Time time_after_;
  engine::Arena arena_;
};

}  // namespace weir::stream
