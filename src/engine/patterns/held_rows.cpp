// Stored as varints:
//
//   rows  first; the number of pages, and the ID, begin, number of rows and bytes of each; the
//   number
//         of further rows, and each as its length and image
//   page  a version byte, and each row likewise
#include "engine/patterns/held_rows.h"

#include <algorithm>
#include <array>

namespace weir::engine {
namespace {

constexpr std::uint8_t kPageVersion = 1;
constexpr std::size_t kMostUnpagedBytes = 1500;
constexpr std::size_t kPageBytes = 7000;

Position read_position(ByteReader& in) {
  const std::uint64_t value = in.varint();
  if (value >> 60U != 0) throw CorruptData("a pattern's rows are malformed");
  return static_cast<Position>(value);
}

}  // namespace

std::size_t HeldRows::total_bytes() const {
  const auto dropped = static_cast<std::size_t>(unpaged() - loaded_);
  return paged_bytes_ + images_.size() - start_of(dropped) + (end() - first_) * sizeof(ends_[0]);
}

void HeldRows::insert(Position row, std::string_view image) {
  const auto i = static_cast<std::size_t>(row - loaded_);
  const std::size_t start = start_of(i);
  images_.insert(start, image);
  ends_.insert(ends_.begin() + static_cast<std::ptrdiff_t>(i), start);
  for (std::size_t& end : std::span(ends_).subspan(i)) end += image.size();
}

void HeldRows::drop_before(Position row) {
  first_ = std::max(first_, row);
  const Position dropped = first_ - loaded_;
  if (dropped <= 0 || 2 * dropped < std::ssize(ends_)) return;
  const std::size_t bytes = ends_[dropped - 1];
  images_.erase(0, bytes);
  ends_.erase(ends_.begin(), ends_.begin() + dropped);
  for (std::size_t& end : ends_) end -= bytes;
  loaded_ = first_;
}

void HeldRows::write_rows(Position begin, Position end, ByteWriter& out) {
  for (Position row = begin; row < end; ++row) out.sized(at(row, nullptr));
}

void HeldRows::erase_dropped_pages(NodeStore& store) {
  std::string bytes;
  const auto live =
      std::ranges::find_if(pages_, [&](const Page& page) { return page.end > first_; });
  for (const Page& page : std::span(pages_.begin(), live)) {
    store.erase(std::array{store.read(page.id, bytes)});
    paged_bytes_ -= page.bytes;
  }
  pages_.erase(pages_.begin(), live);
}

void HeldRows::save(ByteWriter& out, NodeStore& store, Position settled) {
  erase_dropped_pages(store);
  std::string bytes;
  const auto bytes_between = [&](Position begin, Position end) {
    return start_of(end - loaded_) - start_of(begin - loaded_) + (end - begin);
  };
  while (unpaged() < settled && bytes_between(unpaged(), settled) > kMostUnpagedBytes) {
    Page page{store.new_id(), unpaged(), unpaged() + 1};
    while (page.end < settled && bytes_between(page.begin, page.end + 1) <= kPageBytes) ++page.end;
    bytes.assign(1, kPageVersion);
    ByteWriter rows(bytes);
    write_rows(page.begin, page.end, rows);
    store.write(std::array{NodeStore::Node{.id = page.id, .bytes = bytes}});
    paged_bytes_ += page.bytes = bytes.size();
    pages_.push_back(page);
  }

  out.varint(first_);
  out.varint(pages_.size());
  for (const Page& page : pages_) {
    for (const std::int64_t number : {page.id, page.begin, page.end - page.begin})
      out.varint(number);
    out.varint(page.bytes);
  }
  out.varint(end() - unpaged());
  write_rows(unpaged(), end(), out);
}

void HeldRows::load(ByteReader& in) {
  first_ = read_position(in);
  for (Position count = read_position(in); count > 0; --count) {
    Page page{read_position(in), read_position(in)};
    page.end = page.begin + read_position(in);
    paged_bytes_ += page.bytes = read_position(in);
    if (pages_.empty() ? page.begin > first_ : page.begin != pages_.back().end)
      throw CorruptData("a pattern's rows have a gap");
    pages_.push_back(page);
  }
  loaded_ = unpaged();
  for (Position count = read_position(in); count > 0; --count) append(in.sized());
}

void HeldRows::read_pages(Position from, NodeStore& store) {
  // At least as many again, so that reading backward stays linear.
  from = std::max(first_, std::min(from, loaded_ - std::ssize(ends_)));
  HeldRows all;
  all.loaded_ = from;
  std::string bytes;
  for (const Page& page : pages_) {
    if (page.end <= from || page.begin >= loaded_) continue;
    store.read(page.id, bytes);
    ByteReader in(bytes);
    if (in.fixed<std::uint8_t>() != kPageVersion)
      throw CorruptData("a pattern's page has an unknown version");
    for (Position row = page.begin; row < std::min(page.end, loaded_); ++row) {
      const std::string_view image = in.sized();
      if (row >= from) all.append(image);
    }
  }
  for (Position row = loaded_; row < end(); ++row) all.append(at(row, nullptr));
  images_ = std::move(all.images_);
  ends_ = std::move(all.ends_);
  loaded_ = from;
}

}  // namespace weir::engine
