#include "engine/aggregates/node_parts.h"

#include "engine/aggregates/typed_aggregate.h"

namespace weir::engine {
namespace {

constexpr std::uint8_t kPartVersion = 1;

}  // namespace

std::string make_part(std::string_view contents) {
  std::string part;
  ByteWriter out(part);
  out.fixed(kPartVersion);
  out.sized(contents);
  return part;
}

void write_input_row(std::int64_t count, std::span<const InputText> inputs, std::string& contents) {
  ByteWriter out(contents);
  out.varint(count);
  for (const InputText& input : inputs) {
    out.fixed(input.has_value());
    if (input) out.sized(*input);
  }
}

std::string_view read_part(ByteReader& parts) {
  if (parts.fixed<std::uint8_t>() != kPartVersion) throw CorruptData("its version is unknown");
  return parts.sized();
}

std::int64_t read_input_row(ByteReader& contents, std::span<InputText> inputs) {
  const std::int64_t count = load_count(contents);
  for (InputText& input : inputs)
    input = load_flag(contents) ? InputText(contents.sized()) : std::nullopt;
  return count;
}

}  // namespace weir::engine
