#include "engine/aggregates/aggregate.h"

#include <string>

#include "engine/value_bytes.h"

namespace weir::engine {

Column save_states(Aggregate& aggregate, std::span<const GroupId> groups, Arena& arena) {
  Word* values = arena.allocate<Word>(groups.size());
  std::string bytes;
  ByteWriter out(bytes);
  for (std::size_t i = 0; i < groups.size(); ++i) {
    bytes.clear();
    aggregate.save(groups[i], out);
    if (bytes.size() > kMaxPayloadBytes)
      throw std::length_error("an aggregate's state is too large");
    values[i] = value_from_bytes({Layout::Kind::kVarlena}, bytes, arena);
  }
  return {.values = values};
}

}  // namespace weir::engine
