#include "engine/key_order.h"

#include <algorithm>
#include <boost/sort/spreadsort/integer_sort.hpp>
#include <optional>
#include <string>
#include <vector>

#include "engine/value_bytes.h"

namespace weir::engine {
namespace {

using Rank = std::uint32_t;

// Keys that are still tied after these are too much alike to be worth more.
constexpr int kMostPasses = 8;

// Each pass sorts by the four bytes after those that all the groups share, and leaves the ties to
// the next.
class KeySorter {
 public:
  KeySorter(std::span<const Layout> layouts, const KeysOf& keys_of, Arena& arena)
      : layouts_(layouts), keys_of_(keys_of), arena_(arena) {}

  void sort(std::span<GroupId> groups, std::span<Rank> ranks, std::size_t column, int passes) {
    if (groups.size() < kFewestSortedTies || column == layouts_.size() || passes == 0) return;
    const std::optional<std::size_t> shared = shared_bytes(groups, column);
    if (!shared) return sort(groups, ranks, column + 1, passes);
    Rank* next = ranks.data();
    each_key(groups, column, [&](const std::string_view* key) {
      *next++ = key == nullptr ? ~Rank{0} : rank_of(key->substr(*shared));
    });
    sort_by_ranks(groups, ranks);
    for (std::size_t begin = 0, end = 0; begin < groups.size(); begin = end) {
      while (end < groups.size() && ranks[end] == ranks[begin]) ++end;
      sort(groups.subspan(begin, end - begin), ranks.subspan(begin, end - begin), column,
           passes - 1);
    }
  }

 private:
  static Rank rank_of(std::string_view bytes) {
    Rank rank = 0;
    for (std::size_t i = 0; i < sizeof rank; ++i)
      rank = rank << 8U | (i < bytes.size() ? static_cast<std::uint8_t>(bytes[i]) : 0U);
    return rank;
  }

  // Visits each key as bytes that compare as it does, or as a null pointer.
  template <typename Visit>
  void each_key(std::span<const GroupId> groups, std::size_t column, Visit visit) {
    const Layout layout = layouts_[column];
    const Arena::Mark mark = arena_.mark();
    while (!groups.empty()) {
      const std::size_t count = std::min<std::size_t>(groups.size(), kBatchRows);
      const Column keys = keys_of_(column, groups.first(count));
      for (Row row = 0; row < count; ++row) {
        if (keys.is_null(row)) {
          visit(nullptr);
          continue;
        }
        Word value = keys.values[row];
        if (layout.kind == Layout::Kind::kWord) value = __builtin_bswap64(value ^ Word{1} << 63U);
        const std::string_view bytes = value_bytes(layout, value);
        visit(&bytes);
      }
      groups = groups.subspan(count);
      arena_.rewind(mark);
    }
  }

  // The length of the common prefix of those that are not null; nothing if all are the same.
  std::optional<std::size_t> shared_bytes(std::span<const GroupId> groups, std::size_t column) {
    std::optional<std::string> prefix;
    bool differ = false;
    bool any_null = false;
    each_key(groups, column, [&](const std::string_view* key) {
      if (key == nullptr) {
        any_null = true;
      } else if (!prefix) {
        prefix = *key;
      } else {
        const auto [ours, theirs] =
            std::mismatch(prefix->begin(), prefix->end(), key->begin(), key->end());
        differ = differ || ours != prefix->end() || theirs != key->end();
        if (ours != prefix->end()) prefix->erase(ours, prefix->end());
      }
    });
    if (!prefix || !(differ || any_null)) return std::nullopt;
    return prefix->size();
  }

  std::span<const Layout> layouts_;
  const KeysOf& keys_of_;
  Arena& arena_;
};

}  // namespace

void sort_by_keys(std::span<GroupId> groups, std::span<const Layout> layouts, const KeysOf& keys_of,
                  Arena& arena) {
  std::vector<Rank> ranks(groups.size());
  KeySorter(layouts, keys_of, arena).sort(groups, ranks, 0, kMostPasses);
}

void sort_by_ranks(std::span<GroupId> groups, std::span<Rank> ranks) {
  std::vector<std::uint64_t> pairs(groups.size());
  for (std::size_t i = 0; i < pairs.size(); ++i)
    pairs[i] = std::uint64_t{ranks[i]} << 32U | groups[i];
  boost::sort::spreadsort::integer_sort(pairs.begin(), pairs.end());
  for (std::size_t i = 0; i < pairs.size(); ++i) {
    ranks[i] = static_cast<Rank>(pairs[i] >> 32U);
    groups[i] = static_cast<GroupId>(pairs[i]);
  }
}

}  // namespace weir::engine
