// Writes decoded rows to their stream, as COPY would: with defaults, constraints, generated columns
// and triggers. A row that fails becomes a dead letter, and the others go on. Methods throw.
#pragma once

#include <vector>

#include "pg/workspace.h"
#include "runtime/connectors/column_reader.h"

namespace weir::runtime {

class EventMaker {
 public:
  explicit EventMaker(const connector::Definition& definition);

  // The caller has locked the stream.
  void write(const DecodedRows& rows);

  // Raises `times[message]` to the event time of each row that has one.
  void note_times(const DecodedRows& rows, std::span<int64> times);

  // With the option `dedup_key`, the same bytes are a letter only once.
  void reject(std::string_view bytes, const connector::Metadata& metadata, const char* cause) const;

 private:
  class Statement;

  [[nodiscard]] bool is_finished(Relation stream);
  void finish_row(Statement& statement, const DecodedRows& rows, engine::Row row);
  bool is_new(const DecodedRows& rows, engine::Row row) const;
  void write_columns(Relation stream, engine::Selection rows);

  const connector::Definition& definition_;
  std::vector<ColumnReader> columns_;
  const ColumnReader* reading_ = nullptr;  // while one's input function or default runs
  std::vector<engine::Row> finished_;      // and not yet written
  engine::Arena arena_;
  pg::Workspace workspace_;
};

}  // namespace weir::runtime
