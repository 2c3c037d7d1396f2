#include "engine/join_run.h"

#include <array>
#include <bit>

#include "engine/bytes.h"
#include "engine/varint.h"

namespace weir::engine {
namespace {

char* put_fixed(char* out, std::int64_t value) {
  std::memcpy(out, &value, sizeof value);
  return out + sizeof value;
}

}  // namespace

void JoinRun::load(std::string_view bytes) {
  ByteReader in(bytes);
  if (in.fixed<char>() != kVersion) throw CorruptData("a join's rows have an unknown format");
  for (bool is_first = true; in.remaining() > 0; is_first = false) {
    const auto rank = in.fixed<std::int64_t>();
    ByteReader entry(in.sized());
    if (static_cast<std::int64_t>(entry.varint()) <= 0 || (!is_first && rank < last_rank_))
      throw CorruptData("a join's rows are damaged");
    if (counts_matches_) entry.fixed<std::int64_t>();
    last_rank_ = rank;
  }
  bytes_ = bytes;
}

std::size_t JoinRun::lower_bound(std::int64_t rank) const {
  if (rank > last_rank_) return end();
  std::size_t place = begin();
  while (place < end() && rank_at(place) < rank) place = after(place);
  return place;
}

std::size_t JoinRun::find(std::int64_t rank, std::string_view row) const {
  for (std::size_t place = lower_bound(rank); place < end() && rank_at(place) == rank;
       place = after(place)) {
    if (at(place).row == row) return place;
  }
  return end();
}

std::size_t JoinRun::write_head(std::size_t place, std::size_t size, const Entry& entry,
                                std::int64_t matches) {
  const auto copies = static_cast<std::uint64_t>(entry.copies);
  const std::size_t rest =
      (std::bit_width(copies) + 6) / 7 + (counts_matches_ ? sizeof matches : 0) + entry.row.size();
  std::array<char, 36> head{};
  char* out = put_varint(put_varint(put_fixed(head.data(), entry.rank), rest), copies);
  if (counts_matches_) out = put_fixed(out, matches);
  const auto length = static_cast<std::size_t>(out - head.data());
  bytes_.replace(place, size, head.data(), length);
  return place + length;
}

void JoinRun::insert(std::int64_t rank, std::string_view row, std::int64_t matches) {
  const std::size_t place = upper_bound(rank);
  if (place == end()) last_rank_ = rank;
  // Most keys only ever have one row, so that gets one allocation of about its size.
  if (empty()) bytes_.reserve(row.size() + (counts_matches_ ? 24 : 16));
  bytes_.insert(write_head(place, 0, {.rank = rank, .row = row}, matches), row);
}

void JoinRun::set_copies(const Entry& entry, std::int64_t copies) {
  if (copies > 0) {
    write_head(entry.begin, entry.end - entry.row.size() - entry.begin,
               {.rank = entry.rank, .copies = copies, .row = entry.row},
               counts_matches_ ? matches(entry) : 0);
    return;
  }
  bytes_.erase(entry.begin, entry.end - entry.begin);
  if (entry.begin == end()) find_last_rank();
}

void JoinRun::erase_before(std::size_t place) {
  bytes_.erase(begin(), place - begin());
  if (empty()) bytes_.shrink_to_fit();
}

std::size_t JoinRun::middle(bool may_part_equal_ranks) const {
  std::size_t found = end();
  for (std::size_t place = begin(); place < end();) {
    const std::int64_t rank = rank_at(place);
    place = after(place);
    if (place == end() || (!may_part_equal_ranks && rank_at(place) == rank)) continue;
    found = place;
    if (place >= end() / 2) break;
  }
  return found;
}

void JoinRun::move_front(std::size_t place, JoinRun& to) {
  to.bytes_.assign(bytes_, 0, place);
  to.find_last_rank();
  erase_before(place);
}

void JoinRun::find_last_rank() {
  for (std::size_t place = begin(); place < end(); place = after(place))
    last_rank_ = rank_at(place);
}

}  // namespace weir::engine
