// Events as a subscriber sees them: a diff, and a JSON object of the relation's present columns.
#pragma once

#include "stream/event_batch.h"

namespace weir::runtime {

class EventJson {
 public:
  // `stream` is the relation or its change log. The caller has locked it, which also keeps the
  // relation's columns as they are. Raises.
  EventJson(Oid relation, Oid stream);

  // These throw.
  [[nodiscard]] int32 diff(stream::EventBatch& batch, engine::Row row) const;

  // In the current memory context. A row that to_jsonb() rejects would stop its subscription for
  // good, so it is given with each value as a string.
  [[nodiscard]] pg::Array<Datum> objects(stream::EventBatch& batch, engine::Row first,
                                         engine::Row end) const;

 private:
  [[nodiscard]] Datum object(std::span<const engine::Column> columns, engine::Row row,
                             bool as_strings) const;

  bool has_diffs_;
  pg::Array<AttrNumber> sources_;  // in the stream
  TupleDesc typed_;
  TupleDesc strings_;
  FmgrInfo* to_jsonb_;
};

}  // namespace weir::runtime
