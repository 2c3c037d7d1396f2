#include "engine/synopsis/tdigest.h"

#include <algorithm>
#include <numbers>
#include <numeric>
#include <utility>

#include "engine/synopsis/sketch_kind.h"

namespace weir::engine {
namespace {

constexpr ParameterRule kCompression{"compression", 10, 10'000, 300};
constexpr ParameterRule kFraction{"fraction", 0, 1, 0, false};
constexpr std::size_t kCompressionForBucket = 10;

// Times the compression: how many values or centroids gather before they are compressed.
constexpr std::size_t kSlack = 8;

constexpr std::uint64_t kSignBit = std::uint64_t{1} << 63U;

// Negating, unlike inverting, keeps the low zeros of a whole number.
std::uint64_t sortable(double value) {
  const auto bits = std::bit_cast<std::uint64_t>(value);
  return (bits & kSignBit) != 0 ? 0 - bits : bits | kSignBit;
}

double from_sortable(std::uint64_t key) {
  return std::bit_cast<double>((key & kSignBit) != 0 ? key ^ kSignBit : 0 - key);
}

// A radix sort over the bits in which the keys differ. Sorting is most of what a digest costs, and
// this is several times as fast as comparing.
void sort_keys(std::span<std::uint64_t> keys) {
  constexpr std::size_t kFew = 64;
  if (keys.size() < kFew) return std::sort(keys.begin(), keys.end());
  std::uint64_t differing = 0;
  for (const std::uint64_t key : keys) differing |= key ^ keys[0];
  std::vector<std::uint64_t> spare(keys.size());
  std::span<std::uint64_t> from = keys;
  std::span<std::uint64_t> to = spare;
  while (differing != 0) {
    const int shift = std::countr_zero(differing);
    differing &= ~(std::uint64_t{0xFF} << shift);
    std::array<std::uint32_t, 256> places{};
    for (const std::uint64_t key : from) ++places[key >> shift & 0xFFU];
    std::exclusive_scan(places.begin(), places.end(), places.begin(), 0U);
    for (const std::uint64_t key : from) to[places[key >> shift & 0xFFU]++] = key;
    std::swap(from, to);
  }
  if (from.data() != keys.data()) std::copy(from.begin(), from.end(), keys.begin());
}

std::size_t compression_of(const SketchShape& shape) {
  const auto own = static_cast<std::size_t>(shape.parameters[shape.kind == &kPercentile ? 1 : 0]);
  if (shape.kind != &kHistogram) return own;
  return std::max(own * kCompressionForBucket, static_cast<std::size_t>(kCompression.usual));
}

}  // namespace

constinit const SketchKind kTDigest =
    kind_of<TDigest>(SketchKind::Tag::kTDigest, "t-digest", kCompression);
constinit const SketchKind kPercentile =
    kind_of<TDigest>(SketchKind::Tag::kPercentile, "percentile", kFraction, kCompression);
constinit const SketchKind kHistogram =
    kind_of<TDigest>(SketchKind::Tag::kHistogram, "histogram", {"buckets", 1, 1000, 10});

TDigest::TDigest(const SketchShape& shape, std::pmr::memory_resource* memory)
    : Sketch(shape, memory),
      compression_(compression_of(shape)),
      waiting_(memory),
      centroids_(memory) {}

inline void TDigest::add(const SketchInput& input, Row row, Weight weight) {
  const std::uint64_t key = sortable(finite_input(input.words[0][row]) + 0.0);
  for (; weight > 0; --weight) {
    waiting_.push_back(key);
    if (waiting_.size() >= kSlack * compression_) settle();
  }
}

void TDigest::settle() {
  if (waiting_.empty() && is_compressed_) return;
  sort_keys(waiting_);
  std::vector<Centroid> sorted(waiting_.size() + centroids_.size());
  auto out = sorted.begin();
  auto next = centroids_.begin();
  for (const std::uint64_t key : waiting_) {
    const double value = from_sortable(key);
    while (next != centroids_.end() && next->mean < value) *out++ = *next++;
    *out++ = {value, 1};
  }
  std::copy(next, centroids_.end(), out);
  least_ = count_ == 0 ? sorted.front().mean : std::min(least_, sorted.front().mean);
  greatest_ = count_ == 0 ? sorted.back().mean : std::max(greatest_, sorted.back().mean);
  count_ = add_counts(count_, std::ssize(waiting_));
  waiting_.clear();
  compress(sorted);
  is_compressed_ = true;
}

bool TDigest::starts_run(std::span<const Centroid> sorted, std::int64_t room) {
  std::int64_t count = sorted[0].count;
  for (std::size_t i = 1; i < sorted.size() && sorted[i].mean == sorted[0].mean && count < room;
       ++i)
    count += sorted[i].count;
  return count >= room;
}

// A centroid may span an angle of pi / compression, where 2q - 1 is the angle's sine. A *run* of
// equal values that fills one is not mixed with its neighbours: a mean between two frequent values
// would be far from both in rank.
void TDigest::compress(std::span<const Centroid> sorted) {
  if (std::cmp_less_equal(count_, compression_))
    return centroids_.assign(sorted.begin(), sorted.end());
  const double angle = std::numbers::pi / static_cast<double>(compression_);
  const double step_sine = std::sin(angle);
  const double step_cosine = std::cos(angle);
  const auto total = static_cast<double>(count_);
  const double unit = 1 / total;
  centroids_.clear();
  std::int64_t done = 0;
  for (std::size_t i = 0; i < sorted.size();) {
    const double sine = std::min(2 * static_cast<double>(done) * unit - 1, 1.0);
    const double end =
        sine >= step_cosine ? 1 : sine * step_cosine + std::sqrt(1 - sine * sine) * step_sine;
    const std::int64_t room = static_cast<std::int64_t>((end + 1) / 2 * total) - done;

    // Distances from the first value keep the mean of equal ones exact, and halves cannot overflow.
    const double first = sorted[i].mean;
    std::int64_t count = sorted[i].count;
    double half = 0;
    const bool ends_run = i > 0 && sorted[i - 1].mean == first && centroids_.back().mean == first;
    for (++i; i < sorted.size() && count + sorted[i].count <= room; ++i) {
      if (sorted[i].mean != sorted[i - 1].mean && (ends_run || starts_run(sorted.subspan(i), room)))
        break;
      half += (sorted[i].mean / 2 - first / 2) * (static_cast<double>(sorted[i].count) * unit);
      count += sorted[i].count;
    }
    half *= total / static_cast<double>(count);
    centroids_.push_back({std::min(first + half + half, sorted[i - 1].mean), count});
    done += count;
  }
}

void TDigest::merge(const Sketch& later) {
  const auto& other = static_cast<const TDigest&>(later);
  if (other.count_ > 0) {
    const auto added =
        centroids_.insert(centroids_.end(), other.centroids_.begin(), other.centroids_.end());
    std::inplace_merge(centroids_.begin(), added, centroids_.end(),
                       [](Centroid left, Centroid right) { return left.mean < right.mean; });
    is_compressed_ = count_ == 0 && other.is_compressed_;
    least_ = count_ == 0 ? other.least_ : std::min(least_, other.least_);
    greatest_ = count_ == 0 ? other.greatest_ : std::max(greatest_, other.greatest_);
    count_ = add_counts(count_, other.count_);
  }
  waiting_.insert(waiting_.end(), other.waiting_.begin(), other.waiting_.end());
  if (waiting_.size() + centroids_.size() >= kSlack * compression_) settle();
}

void TDigest::save(ByteWriter& out) {
  settle();
  out.fixed(least_);
  out.fixed(greatest_);
  out.varint(centroids_.size());
  for (const Centroid& centroid : centroids_) {
    out.fixed(centroid.mean);
    out.varint(centroid.count);
  }
}

void TDigest::load(ByteReader& in) {
  least_ = load_finite(in);
  greatest_ = load_finite(in);
  const std::uint64_t size = in.varint();
  require_intact(size > 0 && size <= kSlack * compression_, "the number of centroids is wrong");
  for (double previous = least_; centroids_.size() < size; previous = centroids_.back().mean) {
    const Centroid centroid{in.fixed<double>(), load_count(in)};
    require_intact(centroid.mean >= previous && centroid.mean <= greatest_,
                   "the centroids are out of order");
    require_intact(centroid.count > 0 && centroid.count <= kMostCounted - count_,
                   "a centroid's count is out of range");
    count_ += centroid.count;
    centroids_.push_back(centroid);
  }
}

std::vector<TDigest::Point> TDigest::points() {
  settle();
  std::vector<Point> points{{0, least_}};
  const auto last = static_cast<double>(count_ - 1);
  std::int64_t done = 0;
  for (const Centroid& centroid : centroids_) {
    const double place = static_cast<double>(done) + static_cast<double>(centroid.count - 1) / 2;
    if (place > points.back().place && place < last) points.push_back({place, centroid.mean});
    done += centroid.count;
  }
  points.push_back({last, greatest_});
  return points;
}

double TDigest::value_at(std::span<const Point> points, double place) {
  const auto after = std::ranges::upper_bound(points, place, {}, &Point::place);
  if (after == points.end()) return points.back().value;
  const Point& before = after[-1];
  return std::lerp(before.value, after->value,
                   (place - before.place) / (after->place - before.place));
}

double TDigest::percentile(double fraction) {
  kFraction.check(fraction);
  const std::vector<Point> line = points();
  return value_at(line, fraction * line.back().place);
}

double TDigest::share_up_to(double value) {
  const std::vector<Point> line = points();
  const auto after = std::ranges::upper_bound(line, value, {}, &Point::value);
  if (after == line.begin()) return 0;
  if (after == line.end()) return 1;
  const Point& before = after[-1];
  const double gap = after->value / 2 - before.value / 2;
  const double part = gap > 0 ? (value / 2 - before.value / 2) / gap : 0;
  return (std::floor(std::lerp(before.place, after->place, part)) + 1) /
         static_cast<double>(count_);
}

std::vector<TDigest::Bucket> TDigest::buckets() {
  const std::vector<Point> line = points();
  const std::int64_t size = std::min(static_cast<std::int64_t>(parameters()[0]), count_);
  std::vector<Bucket> buckets;
  for (std::int64_t number = 0, first = 0; number < size; ++number) {
    const std::int64_t count = count_ / size + (number < count_ % size ? 1 : 0);
    buckets.push_back({value_at(line, static_cast<double>(first)),
                       value_at(line, static_cast<double>(first + count - 1)), count});
    first += count;
  }
  return buckets;
}

}  // namespace weir::engine
