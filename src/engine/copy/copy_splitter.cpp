#include "engine/copy/copy_splitter.h"

#include <optional>
#include <utility>

#include "engine/big_endian.h"

namespace weir::engine {
namespace {

using Format = CopyDialect::Format;

// What a backslash and this character stand for in the text format; nothing if it is unusual.
std::optional<char> unescaped(char letter) {
  constexpr std::string_view kLetters = "bfnrtv";
  constexpr std::string_view kControls = "\b\f\n\r\t\v";
  constexpr std::string_view kUnusual = "01234567x.\r\n";
  if (kUnusual.find(letter) != std::string_view::npos) return std::nullopt;
  const std::size_t index = kLetters.find(letter);
  return index == std::string_view::npos ? letter : kControls[index];
}

}  // namespace

// One pass over lines of text or CSV.
class CopySplitter::Lines {
 public:
  Lines(CopySplitter& splitter, std::string_view input, Arena& arena)
      : splitter_(splitter),
        dialect_(splitter.dialect_),
        input_(input),
        arena_(arena),
        search_(input,
                {dialect_.delimiter, '\n', '\r', is_csv() ? dialect_.quote : '\\',
                 is_csv() ? dialect_.escape : '\\'},
                splitter.method_) {}

  // Splits the rows from `row` on that have no quote and no escape, as far as the search has their
  // places at hand. Returns the row after them.
  Row split_plain(Row row) {
    // Copies, which the stores below cannot be thought to change.
    const char* const input = input_.data();
    const std::string_view terminators = splitter_.terminators_;
    const std::size_t columns = dialect_.columns.size();
    const std::size_t capacity = splitter_.capacity_;
    const std::size_t null_size = dialect_.null.size();
    const std::span<const ByteSearch::Place> places = search_.ahead();

    std::size_t used = 0;
    for (; row < capacity && used + terminators.size() <= places.size(); ++row) {
      std::size_t start = start_;
      bool is_plain = input[start] != '\\';
      Field* field = &splitter_.fields_[row];
      for (std::size_t i = 0; i < columns; ++i, field += capacity) {
        const std::size_t end = places[used + i];
        is_plain &= input[end] == terminators[i];
        *field = {input + start, end - start};
        if (end - start == null_size) [[unlikely]]
          *field = unless_null(*field, dialect_.columns[i].unquoted);
        start = end + 1;
      }
      if (terminators.size() > columns) is_plain &= has(start++, '\n');
      if (!is_plain) break;
      used += terminators.size();
      start_ = start;
      splitter_.starts_[row + 1] = {start, ++lines_};
    }
    search_.skip(used);
    return row;
  }

  // Splits one row of any kind.
  bool split(Row row) {
    if (input_.substr(start_).starts_with("\\.")) return false;
    const std::size_t last = dialect_.columns.size() - 1;
    Field* field = &splitter_.fields_[row];
    for (std::size_t i = 0; i < last; ++i, field += splitter_.capacity_) {
      if (!take(*field, dialect_.delimiter, dialect_.columns[i])) return false;
    }
    if (!take(*field, dialect_.line_end.front(), dialect_.columns[last])) return false;
    if (dialect_.line_end.size() > 1) {
      if (search_.next() != start_ || !has(start_, '\n')) return false;
      ++start_;
    }
    splitter_.starts_[row + 1] = {start_, ++lines_};
    return true;
  }

 private:
  [[nodiscard]] bool is_csv() const { return dialect_.format == Format::kCsv; }
  [[nodiscard]] bool has(std::size_t place, char byte) const {
    return place < input_.size() && input_[place] == byte;
  }
  [[nodiscard]] Field between(std::size_t begin, std::size_t end) const {
    return {input_.data() + begin, end - begin};
  }
  [[nodiscard]] Field unless_null(Field field, bool may_be_null) const {
    return field == dialect_.null && may_be_null ? Field() : field;
  }

  // Reads a field, which must end with `terminator`.
  bool take(Field& field, char terminator, CopyDialect::Nulls nulls) {
    std::size_t end = search_.next();
    if (has(end, terminator)) [[likely]] {
      field = unless_null(between(start_, end), nulls.unquoted);
    } else {
      end = !is_csv()                     ? take_escaped(field, end)
            : has(start_, dialect_.quote) ? take_quoted(field, nulls)
                                          : take_unquoted(field, end, nulls);
      if (!has(end, terminator)) return false;
    }
    start_ = end + 1;
    return true;
  }

  // The next place that the search has, after the byte that follows an escape.
  std::size_t after_escape(std::size_t escape) {
    const std::size_t place = search_.next();
    return place == escape + 1 ? search_.next() : place;
  }

  // These three return where the field ends, or else a place with no terminator. `end` is the first
  // place that the search has in it.

  std::size_t take_escaped(Field& field, std::size_t end) {
    for (; has(end, '\\'); end = after_escape(end)) {
      if (end + 1 == input_.size() || !unescaped(input_[end + 1])) return input_.size();
    }
    field = unless_null(between(start_, end), true);
    if (field.data() == nullptr || end == input_.size()) return end;
    char* const plain = arena_.allocate<char>(field.size());
    char* next = plain;
    for (std::size_t i = 0; i < field.size(); ++i)
      *next++ = field[i] == '\\' ? *unescaped(field[++i]) : field[i];
    field = {plain, next};
    return end;
  }

  // Outside quotes, the escape is a character like any other.
  std::size_t take_unquoted(Field& field, std::size_t end, CopyDialect::Nulls nulls) {
    const char escape = dialect_.escape;
    while (escape != dialect_.quote && escape != dialect_.delimiter && has(end, escape))
      end = search_.next();
    field = unless_null(between(start_, end), nulls.unquoted);
    return end;
  }

  [[nodiscard]] bool escapes(std::size_t place) const {
    return has(place, dialect_.escape) &&
           (has(place + 1, dialect_.escape) || has(place + 1, dialect_.quote));
  }

  std::size_t take_quoted(Field& field, CopyDialect::Nulls nulls) {
    bool has_escapes = false;
    std::size_t close = search_.next();
    while (escapes(close) || !has(close, dialect_.quote)) {
      if (close == input_.size()) return close;
      lines_ += input_[close] == dialect_.line_end.front() ? 1 : 0;
      has_escapes = has_escapes || escapes(close);
      close = escapes(close) ? after_escape(close) : search_.next();
    }
    field = between(start_ + 1, close);
    if (has_escapes) {
      char* const plain = arena_.allocate<char>(field.size());
      char* next = plain;
      for (std::size_t i = start_ + 1; i < close; ++i) *next++ = input_[escapes(i) ? ++i : i];
      field = {plain, next};
    }
    field = unless_null(field, nulls.quoted);
    return search_.next() == close + 1 ? close + 1 : input_.size();
  }

  CopySplitter& splitter_;
  const CopyDialect& dialect_;
  std::string_view input_;
  Arena& arena_;
  ByteSearch search_;
  std::size_t start_ = 0;  // of the next field
  std::size_t lines_ = 0;
};

CopySplitter::CopySplitter(CopyDialect dialect, Row capacity, ByteSearch::Method method)
    : dialect_(std::move(dialect)),
      capacity_(capacity),
      method_(method),
      terminators_(
          std::string(dialect_.columns.size() - 1, dialect_.delimiter).append(dialect_.line_end)),
      fields_(dialect_.columns.size() * capacity_),
      starts_(capacity_ + 1) {}

Row CopySplitter::split(std::string_view input, Arena& arena) {
  Row rows = 0;
  if (dialect_.format == Format::kBinary) {
    while (rows < capacity_ && split_binary(input, rows)) ++rows;
  } else {
    Lines lines(*this, input, arena);
    while (rows < capacity_ && lines.split(rows)) rows = lines.split_plain(rows + 1);
  }
  return rows;
}

bool CopySplitter::split_binary(std::string_view input, Row row) {
  std::string_view rest = input.substr(starts_[row].bytes);
  const std::size_t columns = dialect_.columns.size();
  if (rest.size() < sizeof(std::uint16_t) || big_endian<std::uint16_t>(rest.data()) != columns)
    return false;
  rest.remove_prefix(sizeof(std::uint16_t));
  for (std::size_t i = 0; i < columns; ++i) {
    if (rest.size() < sizeof(std::int32_t)) return false;
    const auto length = big_endian<std::int32_t>(rest.data());
    rest.remove_prefix(sizeof length);
    if (length < -1 || length > std::ssize(rest)) return false;
    const Field field = length < 0 ? Field() : rest.substr(0, length);
    rest.remove_prefix(field.size());
    fields_[i * capacity_ + row] = field;
  }
  starts_[row + 1] = {input.size() - rest.size(), row + std::size_t{1}};
  return true;
}

}  // namespace weir::engine
