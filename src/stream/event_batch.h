// Consecutive events of a stream, from one or many stored batches, as the columns of one batch.
// A column is decoded when it is first asked for, and then shared by all who ask.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "catalog/stream.h"
#include "engine/arena.h"
#include "engine/batch_decoder.h"
#include "stream/writer.h"

namespace weir::stream {

// Methods throw.
class EventBatch {
 public:
  // Locks the stream. The object is good until the end of the transaction.
  explicit EventBatch(Oid stream);

  void clear();

  // Copies a stored batch in. `transaction` is the position of its transaction's first event.
  void add(std::string_view stored, int64 transaction);

  [[nodiscard]] Oid stream() const { return stream_; }
  [[nodiscard]] engine::Row rows() const { return rows_; }
  [[nodiscard]] std::size_t stored_bytes() const { return stored_bytes_; }
  [[nodiscard]] int64 transaction_of(engine::Row row) const;
  [[nodiscard]] std::span<const catalog::StreamColumn> columns() const { return format_.columns(); }

  // By attribute number.
  const engine::Column& column(AttrNumber number);

  // One event, as a value of the stream's row type in the current memory context; and as a stored
  // batch.
  Datum row_value(engine::Row row);
  std::string stored_row(engine::Row row);

 private:
  struct Part {
    engine::BatchDecoder decoder;
    int64 transaction;
  };

  engine::Column decode(const catalog::StreamColumn& column, const engine::BatchDecoder& from);
  void deform(engine::Row row, Datum* values, bool* nulls);

  Oid stream_;
  TupleDesc descriptor_ = nullptr;
  EventFormat format_;
  std::vector<Part> parts_;
  std::vector<engine::Row> lengths_;
  engine::Row rows_ = 0;
  std::size_t stored_bytes_ = 0;
  std::vector<std::optional<engine::Column>> decoded_;  // by attribute number, from 1
  std::vector<NullableDatum> missing_;
  engine::Arena arena_;
};

}  // namespace weir::stream
