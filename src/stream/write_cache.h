// What a session remembers of the streams that it writes, so that a small transaction need not
// parse their options and look up their columns and segments again. All of it throws.
#pragma once

#include "stream/writer.h"

namespace weir::stream {

// What it points to lasts until the transaction ends, even if the stream is altered before that.
StreamShape shape_of(Relation stream);

struct OpenSegment {
  catalog::Segment segment;
  int number = 0;
};

// The segment that was the stream's current one a moment ago. Any would be correct; writing to the
// current one lets the others empty.
OpenSegment segment_to_write(Oid stream, const catalog::StreamOptions& options);

}  // namespace weir::stream
