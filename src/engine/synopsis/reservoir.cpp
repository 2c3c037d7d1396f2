#include "engine/synopsis/reservoir.h"

#include <algorithm>

#include "engine/synopsis/sketch_kind.h"

namespace weir::engine {
namespace {

std::uint64_t stirred(std::uint64_t seed, std::uint64_t with) {
  return draw(seed, with, ~std::uint64_t{0});
}

}  // namespace

constinit const SketchKind kReservoir =
    kind_of<Reservoir>(SketchKind::Tag::kReservoir, "reservoir", {"size", 1, 1'000'000, 100});

Reservoir::Reservoir(const SketchShape& shape, std::pmr::memory_resource* memory)
    : Sketch(shape, memory),
      size_(static_cast<std::int64_t>(shape.parameters[0])),
      values_(memory) {}

inline void Reservoir::add(const SketchInput& input, Row row, Weight weight) {
  for (; weight > 0; --weight) {
    rows_ = add_counts(rows_, 1);
    const std::uint64_t place = rows_ <= size_ ? rows_ - 1 : draw(seed_, rows_, rows_);
    if (place >= static_cast<std::uint64_t>(size_)) continue;
    const std::string_view value = input.values->of(row).value_or("");
    (place < values_.size() ? values_[place] : values_.emplace_back()) = value;
    seed_ = stirred(seed_, hash_bytes(value));
  }
}

// Draws rows from the two sides' populations, without replacement, to learn how many each gives.
void Reservoir::merge(const Sketch& later) {
  const auto& other = static_cast<const Reservoir&>(later);
  std::int64_t ours = rows_;
  seed_ = rows_ == 0 ? other.seed_ : stirred(seed_, other.seed_);
  rows_ = add_counts(rows_, other.rows_);
  if (ours == 0 || rows_ <= size_) {
    values_.insert(values_.end(), other.values_.begin(), other.values_.end());
    return;
  }
  std::uint64_t turn = 0;
  const std::uint64_t seed = stirred(seed_, 0);  // apart from the draws of add()
  const auto below = [&](std::uint64_t bound) { return draw(seed, ++turn, bound); };
  std::size_t kept = 0;
  for (std::int64_t drawn = 0; drawn < size_; ++drawn) {
    if (static_cast<std::int64_t>(below(rows_ - drawn)) >= ours) continue;
    --ours;
    ++kept;
  }
  while (values_.size() > kept) {
    values_[below(values_.size())].swap(values_.back());
    values_.pop_back();
  }
  for (std::size_t left = other.values_.size(); const std::pmr::string& value : other.values_) {
    if (below(left--) < size_ - values_.size()) values_.push_back(value);
  }
}

void Reservoir::save(ByteWriter& out) {
  out.varint(rows_);
  out.fixed(seed_);
  for (const std::pmr::string& value : values_) out.sized(value);
}

void Reservoir::load(ByteReader& in) {
  rows_ = load_count(in);
  seed_ = in.fixed<std::uint64_t>();
  while (std::ssize(values_) < std::min(rows_, size_)) values_.emplace_back(in.sized());
}

}  // namespace weir::engine
