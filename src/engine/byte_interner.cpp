#include "engine/byte_interner.h"

#include "engine/hashing.h"

namespace weir::engine {

// `missing(bytes, hash)` gives the id for a value that is not there.
template <typename Missing>
void ByteInterner::look_up(const Word* values, Selection rows, Word* ids, Arena& arena,
                           Missing missing) const {
  auto* hashes = arena.allocate<std::uint64_t>(rows.size());
  for (std::size_t i = 0; i < rows.size(); ++i) {
    hashes[i] = hash_bytes(value_bytes(layout_, values[rows[i]]));
  }

  // Comparing takes three dependent loads: the slot, the offset and the bytes. Each is fetched for
  // the whole batch before the next is needed, so that the cache misses overlap.
  auto* candidates = arena.allocate<GroupId>(rows.size());
  const auto any = [](GroupId) { return true; };
  if (index_.is_large()) {
    for (std::size_t i = 0; i < rows.size(); ++i) {
      if (i + kPrefetchRows < rows.size()) index_.prefetch(hashes[i + kPrefetchRows]);
      candidates[i] = index_.find(hashes[i], any);
      if (candidates[i] != kNoGroup) __builtin_prefetch(&ends_[candidates[i]]);
    }
    for (const GroupId id : std::span(candidates, rows.size())) {
      if (id != kNoGroup) __builtin_prefetch(bytes(id).data());
    }
  } else {
    for (std::size_t i = 0; i < rows.size(); ++i) candidates[i] = index_.find(hashes[i], any);
  }

  for (std::size_t i = 0; i < rows.size(); ++i) {
    const std::string_view wanted = value_bytes(layout_, values[rows[i]]);
    const auto matches = [&](GroupId known) { return same_bytes(bytes(known), wanted); };
    GroupId id = candidates[i];
    // An earlier row may have added the value, or another may have the same hash.
    if (id == kNoGroup || !matches(id)) id = index_.find(hashes[i], matches);
    ids[rows[i]] = id != kNoGroup ? id : missing(wanted, hashes[i]);
  }
}

void ByteInterner::insert(const Word* values, Selection rows, Word* ids, Arena& arena) {
  look_up(values, rows, ids, arena, [this](std::string_view added, std::uint64_t hash) {
    const auto id = static_cast<GroupId>(size());
    bytes_.append(added);
    ends_.push_back(bytes_.size());
    index_.add(hash, id);
    return id;
  });
}

void ByteInterner::find(const Word* values, Selection rows, Word* ids, Arena& arena) const {
  look_up(values, rows, ids, arena, [](std::string_view, std::uint64_t) { return kNoGroup; });
}

}  // namespace weir::engine
