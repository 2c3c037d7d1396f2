// A few kilobytes of the rows that one side of a join keeps under one key, in the order of their
// ranks. The bytes in memory are the stored ones:
//
//   run    version (1 byte), entries
//   entry  rank (8), the size of the rest (varint), copies (varint), matches (8, if the side counts
//          them), the row (see packed_rows.h)
#pragma once

#include <cstdint>
#include <cstring>
#include <memory_resource>
#include <string>
#include <string_view>

#include "engine/no_postgres.h"

namespace weir::engine {

class JoinRun {
 public:
  // What stands in place of a positive number of matches.
  static constexpr std::int64_t kShown = 0;     // it has none, and has been passed on as such
  static constexpr std::int64_t kOwed = -1;     // it has none, and that is yet to be passed on
  static constexpr std::int64_t kUnknown = -2;  // it is yet to meet the other side

  // Good until an entry is added, removed or given another number of copies.
  struct Entry {
    std::int64_t rank = 0;
    std::int64_t copies = 1;
    std::string_view row;
    std::size_t begin = 0;
    std::size_t end = 0;
  };

  JoinRun(bool counts_matches, std::pmr::memory_resource* memory)
      : bytes_(1, kVersion, memory), counts_matches_(counts_matches) {}

  // Throws CorruptData.
  void load(std::string_view bytes);
  [[nodiscard]] std::string_view bytes() const { return bytes_; }

  // Places are offsets into the bytes.
  [[nodiscard]] static std::size_t begin() { return sizeof kVersion; }
  [[nodiscard]] std::size_t end() const { return bytes_.size(); }
  [[nodiscard]] bool empty() const { return begin() == end(); }

  [[nodiscard]] Entry at(std::size_t place) const {
    Entry entry{.rank = rank_at(place), .row = {}, .begin = place};
    place += sizeof entry.rank;
    const std::size_t size = read_varint(place);
    entry.end = place + size;
    entry.copies = static_cast<std::int64_t>(read_varint(place));
    if (counts_matches_) place += sizeof(std::int64_t);
    entry.row = {bytes_.data() + place, entry.end - place};
    return entry;
  }

  // The first entry whose rank is at least this, and the first whose rank is greater.
  [[nodiscard]] std::size_t lower_bound(std::int64_t rank) const;
  [[nodiscard]] std::size_t upper_bound(std::int64_t rank) const {
    return empty() || rank >= last_rank_ ? end() : lower_bound(rank + 1);
  }

  // The entry with this rank and these bytes, or end().
  [[nodiscard]] std::size_t find(std::int64_t rank, std::string_view row) const;

  // Of a run that is not empty.
  [[nodiscard]] std::int64_t first_rank() const { return rank_at(begin()); }
  [[nodiscard]] std::int64_t last_rank() const { return last_rank_; }

  // Only for a side that counts them. Setting them moves nothing.
  [[nodiscard]] std::int64_t matches(const Entry& entry) const {
    return rank_at(entry.end - entry.row.size() - sizeof(std::int64_t));
  }
  void set_matches(const Entry& entry, std::int64_t matches) {
    std::memcpy(&bytes_[entry.end - entry.row.size() - sizeof matches], &matches, sizeof matches);
  }

  // Adds one copy of a row, after all entries of its rank.
  void insert(std::int64_t rank, std::string_view row, std::int64_t matches);

  // With none left, the entry goes.
  void set_copies(const Entry& entry, std::int64_t copies);

  void erase_before(std::size_t place);

  // A place near the middle with entries on both sides, or end() if there is none.
  [[nodiscard]] std::size_t middle(bool may_part_equal_ranks) const;

  // Gives the entries before this place to an empty run.
  void move_front(std::size_t place, JoinRun& to);

 private:
  static constexpr char kVersion = 1;

  [[nodiscard]] std::int64_t rank_at(std::size_t place) const {
    std::int64_t rank = 0;
    std::memcpy(&rank, bytes_.data() + place, sizeof rank);
    return rank;
  }

  // The bytes have been checked.
  std::uint64_t read_varint(std::size_t& place) const {
    std::uint64_t value = 0;
    for (unsigned shift = 0;; shift += 7) {
      const std::uint64_t byte = static_cast<std::uint8_t>(bytes_.data()[place++]);
      value |= (byte & 0x7FU) << shift;
      if (byte < 0x80) return value;
    }
  }

  [[nodiscard]] std::size_t after(std::size_t place) const {
    place += sizeof(std::int64_t);
    const std::size_t size = read_varint(place);
    return place + size;
  }

  // Puts an entry's bytes, up to its row, in place of `size` others.
  std::size_t write_head(std::size_t place, std::size_t size, const Entry& entry,
                         std::int64_t matches);
  void find_last_rank();

  std::pmr::string bytes_;
  std::int64_t last_rank_ = 0;
  bool counts_matches_;
};

}  // namespace weir::engine
