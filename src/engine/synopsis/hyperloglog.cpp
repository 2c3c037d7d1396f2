#include "engine/synopsis/hyperloglog.h"

#include <numbers>

#include "engine/synopsis/sketch_kind.h"

namespace weir::engine {
namespace {

constexpr unsigned kFineBits = 26;
constexpr unsigned kTopFineRank = 65 - kFineBits;

// A stored register is four bits above the least one. This says that its byte follows them all.
constexpr unsigned kEscape = 15;

// The place of the first set bit after the `index_bits` highest, from 1.
std::uint8_t rank_of(std::uint64_t hash, unsigned index_bits) {
  return std::countl_zero(hash << index_bits | std::uint64_t{1} << (index_bits - 1)) + 1;
}

// A hash that has this index and rank among the fine registers.
std::uint64_t hash_of(std::uint32_t index, unsigned rank) {
  return std::uint64_t{index} << (64 - kFineBits) | std::uint64_t{1} << (64 - kFineBits) >> rank;
}

// The estimator's terms for the share of the registers that are empty, and that are not full.
double empty_term(double share) {
  double sum = share;
  for (double scale = 1; share > 0 && share < 1; scale *= 2) {
    share *= share;
    sum += share * scale;
  }
  return sum;
}

double full_term(double share) {
  double sum = 1 - share;
  for (int turn = 1; turn < 64; ++turn) {
    share = std::sqrt(share);
    sum -= std::ldexp((1 - share) * (1 - share), -turn);
  }
  return std::max(sum / 3, 0.0);
}

}  // namespace

constinit const SketchKind kHyperLogLog =
    kind_of<HyperLogLog>(SketchKind::Tag::kHyperLogLog, "HyperLogLog", {"precision", 8, 18, 14});

HyperLogLog::HyperLogLog(const SketchShape& shape, std::pmr::memory_resource* memory)
    : Sketch(shape, memory),
      precision_(static_cast<unsigned>(shape.parameters[0])),
      registers_(memory),
      fine_(1U << kFineBits, memory) {}

inline void HyperLogLog::raise(std::uint64_t hash) {
  std::uint8_t& held = registers_[hash >> (64 - precision_)];
  held = std::max(held, rank_of(hash, precision_));
}

inline void HyperLogLog::add(const SketchInput& input, Row row, Weight /*weight*/) {
  const std::uint64_t hash = input.hashes[row];
  if (!registers_.empty()) return raise(hash);
  raise_fine(hash >> (64 - kFineBits), rank_of(hash, kFineBits));
}

void HyperLogLog::raise_fine(std::uint32_t index, std::uint8_t rank) {
  if (!registers_.empty()) return raise(hash_of(index, rank));
  std::uint8_t& held = fine_[index];
  held = std::max(held, rank);
  if (fine_.touched() > width() / 8) fold();
}

void HyperLogLog::fold() {
  registers_.resize(width());
  fine_.for_each([&](std::uint32_t index, std::uint8_t rank) { raise(hash_of(index, rank)); });
  fine_ = {fine_.size(), memory()};
}

void HyperLogLog::merge(const Sketch& later) {
  const auto& other = static_cast<const HyperLogLog&>(later);
  other.fine_.for_each([&](std::uint32_t index, std::uint8_t rank) { raise_fine(index, rank); });
  if (other.registers_.empty()) return;
  if (registers_.empty()) fold();
  std::transform(registers_.begin(), registers_.end(), other.registers_.begin(), registers_.begin(),
                 [](std::uint8_t ours, std::uint8_t theirs) { return std::max(ours, theirs); });
}

void HyperLogLog::save(ByteWriter& out) {
  out.fixed<std::uint8_t>(registers_.empty() ? 0 : 1);
  if (registers_.empty()) return fine_.save(out);
  const std::uint8_t least = *std::min_element(registers_.begin(), registers_.end());
  std::string packed(width() / 2, '\0');
  const auto nibble = [&](std::size_t i) {
    const unsigned above = registers_[i] - least;
    if (above >= kEscape) packed.push_back(static_cast<char>(registers_[i]));
    return std::min(above, kEscape);
  };
  for (std::size_t i = 0; i < width(); i += 2) {
    const unsigned low = nibble(i);
    const unsigned high = nibble(i + 1);
    packed[i / 2] = static_cast<char>(low | high << 4U);
  }
  out.fixed(least);
  out.raw(packed);
}

void HyperLogLog::load(ByteReader& in) {
  if (!load_flag(in)) {
    fine_.load(in, [&](std::uint8_t rank) {
      return rank <= kTopFineRank && fine_.touched() < width() / 8;
    });
    return;
  }
  const unsigned least = in.fixed<std::uint8_t>();
  const std::string_view packed = in.raw(width() / 2);
  registers_.resize(width());
  for (std::size_t i = 0; i < registers_.size(); ++i) {
    const unsigned above = static_cast<std::uint8_t>(packed[i / 2]) >> (i % 2 * 4) & kEscape;
    const unsigned rank = above == kEscape ? in.fixed<std::uint8_t>() : least + above;
    require_intact(rank <= 65 - precision_, "a register is out of range");
    registers_[i] = rank;
  }
}

std::int64_t HyperLogLog::count() const {
  if (registers_.empty()) {
    const double size = fine_.size();
    return std::llround(-size * std::log1p(-(fine_.touched() / size)));
  }
  std::array<std::uint32_t, 64> tally{};
  for (const std::uint8_t rank : registers_) ++tally[rank];
  if (tally[0] == width()) return 0;
  const auto size = static_cast<double>(width());
  const unsigned top = 65 - precision_;
  double sum = size * full_term(1 - tally[top] / size);
  for (unsigned rank = top - 1; rank > 0; --rank) sum = (sum + tally[rank]) / 2;
  sum += size * empty_term(tally[0] / size);
  constexpr double kMost = 0x1p62;
  const double scale = size * size / (2 * std::numbers::ln2);
  return std::llround(scale >= kMost * sum ? kMost : scale / sum);
}

}  // namespace weir::engine
