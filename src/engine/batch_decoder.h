// Reads the columns of a stored batch (see batch_format.h). Whatever the bytes are, it stays inside
// them, allocates no more than their size and a few words a row, and reports damage as CorruptData.
#pragma once

#include <cstddef>
#include <string_view>

#include "engine/arena.h"
#include "engine/batch.h"
#include "engine/bounds.h"

namespace weir::engine {

class BatchDecoder {
 public:
  // Checks the version, the checksum and the directory. The bytes may have any alignment. They are
  // not copied, so they must outlive the decoder.
  explicit BatchDecoder(std::string_view bytes);

  [[nodiscard]] Row rows() const { return rows_; }
  [[nodiscard]] std::size_t columns() const { return columns_; }

  // Decodes one column into the arena. By-reference values are aligned to 8 bytes, and those of
  // variable length have four-byte headers. A column stored with a dictionary offers its codes.
  //
  // The layout must be the one that was stored, unless every row is null. A column past the last,
  // which is one that was added after the batch was written, is all null.
  Column decode(std::size_t column, Layout layout, Arena& arena) const;

  // Costs far less than decoding. They exclude nothing unless the column is one of words.
  [[nodiscard]] Bounds bounds(std::size_t column) const;

 private:
  [[nodiscard]] std::string_view column_bytes(std::size_t column) const;
  [[nodiscard]] std::size_t column_end(std::size_t column) const;

  std::string_view body_;
  std::string_view directory_;
  std::size_t entry_bytes_ = 0;
  std::size_t columns_ = 0;
  Row rows_ = 0;
};

}  // namespace weir::engine
