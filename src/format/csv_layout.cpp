#include "format/csv_layout.h"

#include <algorithm>
#include <utility>

#include "format/framing.h"
#include "format/text.h"

namespace weir::format {
namespace {

using Closeness = ColumnNames::Closeness;
using Header = CsvOptions::Header;

std::vector<Column> named_by_paths(std::span<const Column> columns) {
  std::vector<Column> named(columns.begin(), columns.end());
  for (Column& column : named) {
    if (column.path) column.name = *std::exchange(column.path, std::nullopt);
  }
  return named;
}

// Whether a header that lacks some names has the others where COPY would take them to be.
bool is_in_order(const CsvColumns::Mapping& mapping) {
  for (std::size_t column = 0; column < mapping.fields.size(); ++column) {
    if (mapping.fields[column].value_or(column) != column) return false;
  }
  return true;
}

}  // namespace

std::size_t count_filled(std::span<const CsvField> fields) {
  return std::ranges::count_if(fields, [](const CsvField& field) {
    return field.is_quoted || !trimmed(field.text).empty();
  });
}

bool has_numbers(std::span<const CsvField> fields) {
  return std::ranges::any_of(fields, [](const CsvField& field) { return is_number(field.text); });
}

std::string CsvLayout::packed() const {
  return save_state({static_cast<unsigned char>(delimiter), width, is_by_name}, header);
}

CsvLayout CsvLayout::unpack(std::string_view packed) {
  SavedState state(packed);
  return {static_cast<char>(state.number()), state.number(), state.number() != 0, state.bytes()};
}

CsvColumns::CsvColumns(CsvOptions options, std::span<const Column> columns)
    : options_(std::move(options)),
      columns_(named_by_paths(columns)),
      names_(columns_, Closeness::kPunctuation) {
  for (std::size_t place = 0; place < columns_.size(); ++place) {
    if (names_.find(columns_[place].name).column != place) {
      throw BadSetting("two columns take the field " + excerpt(columns_[place].name));
    }
    if (columns_[place].has_default) continue;
    ++needed_;
    fewest_ = place + 1;
  }
}

CsvColumns::Mapping CsvColumns::map_names(std::span<const CsvField> header,
                                          CsvSyntax syntax) const {
  Mapping mapping;
  mapping.fields.resize(columns_.size());
  std::vector<Closeness> best(columns_.size(), Closeness::kNone);
  std::vector<bool> is_tied(columns_.size());
  for (std::size_t place = 0; place < header.size(); ++place) {
    const std::string text = unescaped(header[place], syntax);
    std::string_view name = trimmed(text);
    auto match = names_.find(name);
    if (match.closeness == Closeness::kNone && place == 0 && name.starts_with('#')) {
      match = names_.find(trimmed(name.substr(1)));
    }
    if (match.closeness == Closeness::kNone || match.closeness < best[match.column]) continue;
    is_tied[match.column] = match.closeness == best[match.column];
    best[match.column] = match.closeness;
    mapping.fields[match.column] = place;
  }
  for (std::size_t column = 0; column < columns_.size(); ++column) {
    const bool is_found = mapping.fields[column].has_value();
    mapping.found += is_found ? 1 : 0;
    if (!mapping.fault.empty()) continue;
    if (is_tied[column]) {
      mapping.fault = "the header has more than one field " + excerpt(columns_[column].name);
    } else if (!is_found && !columns_[column].has_default) {
      mapping.fault = "the header has no field " + excerpt(columns_[column].name) +
                      ": give the column a default, or the field's name as its path";
    }
  }
  return mapping;
}

CsvColumns::Mapping CsvColumns::map(const CsvLayout& layout) const {
  if (layout.is_by_name) {
    std::vector<CsvField> header;
    split_record(layout.header, syntax(layout.delimiter), header);
    return map_names(header, syntax(layout.delimiter));
  }
  Mapping mapping;
  mapping.fields.resize(columns_.size());
  for (; mapping.found < std::min(layout.width, columns_.size()); ++mapping.found) {
    mapping.fields[mapping.found] = mapping.found;
  }
  return mapping;
}

CsvColumns::Evidence CsvColumns::weigh(std::span<const CsvField> fields,
                                       const Mapping& mapping) const {
  const std::size_t filled = count_filled(fields);
  if (filled == 0) return Evidence::kNone;

  const bool is_expected = options_.header > Header::kNone;
  if (options_.header != Header::kNone && mapping.found > 0) {
    const bool is_sure = is_expected || !has_numbers(fields);
    if (mapping.fault.empty() && (is_sure || mapping.found > 1)) return Evidence::kAllNames;
    if (is_sure && filled > 1 && (is_expected || mapping.found * 2 >= needed_)) {
      return Evidence::kSomeNames;
    }
  }
  if (!fits(fields.size())) return Evidence::kNone;
  if (!is_expected) return Evidence::kRow;
  // A spreadsheet pads its title with delimiters.
  return filled * 2 > fields.size() ? Evidence::kOtherNames : Evidence::kNone;
}

std::optional<CsvColumns::Discovery> CsvColumns::discover(std::string_view bytes, bool is_last,
                                                          Recoder* recoder) const {
  std::optional<Discovery> best;
  std::pair<Evidence, std::size_t> best_score = {Evidence::kNone, 0};
  std::vector<CsvField> fields;
  for (const char delimiter : options_.delimiters) {
    std::size_t end = 0;
    bool has_rows = false;
    for (std::size_t line = 0; line < kMaxPreambleLines; ++line) {
      const std::size_t start = bytes.find_first_not_of("\r\n", end);
      if (start == std::string_view::npos) break;
      const auto size = CsvScan().find_end(bytes.substr(start), is_last, syntax(delimiter));
      if (!size) break;
      end = start + *size;
      std::string_view record = bytes.substr(start, *size);
      if (recoder != nullptr) record = recoder->convert(record).value_or(record);
      if (split_record(record, syntax(delimiter), fields) != nullptr) continue;
      if (fields.size() == 1 && delimiter != options_.delimiters[0]) continue;

      const Mapping mapping = map_names(fields, syntax(delimiter));
      const Evidence evidence = weigh(fields, mapping);
      // Among rows, a value may happen to be a column's name.
      const bool is_clear = mapping.found * 2 > needed_ &&
                            (mapping.found > 1 || !has_numbers(fields)) &&
                            evidence >= Evidence::kSomeNames;
      if (evidence == Evidence::kNone || (has_rows && !is_clear)) continue;
      has_rows |= evidence < Evidence::kSomeNames && count_filled(fields) > 1;

      const bool has_names = evidence >= Evidence::kSomeNames;
      const std::pair score(evidence, has_names ? mapping.found : fields.size());
      if (score <= best_score) continue;
      best_score = score;
      best = {{delimiter, fields.size()}, start};
      if (evidence == Evidence::kRow) continue;
      const bool is_as_copy = options_.header == Header::kPresent && !mapping.fault.empty() &&
                              fields.size() == columns_.size() && is_in_order(mapping);
      best->layout.is_by_name = !is_as_copy && (has_names || options_.header == Header::kMatch);
      best->layout.header = record;
      if (evidence == Evidence::kAllNames && mapping.found == columns_.size()) return best;
    }
  }
  return best;
}

std::string CsvColumns::why_unfit(std::string_view record) const {
  std::vector<CsvField> fields;
  std::size_t width = 0;
  for (const char delimiter : options_.delimiters) {
    const char* fault = split_record(record, syntax(delimiter), fields);
    if (fault == nullptr) width = std::max(width, fields.size());
    if (fault != nullptr && width == 0 && delimiter == options_.delimiters.back()) return fault;
  }
  std::string cause = "the line has " + std::to_string(width) +
                      (width == 1 ? " field" : " fields") + " where the stream needs " +
                      std::to_string(columns_.size());
  if (options_.header != Header::kNone) cause += ", and no header names its columns";
  return width == 1 ? cause + ": check the option delimiter" : cause;
}

bool CsvColumns::is_plain_row(std::span<const CsvField> fields) const {
  if (fields.size() != columns_.size() || options_.header > Header::kNone) return false;
  return options_.header == Header::kNone || fields.size() == 1 || has_numbers(fields) ||
         std::ranges::any_of(fields, [&](const CsvField& field) {
           return names_.find(field.text).closeness == Closeness::kNone;
         });
}

}  // namespace weir::format
