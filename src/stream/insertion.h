// One statement's rows on their way into a stream. The server leaves a foreign table's row security
// and constraints to its wrapper, so they are checked here. All of it raises.
#pragma once

#include "stream/writer.h"

extern "C" {
#include "nodes/execnodes.h"
}

namespace weir::stream {

class Insertion {
 public:
  Insertion(const ModifyTableState* statement, ResultRelInfo* target);

  void check(TupleTableSlot* row, EState* executor) const;
  void insert(TupleTableSlot* row, EState* executor);  // checks it first

  // Whether check() can refuse a row for anything but a null, and in which columns for that.
  [[nodiscard]] bool checks_values() const;
  [[nodiscard]] bool needs_value(AttrNumber column) const;

  [[nodiscard]] const ResultRelInfo& target() const { return *target_; }
  Writer& writer() { return writer_; }

 private:
  ResultRelInfo* target_;
  Writer writer_;
  WCOKind policies_;  // those of a partitioned table; an UPDATE of it may move a row here
};

}  // namespace weir::stream
