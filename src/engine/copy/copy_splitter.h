// Splits the input of COPY into rows and fields, in any of its three formats.
//
// It reports no error. It stops before the first row that is incomplete, wrong or unusual, which is
// then for the server to read: the end marker, an octal or hexadecimal escape, a quote inside an
// unquoted field, or another number of fields.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "engine/arena.h"
#include "engine/batch.h"
#include "engine/copy/byte_search.h"

namespace weir::engine {

// Without its quotes and escapes. A null has no data(), and an empty field has.
using Field = std::string_view;

struct CopyDialect {
  enum class Format : std::uint8_t { kText, kCsv, kBinary };

  // Which spellings of the null string are null in a column of CSV.
  struct Nulls {
    bool unquoted = true;
    bool quoted = false;
  };

  Format format = Format::kText;
  std::vector<Nulls> columns;  // at least one

  // None of the three characters ends a line.
  char delimiter = '\t';
  char quote = '"';
  char escape = '"';
  std::string_view null = "\\N";
  std::string_view line_end = "\n";  // or CR, or CR LF
};

class CopySplitter {
 public:
  // Takes up to `capacity` rows at a time.
  CopySplitter(CopyDialect dialect, Row capacity,
               ByteSearch::Method method = ByteSearch::Method::kFastest);

  // Returns the number of rows. Their fields point into the input or the arena.
  Row split(std::string_view input, Arena& arena);

  [[nodiscard]] const Field* column(std::size_t index) const { return &fields_[index * capacity_]; }

  // A count of the bytes and lines before a row. The row may be the one after the last.
  struct Extent {
    std::size_t bytes = 0;
    std::size_t lines = 0;
  };
  [[nodiscard]] Extent before(Row row) const { return starts_[row]; }

  [[nodiscard]] std::size_t capacity() const { return capacity_; }
  [[nodiscard]] const CopyDialect& dialect() const { return dialect_; }

 private:
  class Lines;

  bool split_binary(std::string_view input, Row row);

  CopyDialect dialect_;
  std::size_t capacity_;
  ByteSearch::Method method_;
  std::string terminators_;  // the delimiters and the end of a line
  std::vector<Field> fields_;
  std::vector<Extent> starts_;
};

}  // namespace weir::engine
