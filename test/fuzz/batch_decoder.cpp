// The decoder on any bytes. An input is taken both as a whole batch and as one column, and is
// given a valid version and checksum either way. What decodes must survive another round trip.
#include <algorithm>
#include <cstdlib>
#include <optional>
#include <string>
#include <vector>

#include "engine/batch_builder.h"
#include "engine/batch_decoder.h"
#include "engine/batch_format.h"
#include "engine/bytes.h"
#include "engine/value_bytes.h"

namespace weir::engine {
namespace {

void require(bool condition) {
  if (!condition) std::abort();
}

// A vector, unlike a string, has no byte after its end, so a sanitizer sees any overrun.
std::vector<char> sealed(std::string_view content) {
  std::string batch(batch_format::kChecksumEnd, '\0');
  batch.front() = batch_format::kVersion;
  batch.append(content);
  const auto checksum = batch_format::checksum(batch);
  std::memcpy(batch.data() + batch_format::kChecksumOffset, &checksum, sizeof checksum);
  return {batch.begin(), batch.end()};
}

// A batch of one column, with a directory that is right, which a mutation seldom leaves it.
std::string with_directory(std::string_view input) {
  ByteReader in(input);
  std::string content;
  ByteWriter out(content);
  out.varint(in.varint());
  out.varint(1);
  const std::string_view column = in.raw(in.remaining());
  out.raw(column);
  out.fixed(static_cast<std::uint32_t>(column.size()));
  out.fixed(std::uint8_t{sizeof(std::uint32_t)});
  return content;
}

void check_round_trip(const Column& column, Layout layout, Row rows, Arena& arena) {
  BatchBuilder builder;
  builder.add_column(layout);
  for (Row row = 0; row < rows; ++row) {
    if (column.is_null(row)) {
      builder.append_null(0);
    } else {
      require(column.codes == nullptr ||
              column.dictionary[column.codes[row]] == column.values[row]);
      builder.append(0, column.values[row]);
    }
    builder.end_row();
  }
  std::string bytes;
  builder.encode(0, rows, bytes);
  const Column again = BatchDecoder(bytes).decode(0, layout, arena);
  for (Row row = 0; row < rows; ++row) {
    require(again.is_null(row) == column.is_null(row));
    require(again.is_null(row) ||
            value_bytes(layout, again.values[row]) == value_bytes(layout, column.values[row]));
  }
}

// Runs `step`, and returns whether it did so without finding damage.
template <typename Step>
bool succeeds(Step step) {
  try {
    step();
    return true;
  } catch (const CorruptData&) {
    return false;
  }
}

void check_batch(std::string_view content) {
  static Arena arena;
  const std::vector<char> bytes = sealed(content);
  std::optional<BatchDecoder> decoder;
  if (!succeeds([&] { decoder.emplace(std::string_view(bytes.data(), bytes.size())); })) return;
  for (std::size_t i = 0; decoder && i < std::min<std::size_t>(decoder->columns(), 4); ++i) {
    succeeds([&] { return decoder->bounds(i); });
    for (const Layout layout : {Layout{Layout::Kind::kWord}, Layout{Layout::Kind::kVarlena},
                                Layout{Layout::Kind::kFixed, 6}}) {
      arena.reset();
      Column column;
      if (succeeds([&] { column = decoder->decode(i, layout, arena); })) {
        check_round_trip(column, layout, decoder->rows(), arena);
      }
    }
  }
}

void check_input(std::string_view input) {
  check_batch(input);
  std::string content;
  if (succeeds([&] { content = with_directory(input); })) check_batch(content);
}

}  // namespace
}  // namespace weir::engine

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  weir::engine::check_input({reinterpret_cast<const char*>(data), size});
  return 0;
}
