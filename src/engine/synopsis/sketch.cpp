#include "engine/synopsis/sketch.h"

#include <algorithm>
#include <charconv>

#include "engine/seal.h"
#include "engine/synopsis/bloom_filter.h"
#include "engine/synopsis/count_min.h"
#include "engine/synopsis/decayed_mean.h"
#include "engine/synopsis/end_value.h"
#include "engine/synopsis/frequent_items.h"
#include "engine/synopsis/hyperloglog.h"
#include "engine/synopsis/reservoir.h"
#include "engine/synopsis/sketch_kind.h"
#include "engine/synopsis/tdigest.h"
#include "engine/synopsis/wavelet.h"

namespace weir::engine {
namespace {

constexpr std::uint8_t kNoSketch = 0;
constexpr std::uint8_t kSketchVersion = 1;

constexpr std::array kSketchKinds{&kHyperLogLog,   &kTDigest,     &kCountMin,   &kBloomFilter,
                                  &kReservoir,     &kHistogram,   &kWavelet,    &kPercentile,
                                  &kFrequentItems, &kDecayedMean, &kFirstValue, &kLastValue};

std::string shown(double value) {
  constexpr double kLongest = 1e15;
  const bool is_plain =
      value == 0 || (std::abs(value) >= 1 / kLongest && std::abs(value) < kLongest);
  std::array<char, 64> text{};
  const auto format = is_plain ? std::chars_format::fixed : std::chars_format::general;
  return {text.data(), std::to_chars(text.data(), text.data() + text.size(), value, format).ptr};
}

void write_shape(const SketchShape& shape, ByteWriter& out) {
  out.fixed(kSketchVersion);
  out.fixed(shape.kind->tag);
  for (std::size_t i = 0; i < shape.parameters.size(); ++i) {
    if (shape.kind->rules[i].name != nullptr) out.fixed(shape.parameters[i]);
  }
  out.sized(shape.family);
}

SketchShape read_shape(ByteReader& in) {
  const auto* kind = std::ranges::find(kSketchKinds, in.fixed<SketchKind::Tag>(), &SketchKind::tag);
  require_intact(kind != kSketchKinds.end(), "the kind of sketch is unknown");
  SketchShape shape{*kind};
  for (std::size_t i = 0; i < shape.parameters.size(); ++i) {
    if (shape.kind->rules[i].name == nullptr) continue;
    shape.parameters[i] = in.fixed<double>();
    require_intact(shape.kind->rules[i].admits(shape.parameters[i]), "a parameter is out of range");
  }
  shape.family = in.sized();
  require_intact(std::ranges::all_of(shape.family, [](char c) { return c >= ' ' && c <= '~'; }),
                 "the name of a type is malformed");
  return shape;
}

}  // namespace

bool ParameterRule::admits(double value) const {
  return value >= least && value <= most && (!is_whole || value == std::floor(value));
}

void ParameterRule::check(double value) const {
  if (admits(value)) return;
  throw SketchError(SketchError::Cause::kParameter, std::string(name) + " must be between " +
                                                        shown(least) + " and " + shown(most) +
                                                        ", not " + shown(value));
}

void SketchDeleter::operator()(Sketch* sketch) const {
  std::pmr::memory_resource* memory = sketch->memory();
  const std::size_t size = sketch->shape().kind->size;
  sketch->~Sketch();
  memory->deallocate(sketch, size, alignof(Sketch));
}

void Sketch::check_family(std::string_view family) const {
  if (family == family_) return;
  throw SketchError(SketchError::Cause::kUnlike, std::string("the ") + kind_->name +
                                                     " has values of type " + std::string(family_) +
                                                     ", not " + std::string(family));
}

SketchPtr make_sketch(const SketchShape& shape, std::pmr::memory_resource* memory) {
  const SketchKind& kind = *shape.kind;
  for (std::size_t i = 0; i < kind.rules.size(); ++i) kind.rules[i].check(shape.parameters[i]);
  void* place = memory->allocate(kind.size, alignof(Sketch));
  try {
    return SketchPtr(kind.construct(place, shape, memory));
  } catch (...) {
    memory->deallocate(place, kind.size, alignof(Sketch));
    throw;
  }
}

void check_parameters(const Sketch& sketch, const SketchParameters& parameters) {
  const SketchShape own = sketch.shape();
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    if (own.parameters[i] == parameters[i]) continue;
    throw SketchError(SketchError::Cause::kUnlike,
                      std::string("the ") + own.kind->name + " has " + own.kind->rules[i].name +
                          " " + shown(own.parameters[i]) + ", not " + shown(parameters[i]));
  }
}

void merge_sketch(SketchPtr& into, const Sketch& later, std::pmr::memory_resource* memory,
                  KeyOrder* order) {
  const SketchShape shape = later.shape();
  if (!into) into = make_sketch(shape, memory);
  require_intact(into->shape().kind == shape.kind, "a sketch is of the wrong kind");
  check_parameters(*into, shape.parameters);
  into->check_family(shape.family);
  into->merge_by(later, order);
}

void save_sketch(Sketch* sketch, ByteWriter& out) {
  if (sketch == nullptr) return out.fixed(kNoSketch);
  write_shape(sketch->shape(), out);
  sketch->save(out);
}

SketchPtr load_sketch(ByteReader& in, std::pmr::memory_resource* memory) {
  const auto version = in.fixed<std::uint8_t>();
  if (version == kNoSketch) return nullptr;
  if (version != kSketchVersion)
    throw CorruptData("version " + std::to_string(version) + " of the format is unknown");
  SketchPtr sketch = make_sketch(read_shape(in), memory);
  sketch->load(in);
  return sketch;
}

std::string publish_sketch(Sketch& sketch) {
  std::string bytes;
  ByteWriter out(bytes);
  write_shape(sketch.shape(), out);
  sketch.publish(out);
  seal(bytes);
  return bytes;
}

SketchPtr read_published(std::string_view bytes, const SketchKind& kind,
                         std::pmr::memory_resource* memory) {
  ByteReader in(unsealed(bytes));
  SketchPtr sketch = load_sketch(in, memory);
  require_intact(sketch != nullptr, "there is no sketch");
  if (sketch->shape().kind != &kind)
    throw CorruptData(std::string("it is a ") + sketch->shape().kind->name);
  require_intact(in.remaining() == 0, "the data is too long");
  return sketch;
}

}  // namespace weir::engine
