// What a coordinator reads of its nodes' parts without the server's help. Any bytes are refused, or
// give states that merge and rows that can be written again.
#include "engine/aggregates/node_parts.h"

#include <array>
#include <cstdlib>
#include <memory_resource>

#include "engine/aggregates/aggregate_kernels.h"
#include "engine/aggregates/numeric_state.h"
#include "engine/value_bytes.h"

namespace weir::engine {
namespace {

void overflow() { throw CorruptData("out of range"); }

void merge_states(Aggregate& aggregate, ByteReader parts) {
  constexpr GroupId kGroup = 0;
  Arena arena;
  aggregate.grow(1);
  while (parts.remaining() > 0) {
    const Word state = value_from_bytes({Layout::Kind::kVarlena}, read_part(parts), arena);
    const Column column{&state};
    aggregate.merge({{&column, 1}, all_rows(1), &kGroup}, arena);
  }
  aggregate.finish({&kGroup, 1}, arena);
}

void copy_rows(ByteReader rows) {
  while (rows.remaining() > 0) {
    std::array<InputText, 2> inputs;
    std::array<InputText, 2> again;
    const std::int64_t count = read_input_row(rows, inputs);
    std::string copy;
    write_input_row(count, inputs, copy);
    ByteReader written(copy);
    if (read_input_row(written, again) != count || again != inputs) std::abort();
  }
}

void read_as(std::uint8_t kind, ByteReader parts) {
  std::pmr::memory_resource* memory = std::pmr::new_delete_resource();
  const std::array aggregates{
      make_count(memory),
      make_bigint_sum(overflow, memory),
      make_wide_integer_sum(memory),
      make_integer_mean(memory),
      make_integer_extreme(Extreme::kMin, memory),
      make_bitwise(Bitwise::kXor, memory),
      make_quantifier(Quantifier::kEvery, memory),
      make_float_sum(FloatWidth::kSingle, overflow, memory),
      make_float_moment(FloatWidth::kDouble, Moment::kSampleDeviation, overflow, memory),
      make_float_extreme(FloatWidth::kDouble, Extreme::kMax, memory)};
  if (kind < aggregates.size()) return merge_states(*aggregates[kind], parts);
  if (kind % 2 == 0) return check_numeric_state(read_part(parts), 2);
  copy_rows(ByteReader(read_part(parts)));
}

}  // namespace
}  // namespace weir::engine

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  if (size == 0) return 0;
  try {
    const weir::engine::ByteReader parts({reinterpret_cast<const char*>(data) + 1, size - 1});
    weir::engine::read_as(data[0] % 12, parts);
  } catch (const weir::engine::CorruptData&) {
    return 0;
  }
  return 0;
}
