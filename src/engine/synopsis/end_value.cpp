#include "engine/synopsis/end_value.h"

#include "engine/synopsis/sketch_kind.h"

namespace weir::engine {

constinit const SketchKind kFirstValue = kind_of<EndValue>(SketchKind::Tag::kFirst, "first value");
constinit const SketchKind kLastValue = kind_of<EndValue>(SketchKind::Tag::kLast, "last value");

EndValue::EndValue(const SketchShape& shape, std::pmr::memory_resource* memory)
    : Sketch(shape, memory), is_last_(shape.kind == &kLastValue), key_(memory), value_(memory) {}

inline bool EndValue::gives_way_to(std::string_view key, KeyOrder* order) const {
  if (!has_row_) return true;
  return ((order == nullptr ? key.compare(key_) : order->compare(key, key_)) >= 0) == is_last_;
}

void EndValue::set(std::string_view key, std::optional<std::string_view> value) {
  has_row_ = true;
  has_value_ = value.has_value();
  key_ = key;
  value_ = value.value_or("");
}

inline void EndValue::add(const SketchInput& input, Row row, Weight /*weight*/) {
  if (gives_way_to(input.keys[row], input.order)) set(input.keys[row], input.values->of(row));
}

void EndValue::merge_by(const Sketch& later, KeyOrder* order) {
  const auto& other = static_cast<const EndValue&>(later);
  if (gives_way_to(other.key_, order)) set(other.key_, other.value());
}

void EndValue::save(ByteWriter& out) {
  out.sized(key_);
  out.fixed(has_value_);
  if (has_value_) out.sized(value_);
}

void EndValue::load(ByteReader& in) {
  const std::string_view key = in.sized();
  set(key, load_flag(in) ? std::optional(in.sized()) : std::nullopt);
}

std::optional<std::string_view> EndValue::value() const {
  return has_value_ ? std::optional<std::string_view>(value_) : std::nullopt;
}

}  // namespace weir::engine
