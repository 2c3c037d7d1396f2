// Reads rows from the buffer of a COPY FROM straight into columns; see copy.h.
//
// Fields that the engine can parse cannot fail. All that can fail is the server's own code: input
// functions, defaults and constraints. Those run afterwards, row by row in the server's order and
// with its notion of the current line, so the first error and its context are the same. Throws.
#pragma once

#include <span>
#include <vector>

#include "engine/copy/field_parser.h"
#include "pg/compat_copy.h"
#include "stream/insertion.h"

namespace weir::stream {

class CopyReader {
 public:
  CopyReader(CopyFromStateData& copy, Insertion& insertion, TupleTableSlot* slot, EState* executor);

  // Inserts rows until the next is for the server to read. Returns their number.
  uint64 insert_rows();

 private:
  struct Attribute {
    pg::ValueType type;
    engine::FieldType field_type;
    bool needs_value = false;
    engine::ParsedFields rows;
  };

  [[nodiscard]] std::string_view unread() const;
  bool parse(engine::Row count);  // returns whether the server has anything left to do
  void write(engine::Row count);

  // These raise too. Where they stop short, the server is to read the row again, and will fail.
  engine::Row finish_rows(engine::Row count);
  bool read_left_fields(engine::Row row);
  std::optional<Datum> call_input(int index, engine::Field field);
  void fill_defaults(engine::Row row);
  void check(engine::Row row);
  void show_line(engine::Row row);

  CopyFromStateData& copy_;
  Insertion& insertion_;
  TupleTableSlot* slot_;
  EState* executor_;

  std::vector<Attribute> attributes_;
  std::vector<int> inputs_;  // by field: its place in attributes_
  std::vector<int> others_;
  bool checks_values_;
  engine::FieldZone zone_;
  engine::CopySplitter splitter_;
  engine::Arena arena_;
  uint64 lines_before_ = 0;  // the rows in hand
};

}  // namespace weir::stream
