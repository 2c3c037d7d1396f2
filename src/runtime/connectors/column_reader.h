// From the text of one column of decoded events to its values. As in COPY, the engine reads what it
// can, which cannot fail, and leaves the rest to the server.
#pragma once

#include <span>

#include "connector/definition.h"
#include "engine/copy/field_parser.h"

namespace weir::runtime {

// Some consecutive rows of what a decoder gave, at most a batch.
struct DecodedRows {
  const format::Decoded& decoded;
  std::span<const connector::Metadata> of_messages;  // those that it was given
  std::size_t first_message = 0;                     // the place of these among all that were read
  std::size_t first = 0;
  engine::Row count = 0;

  [[nodiscard]] const format::Piece& piece(engine::Row row) const {
    return decoded.rows[first + row];
  }
  [[nodiscard]] const connector::Metadata& metadata(engine::Row row) const {
    return of_messages[piece(row).message];
  }
};

class ColumnReader {
 public:
  // Throws.
  explicit ColumnReader(const connector::ColumnRole& role);

  // The arrays are in the arena. Throws.
  void parse(const DecodedRows& rows, engine::Arena& arena);

  [[nodiscard]] const connector::ColumnRole& role() const { return role_; }
  [[nodiscard]] format::Field field(engine::Row row) const { return fields_[row]; }
  [[nodiscard]] engine::ParsedFields& values() { return values_; }

  // Rows that are to get the default, and are null until then.
  [[nodiscard]] bool has_defaults() const { return defaulted_ != nullptr; }
  [[nodiscard]] bool is_defaulted(engine::Row row) const {
    return has_defaults() && defaulted_[row] != 0;
  }

  // Gives a row that is left its value. Raises and throws.
  void finish(engine::Row row, FmgrInfo& input, engine::Arena& arena);
  [[nodiscard]] FmgrInfo input_function();

 private:
  void take_absent(engine::Arena& arena);
  void parse_epochs();
  void leave_foreign_text();

  const connector::ColumnRole& role_;
  engine::FieldType type_;
  engine::FieldZone zone_;
  int64 epoch_;
  Oid input_parameter_ = InvalidOid;
  std::span<const format::Field> fields_;
  std::uint8_t* defaulted_ = nullptr;
  engine::ParsedFields values_;
};

}  // namespace weir::runtime
