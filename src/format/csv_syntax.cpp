#include "format/csv_syntax.h"

#include "format/recoder.h"
#include "format/text.h"

namespace weir::format {
namespace {

bool ends_line(char byte) { return byte == '\n' || byte == '\r'; }

std::optional<char> find_character(const Settings& settings, const char* name) {
  const auto text = settings.find(name);
  if (!text) return std::nullopt;
  if (text == "\\t") return '\t';
  if (text->size() != 1 || ends_line(text->front())) {
    throw BadSetting(std::string("the option ") + name +
                     " must be one ASCII character, and not a line break");
  }
  return text->front();
}

bool is_escape(std::string_view text, std::size_t place, CsvSyntax syntax) {
  return text[place] == syntax.escape && place + 1 < text.size() &&
         (text[place + 1] == syntax.quote || text[place + 1] == syntax.escape);
}

}  // namespace

CsvOptions::CsvOptions(const Settings& settings)
    : null(settings.find("null").value_or("")), default_marker(settings.find("default")) {
  syntax.quote = find_character(settings, "quote").value_or('"');
  syntax.escape = find_character(settings, "escape").value_or(syntax.quote);
  const auto delimiter = find_character(settings, "delimiter");
  syntax.delimiter = delimiter.value_or(',');
  delimiters = delimiter ? std::string(1, *delimiter) : ",;\t|";
  std::erase(delimiters, syntax.quote);
  if (syntax.delimiter == syntax.quote) throw BadSetting("the delimiter and the quote must differ");

  const std::string special = {syntax.delimiter, syntax.quote, '\r', '\n'};
  if ((null + default_marker.value_or("")).find_first_of(special) != std::string::npos) {
    throw BadSetting(
        "the options null and default cannot hold the delimiter, the quote or a line break");
  }
  if (null == default_marker) throw BadSetting("the options null and default must differ");

  if (const auto given = settings.find("header")) {
    const bool is_off = given == "false" || given == "off" || given == "0";
    header = is_off ? Header::kNone : given == "match" ? Header::kMatch : Header::kPresent;
  }
  if (const auto given = settings.find("encoding")) {
    const auto name = Recoder::find(*given);
    if (!name) {
      throw BadSetting("the encoding " + excerpt(*given) + " is not known",
                       "Use a name such as UTF8, LATIN1, WIN1252 or SJIS.");
    }
    encoding = *name;
  }
}

std::optional<std::size_t> CsvScan::find_end(std::string_view bytes, bool is_last, CsvSyntax syntax,
                                             std::string_view candidates) {
  for (; place < bytes.size(); ++place) {
    const char byte = bytes[place];
    if (mode == Mode::kQuoted || mode == Mode::kEscape) {
      if (ends_line(byte) && !line_break) line_break = place;
      if (mode == Mode::kEscape) {
        mode = Mode::kQuoted;
      } else if (byte == syntax.quote) {
        mode = Mode::kClosed;
      } else if (byte == syntax.escape) {
        mode = Mode::kEscape;
      }
    } else if (ends_line(byte)) {
      return place;
    } else if (byte == syntax.delimiter || candidates.find(byte) != std::string_view::npos) {
      mode = Mode::kFieldStart;
      line_break.reset();
    } else if (mode != Mode::kUnquoted && byte != ' ') {
      const bool may_open = mode == Mode::kFieldStart || syntax.escape == syntax.quote;
      mode = may_open && byte == syntax.quote ? Mode::kQuoted : Mode::kUnquoted;
      if (has_met_stray()) return line_break;
    }
  }
  if (!is_last) return std::nullopt;
  return mode == Mode::kClosed ? place : line_break.value_or(place);
}

const char* split_record(std::string_view record, CsvSyntax syntax, std::vector<CsvField>& fields) {
  fields.clear();
  const auto skip_spaces = [&](std::size_t place) {
    while (place < record.size() && record[place] == ' ' && syntax.delimiter != ' ') ++place;
    return place;
  };
  for (std::size_t start = 0; start <= record.size();) {
    std::size_t place = skip_spaces(start);
    CsvField& field = fields.emplace_back();
    if (place < record.size() && record[place] == syntax.quote) {
      field.is_quoted = true;
      for (start = ++place; place < record.size(); ++place) {
        if (is_escape(record, place, syntax)) {
          field.has_escapes = true;
          ++place;
        } else if (record[place] == syntax.quote) {
          break;
        }
      }
      if (place == record.size()) return "a quoted field is not closed";
      field.text = record.substr(start, place - start);
      place = skip_spaces(place + 1);
      if (place < record.size() && record[place] != syntax.delimiter) {
        return "a quoted field goes on after its closing quote";
      }
    } else {
      while (place < record.size() && record[place] != syntax.delimiter) ++place;
      field.text = record.substr(start, place - start);
    }
    start = place + 1;
  }
  return nullptr;
}

std::string unescaped(const CsvField& field, CsvSyntax syntax) {
  std::string text;
  for (std::size_t place = 0; place < field.text.size(); ++place) {
    if (field.has_escapes && is_escape(field.text, place, syntax)) ++place;
    text += field.text[place];
  }
  return text;
}

}  // namespace weir::format
