#include "engine/batch_builder.h"

#include <algorithm>
#include <bit>
#include <boost/container/small_vector.hpp>
#include <stdexcept>

#include "engine/batch_format.h"
#include "engine/bytes.h"
#include "engine/column_encoder.h"

namespace weir::engine {
namespace {

// What an empty builder may hold on to, to spare the next rows the cost of growing.
constexpr std::size_t kKeptBytes = std::size_t{4} << 20U;

}  // namespace

std::size_t BatchBuilder::add_column(Layout layout) {
  columns_.emplace_back(layout, rows_);
  return columns_.size() - 1;
}

void BatchBuilder::truncate(std::size_t rows) noexcept {
  rows_ = std::min(rows_, rows);
  value_bytes_ = 0;
  std::size_t capacity = 0;
  for (ColumnBuffer& column : columns_) {
    column.truncate(rows_);
    value_bytes_ += column.bytes_before(rows_);
    capacity += column.capacity_bytes();
  }
  if (rows_ == 0 && capacity > kKeptBytes) {
    for (ColumnBuffer& column : columns_) column.release();
  }
}

std::size_t BatchBuilder::slice_end(std::size_t begin, std::size_t end,
                                    std::size_t max_bytes) const {
  const auto fits = [&](std::size_t stop) {
    std::size_t bytes = 0;
    for (const ColumnBuffer& column : columns_) {
      bytes += column.bytes_before(stop) - column.bytes_before(begin);
    }
    return bytes <= max_bytes;
  };
  std::size_t too_far = std::min(end, begin + kBatchRows);
  if (fits(too_far)) return too_far;
  std::size_t accepted = begin + 1;
  while (accepted + 1 < too_far) {
    const std::size_t middle = accepted + (too_far - accepted) / 2;
    (fits(middle) ? accepted : too_far) = middle;
  }
  return accepted;
}

void BatchBuilder::encode(std::size_t begin, std::size_t end, std::string& out) const {
  if (begin > end || end > rows_ || end - begin > kBatchRows) {
    throw std::out_of_range("the rows to encode are not one batch of the builder's rows");
  }
  const std::size_t start = out.size();
  ByteWriter writer(out);
  writer.fixed(batch_format::kVersion);
  writer.fixed(batch_format::Checksum{0});
  writer.varint(end - begin);
  writer.varint(columns_.size());

  const std::size_t body = out.size();
  boost::container::small_vector<std::size_t, 32> column_ends;
  for (const ColumnBuffer& column : columns_) {
    encode_column(column, begin, end, out);
    column_ends.push_back(out.size() - body);
  }

  const auto entry_bytes =
      static_cast<std::uint8_t>((std::bit_width((out.size() - body) | 1U) + 7) / 8);
  for (const std::size_t column_end : column_ends) {
    for (unsigned i = 0; i < entry_bytes; ++i)
      out.push_back(static_cast<char>(column_end >> (8 * i)));
  }
  writer.fixed(entry_bytes);

  const batch_format::Checksum checksum =
      batch_format::checksum(std::string_view(out).substr(start));
  std::memcpy(out.data() + start + batch_format::kChecksumOffset, &checksum, sizeof checksum);
}

}  // namespace weir::engine
