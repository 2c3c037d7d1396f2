// Runs of words as the bit-packed "integers" of batch_format.h.
#pragma once

#include <cstddef>
#include <span>

#include "engine/batch.h"
#include "engine/bounds.h"
#include "engine/bytes.h"

namespace weir::engine {

// Chooses the smallest form for one or more values, which must outlive it.
class IntegerEncoder {
 public:
  explicit IntegerEncoder(std::span<const Word> values);

  // The bits that each value costs.
  [[nodiscard]] unsigned width() const { return width_; }

  // The size of what write() appends.
  [[nodiscard]] std::size_t bytes() const;

  void write(std::string& out) const;

 private:
  std::span<const Word> values_;
  Word least_ = 0;  // of the values, or of the steps between them
  unsigned width_ = 0;
  bool deltas_ = false;
};

// Fills `values`, which is not empty.
void decode_integers(ByteReader& in, std::span<Word> values);

// From the header alone, for `count` values.
Bounds bounds_of_integers(ByteReader in, std::size_t count);

}  // namespace weir::engine
