// The reader of COPY on any bytes, of which the first few choose the dialect. Both ways of
// searching must give the same rows, a row must not depend on what follows it, and every parser
// sees every field. test_copy.py compares the results with the server's.
#include <algorithm>
#include <cstdlib>
#include <string>
#include <vector>

#include "engine/copy/field_parser.h"

namespace weir::engine {
namespace {

constexpr Row kRows = 50;

void require(bool condition) {
  if (!condition) std::abort();
}

CopyDialect dialect_of(std::span<const std::uint8_t> choices) {
  CopyDialect dialect;
  dialect.format = static_cast<CopyDialect::Format>(choices[0] % 3);
  dialect.columns.resize(1 + choices[1] % 4, {(choices[1] & 4U) == 0, (choices[1] & 8U) != 0});
  dialect.line_end = std::array{"\n", "\r", "\r\n"}[choices[2] % 3];
  dialect.null = std::array{"", "\\N"}[choices[2] / 3 % 2];
  dialect.delimiter = ",\t"[choices[3] % 2];
  dialect.quote = "\"\\"[choices[3] / 2 % 2];
  dialect.escape = "\"\\,"[choices[3] / 4 % 3];
  return dialect;
}

void parse_as_all_types(std::span<const Field> fields, bool is_binary, Arena& arena) {
  const FieldZone zone{
      [](std::int32_t day) { return day % 2 == 0 ? std::optional(3600) : std::nullopt; }};
  for (int kind = 0; kind <= static_cast<int>(FieldType::Kind::kUuid); ++kind) {
    for (const std::optional<int> limit : {std::optional<int>(), {3}, {60}}) {
      const FieldType type{static_cast<FieldType::Kind>(kind), limit, limit.value_or(0) / 2};
      const ParsedFields parsed = is_binary ? parse_binary_fields(type, fields, arena)
                                            : parse_text_fields(type, fields, zone, arena);
      for (std::size_t row = 0; row < fields.size(); ++row)
        require((parsed.nulls[row] != 0) == (fields[row].data() == nullptr));
    }
  }
}

void check(const CopyDialect& dialect, std::string_view input) {
  Arena arena;
  CopySplitter fast(dialect, kRows);
  CopySplitter portable(dialect, kRows, ByteSearch::Method::kPortable);
  const Row rows = fast.split(input, arena);
  const std::size_t used = fast.before(rows).bytes;
  require(used <= input.size());
  const std::vector<char> alone(input.begin(), input.begin() + used);
  require(portable.split({alone.data(), used}, arena) == rows);
  require(portable.before(rows).lines == fast.before(rows).lines);
  for (std::size_t i = 0; i < dialect.columns.size(); ++i) {
    require(std::equal(fast.column(i), fast.column(i) + rows, portable.column(i)));
    parse_as_all_types({portable.column(i), rows}, dialect.format == CopyDialect::Format::kBinary,
                       arena);
  }
}

}  // namespace
}  // namespace weir::engine

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  constexpr std::size_t kChoices = 4;
  if (size < kChoices) return 0;
  weir::engine::check(weir::engine::dialect_of({data, kChoices}),
                      {reinterpret_cast<const char*>(data) + kChoices, size - kChoices});
  return 0;
}
