// What one node has of one aggregate of one group is a *part*: a version, and then after their
// length either a portable state or rows of inputs. A row is how often it came, and for each input
// whether it is null and otherwise its text. Parts are put end to end, and may come from anybody.
// Nothing in them nests, and their size is bounded by that of a value, 1 GB.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "engine/bytes.h"

namespace weir::engine {

using InputText = std::optional<std::string_view>;

std::string make_part(std::string_view contents);
void write_input_row(std::int64_t count, std::span<const InputText> inputs, std::string& contents);

// These throw CorruptData. The second fills `inputs`, and gives the count.
std::string_view read_part(ByteReader& parts);
std::int64_t read_input_row(ByteReader& contents, std::span<InputText> inputs);

}  // namespace weir::engine
