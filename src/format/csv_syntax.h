// The options of the format csv, and how a record is found and split.
//
// Unlike in COPY, a quote opens a field only at its start, so that one stray quote cannot join the
// lines after it. Spaces around a quoted field are not a part of it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "format/settings.h"

namespace weir::format {

struct CsvSyntax {
  char delimiter = ',';
  char quote = '"';
  char escape = '"';
};

struct CsvOptions {
  enum class Header : std::uint8_t { kIfFound, kNone, kPresent, kMatch };

  // Throws BadSetting.
  explicit CsvOptions(const Settings& settings);

  CsvSyntax syntax;
  std::string delimiters;  // those to try, the likeliest first
  Header header = Header::kIfFound;
  std::string null;
  std::optional<std::string> default_marker;
  std::string encoding;  // for a Recoder, or empty
};

// Finds the end of a record, in bytes that may come a few at a time.
struct CsvScan {
  enum class Mode : std::uint8_t { kFieldStart, kUnquoted, kQuoted, kEscape, kClosed };

  // Where the record ends, at a CR, an LF or the end of the last bytes, or nothing as yet. `bytes`
  // begin with the record. A quoted field with a line break must end properly, or else the record
  // ends at that line break. While the delimiter is not known, each of `candidates` ends a field.
  std::optional<std::size_t> find_end(std::string_view bytes, bool is_last, CsvSyntax syntax,
                                      std::string_view candidates = {});

  // Whether it has stopped at what follows a closing quote, for the opening one was a stray.
  [[nodiscard]] bool has_met_stray() const { return mode == Mode::kUnquoted && line_break; }

  Mode mode = Mode::kFieldStart;
  std::size_t place = 0;
  std::optional<std::size_t> line_break = {};  // the first in the field
};

struct CsvField {
  std::string_view text;  // without the quotes around it
  bool is_quoted = false;
  bool has_escapes = false;
};

// Returns why the record is malformed, or null.
const char* split_record(std::string_view record, CsvSyntax syntax, std::vector<CsvField>& fields);

std::string unescaped(const CsvField& field, CsvSyntax syntax);

}  // namespace weir::format
