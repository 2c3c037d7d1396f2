// How often each value came, from their hashes: Cormode and Muthukrishnan's count-min sketch.
// Updates are not conservative, so that the state does not depend on their order.
#pragma once

#include "engine/synopsis/cells.h"
#include "engine/synopsis/sketch.h"

namespace weir::engine {

extern const SketchKind kCountMin;  // the error, as a share of all the rows

class CountMin final : public Sketch {
 public:
  CountMin(const SketchShape& shape, std::pmr::memory_resource* memory);

  void add(const SketchInput& input, Row row, Weight weight);
  void merge(const Sketch& later) override;
  void save(ByteWriter& out) override { counters_.save(out); }
  void load(ByteReader& in) override;

  [[nodiscard]] std::int64_t count(std::uint64_t hash) const;

 private:
  [[nodiscard]] std::uint32_t place_of(std::uint64_t hash, std::uint32_t line) const;

  std::uint32_t width_;
  Cells<std::int64_t> counters_;
};

}  // namespace weir::engine
