// Quantiles of doubles (words[0]): Dunning's merging t-digest, with the arcsine scale. Around the
// quantile q, a centroid takes at most pi * sqrt(q * (1 - q)) / compression of the values.
#pragma once

#include <vector>

#include "engine/synopsis/sketch.h"

namespace weir::engine {

extern const SketchKind kTDigest;     // compression
extern const SketchKind kPercentile;  // the fraction that is wanted, compression
extern const SketchKind kHistogram;   // buckets

class TDigest final : public Sketch {
 public:
  struct Bucket {
    double low;
    double high;
    std::int64_t count;
  };

  TDigest(const SketchShape& shape, std::pmr::memory_resource* memory);

  void add(const SketchInput& input, Row row, Weight weight);
  void merge(const Sketch& later) override;
  void save(ByteWriter& out) override;
  void load(ByteReader& in) override;

  // These need a value to have been added. With no more values than the compression, percentile()
  // is SQL's percentile_cont().
  double percentile(double fraction);
  double share_up_to(double value);
  std::vector<Bucket> buckets();  // of a kHistogram

 private:
  struct Centroid {
    double mean;
    std::int64_t count;
  };

  // The values are taken to lie on straight lines between such points. Places count from 0.
  struct Point {
    double place;
    double value;
  };

  void settle();
  static bool starts_run(std::span<const Centroid> sorted, std::int64_t room);
  void compress(std::span<const Centroid> sorted);
  std::vector<Point> points();
  static double value_at(std::span<const Point> points, double place);

  std::size_t compression_;
  std::pmr::vector<std::uint64_t> waiting_;  // as integers that sort as the values do
  std::pmr::vector<Centroid> centroids_;     // by mean
  bool is_compressed_ = true;

  // Of the centroids.
  std::int64_t count_ = 0;
  double least_ = 0;
  double greatest_ = 0;
};

}  // namespace weir::engine
