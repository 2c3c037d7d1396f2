#include "stream/write_cache.h"

#include <map>
#include <optional>
#include <utility>

extern "C" {
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"
}

namespace weir::stream {
namespace {

// In microseconds. Nothing tells a session that retention has moved on to another segment.
constexpr int64 kSegmentTrustedFor = 10'000;

struct Known {
  bool is_stale = false;
  std::optional<StreamShape> shape;
  MemoryContext memory = nullptr;  // of the shape
  OpenSegment segment;
  TimestampTz segment_seen = DT_NOBEGIN;
};

std::map<Oid, Known> streams;
bool has_stale = false;

void invalidate(Datum /*argument*/, Oid relation) {
  const auto [begin, end] = OidIsValid(relation) ? streams.equal_range(relation)
                                                 : std::pair(streams.begin(), streams.end());
  for (auto stream = begin; stream != end; ++stream) has_stale = stream->second.is_stale = true;
}

// Entries are erased here and not by the callback, which may run while one is being filled.
Known& known_of(Oid stream) {
  static bool is_listening = false;
  if (!std::exchange(is_listening, true)) CacheRegisterRelcacheCallback(invalidate, 0);
  if (std::exchange(has_stale, false)) {
    std::erase_if(streams, [](const auto& entry) {
      const Known& known = entry.second;
      if (known.is_stale && known.memory != nullptr)
        MemoryContextSetParent(known.memory, TopTransactionContext);
      return known.is_stale;
    });
  }
  return streams[stream];
}

StreamShape read_shape(Relation stream) {
  const Oid id = RelationGetRelid(stream);
  const catalog::StreamOptions options = catalog::stream_options(id);
  StreamShape shape{options, EventFormat(stream, options)};
  if (options.event_time != nullptr) shape.event_time = get_attnum(id, options.event_time);
  return shape;
}

}  // namespace

StreamShape shape_of(Relation stream) {
  Known& known = known_of(RelationGetRelid(stream));
  if (!known.shape) {
    // An error leaves it to the transaction.
    MemoryContext memory = pg::call([] {
      return AllocSetContextCreate(CurTransactionContext, "pg_weir stream", ALLOCSET_SMALL_SIZES);
    });
    known.shape = pg::call_in(memory, [&] { return read_shape(stream); });
    known.memory = memory;
    MemoryContextSetParent(memory, CacheMemoryContext);
  }
  return *known.shape;
}

OpenSegment segment_to_write(Oid stream, const catalog::StreamOptions& options) {
  Known& known = known_of(stream);
  const TimestampTz now = GetCurrentTimestamp();
  if (now < known.segment_seen || now >= known.segment_seen + kSegmentTrustedFor) {
    known.segment = pg::call([&] {
      const int number = catalog::read_tail(stream).segment;
      return OpenSegment{catalog::stream_segment(options, number), number};
    });
    known.segment_seen = now;
  }
  return known.segment;
}

}  // namespace weir::stream
