// A container is a 32-bit header, a 32-bit entry for each child, and the children's bytes. An
// object has its keys first, sorted by length and then by bytes, and then their values. An entry
// has a type, and either the child's length or, now and then, the offset of its end. A number or a
// container is padded in front to a multiple of four. A lone scalar is stored as an array of one.
#include "engine/kernels/jsonb_kernels.h"

#include <array>

#include "engine/kernels/numeric_casts.h"
#include "engine/value_bytes.h"

namespace weir::engine {
namespace {

using Bytes = std::string_view;

constexpr std::uint32_t kSizeMask = 0x0FFF'FFFF;
constexpr std::uint32_t kIsScalar = 0x1000'0000;  // these three in a header
constexpr std::uint32_t kIsObject = 0x2000'0000;
constexpr std::uint32_t kIsArray = 0x4000'0000;
constexpr std::uint32_t kHasEnd = 0x8000'0000;  // these two in an entry
constexpr unsigned kTypeShift = 28;

enum class Type : std::uint8_t { kString, kNumber, kFalse, kTrue, kNull, kContainer };

struct Value {
  Type type;
  Bytes bytes;  // a number's include its own length header
};

class Container {
 public:
  explicit Container(Bytes bytes) : start_(bytes.data()), header_(word(0)) {}

  [[nodiscard]] bool is_scalar() const { return (header_ & kIsScalar) != 0; }
  [[nodiscard]] bool is_object() const { return (header_ & kIsObject) != 0; }

  [[nodiscard]] std::optional<Value> element(std::int64_t index) const {
    if (index < 0) index += size();
    if (index < 0 || index >= size()) return std::nullopt;
    return child(index);
  }

  [[nodiscard]] std::optional<Value> member(Bytes key) const {
    for (std::size_t low = 0, high = size(); low < high;) {
      const std::size_t middle = (low + high) / 2;
      const std::size_t length = length_of(middle);
      const int order = length == key.size() ? child(middle).bytes.compare(key)
                                             : static_cast<int>(length - key.size());
      if (order == 0) return child(size() + middle);
      if (order < 0) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    return std::nullopt;
  }

 private:
  [[nodiscard]] std::uint32_t size() const { return header_ & kSizeMask; }
  [[nodiscard]] std::uint32_t entry(std::size_t index) const { return word(index + 1); }
  [[nodiscard]] std::uint32_t word(std::size_t index) const {
    std::uint32_t value = 0;
    std::memcpy(&value, start_ + index * sizeof value, sizeof value);
    return value;
  }

  [[nodiscard]] std::size_t offset_of(std::size_t index) const {
    std::size_t offset = 0;
    while (index-- > 0) {
      offset += entry(index) & kSizeMask;
      if ((entry(index) & kHasEnd) != 0) break;
    }
    return offset;
  }

  [[nodiscard]] std::size_t length_of(std::size_t index) const {
    return (entry(index) & kSizeMask) - ((entry(index) & kHasEnd) != 0 ? offset_of(index) : 0);
  }

  [[nodiscard]] Value child(std::size_t index) const {
    const auto type = static_cast<Type>((entry(index) & ~kHasEnd) >> kTypeShift);
    const std::size_t entries = std::size_t{size()} * (is_object() ? 2 : 1);
    const std::size_t offset = offset_of(index);
    const std::size_t padding = type == Type::kNumber || type == Type::kContainer ? -offset % 4 : 0;
    return {type, {start_ + 4 * (1 + entries) + offset + padding, length_of(index) - padding}};
  }

  const char* start_;
  std::uint32_t header_;
};

Word varlena(Bytes bytes, Arena& arena) {
  return value_from_bytes({Layout::Kind::kVarlena}, bytes, arena);
}

Answer as_jsonb(Value value, Arena& arena) {
  if (value.type == Type::kContainer) return {varlena(value.bytes, arena)};
  const auto length = static_cast<std::uint32_t>(value.bytes.size());
  const std::array<std::uint32_t, 3> head{
      (12 + length) << 2U, kIsArray | kIsScalar | 1U,
      kHasEnd | (static_cast<std::uint32_t>(value.type) << kTypeShift) | length};
  char* place = arena.allocate<char>(sizeof head + length);
  std::memcpy(place, head.data(), sizeof head);
  value.bytes.copy(place + sizeof head, length);
  return {to_word(place)};
}

Answer as_text(Value value, Arena& arena) {
  switch (value.type) {
    case Type::kString:
      return {varlena(value.bytes, arena)};
    case Type::kNumber:
      return Answer::of(numeric_text(to_word(value.bytes.data()), arena));
    case Type::kFalse:
      return {varlena("false", arena)};
    case Type::kTrue:
      return {varlena("true", arena)};
    case Type::kNull:
      return Answer::null();
    default:
      return Answer::declined();
  }
}

template <typename Convert>
Answer follow(std::span<const JsonStep> path, Word jsonb, Convert convert) {
  Value value{Type::kContainer, payload(jsonb)};
  for (const JsonStep& step : path) {
    if (value.type != Type::kContainer) return Answer::null();
    const Container container(value.bytes);
    std::optional<Value> found;
    if (container.is_object()) {
      if (step.key) found = container.member(*step.key);
    } else if (container.is_scalar()) {
      if (!step.key) return Answer::declined();  // -> takes it for an array, and #> does not
    } else {
      if (!step.index) return Answer::declined();  // the server may read a number in the key
      found = container.element(*step.index);
    }
    if (!found) return Answer::null();
    value = *found;
  }
  return convert(value);
}

std::optional<Value> scalar_in(Word jsonb) {
  const Container container(payload(jsonb));
  return container.is_scalar() ? container.element(0) : std::nullopt;
}

}  // namespace

UnaryKernel jsonb_path_kernel(std::vector<JsonStep> path, bool gives_text) {
  return [path = std::move(path), gives_text](const UnaryCall& call) {
    call.answer([&](Word jsonb) {
      return follow(path, jsonb, [&](Value value) {
        return gives_text ? as_text(value, call.arena) : as_jsonb(value, call.arena);
      });
    });
  };
}

UnaryKernel jsonb_number_kernel(Scalar type) {
  return [type](const UnaryCall& call) {
    call.answer([&](Word jsonb) {
      const std::optional<Value> value = scalar_in(jsonb);
      if (!value || value->type != Type::kNumber) return Answer::declined();
      const Word number = to_word(value->bytes.data());
      if (type == Scalar::kNumeric) return Answer{varlena(payload(number), call.arena)};
      return Answer::of(cast_numeric(number, type));
    });
  };
}

UnaryKernel jsonb_boolean_kernel() {
  return [](const UnaryCall& call) {
    call.answer([](Word jsonb) {
      const std::optional<Value> value = scalar_in(jsonb);
      if (value && value->type == Type::kTrue) return Answer{1};
      return value && value->type == Type::kFalse ? Answer{0} : Answer::declined();
    });
  };
}

}  // namespace weir::engine
