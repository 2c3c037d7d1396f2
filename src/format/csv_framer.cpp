#include "format/csv_framer.h"

#include <algorithm>
#include <deque>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "format/text.h"

namespace weir::format {
namespace {

class CsvFramer final : public Framer {
 public:
  CsvFramer(std::shared_ptr<const CsvColumns> columns, SizeLimit limit, std::string_view saved,
            bool is_unicode)
      : columns_(std::move(columns)),
        limit_(std::move(limit)),
        syntax_(columns_->options().syntax) {
    const std::string& encoding = columns_->options().encoding;
    if (!encoding.empty() && !is_unicode) recoder_.emplace(encoding, Recoder::Way::kToUtf8);
    SavedState state(saved);
    is_skipping_ = state.number() != 0;
    scan_.mode = static_cast<CsvScan::Mode>(state.number());
    if (state.number() != 0) scan_.line_break = 0;
    if (!state.rest().empty()) adopt(CsvLayout::unpack(state.rest()));
  }

  std::size_t cut(std::string_view bytes, bool is_last, std::vector<Frame>& frames) override {
    kept_.clear();
    contexts_.erase(contexts_.begin(), contexts_.end() - 1);
    std::size_t start = 0;
    std::size_t title_end = 0;
    bool has_looked = false;
    while (start < bytes.size()) {
      if (is_skipping_) {
        start = skip(bytes, start, frames);
        continue;
      }
      const std::string_view rest = bytes.substr(start);
      if (!layout_ && !has_looked &&
          (is_last || rest.find_first_of("\r\n", scan_.place) != std::string_view::npos)) {
        has_looked = true;
        const std::string_view preamble = rest.substr(0, kMaxPreambleBytes);
        title_end = start + discover(preamble, is_last && preamble.size() == rest.size());
      }

      // No further than the limit, so that the outcome does not depend on how the bytes come.
      const bool may_fit = rest.size() <= limit_.bytes();
      const auto size = find_end(rest.substr(0, limit_.bytes() + 1), is_last && may_fit);
      if (!size) {
        if (may_fit) break;
        frames.push_back(limit_.frame(bytes, start, bytes.size()));
        if (scan_.line_break) {
          frames.back().fault = kept_.emplace_back(
              limit_.fault() + "; all lines up to the quote that closes its field are passed over");
        }
        is_skipping_ = true;
        start += scan_.place;
        continue;
      }
      if (*size > 0) {
        // That look may have stopped short of this record.
        if (!layout_) {
          discover(rest.substr(0, *size), true);
          if (layout_) continue;
        }
        add(limit_.frame(bytes, start, start + *size), start < title_end, frames);
      }
      scan_ = {};
      start = std::min(bytes.find_first_not_of("\r\n", start + *size), bytes.size());
    }
    return start;
  }

  // A record that is not being skipped is scanned again from its start.
  [[nodiscard]] std::string saved() const override {
    const CsvScan scan = is_skipping_ ? scan_ : CsvScan();
    return save_state(
               {is_skipping_, static_cast<std::uint64_t>(scan.mode), scan.line_break.has_value()}) +
           contexts_.back();
  }

 private:
  std::optional<std::size_t> find_end(std::string_view bytes, bool is_last) {
    if (layout_) return scan_.find_end(bytes, is_last, syntax_);
    return scan_.find_end(bytes, is_last, syntax_, columns_->options().delimiters);
  }

  // Passes over what it can of a record that is too large, and returns the place after that.
  std::size_t skip(std::string_view bytes, std::size_t start, std::vector<Frame>& frames) {
    scan_.place = 0;
    const bool has_stopped = find_end(bytes.substr(start), false).has_value();
    start += scan_.place;
    if (scan_.has_met_stray()) {
      frames.push_back({.bytes = bytes.substr(start, 1),
                        .fault = "the lines that were passed over up to here may have been rows, "
                                 "for their quoted field goes on after its closing quote",
                        .start = start});
      scan_.line_break.reset();
    } else if (has_stopped) {
      is_skipping_ = false;
      scan_ = {};
    }
    return start;
  }

  // Adopts the layout that the bytes show, if any. Returns how many of them are above a header.
  std::size_t discover(std::string_view bytes, bool is_last) {
    auto found = columns_->discover(bytes, is_last, recoder_ ? &*recoder_ : nullptr);
    if (!found) return 0;
    awaits_header_ = !found->layout.header.empty();
    adopt(std::move(found->layout));
    scan_ = {};
    return awaits_header_ ? found->start : 0;
  }

  void adopt(CsvLayout layout) {
    contexts_.push_back(layout.packed());
    syntax_.delimiter = layout.delimiter;
    layout_ = std::move(layout);
  }

  void add(Frame frame, bool is_above_header, std::vector<Frame>& frames) {
    if (frame.fault.empty() && recoder_) {
      if (const auto text = recoder_->convert(frame.bytes)) {
        frame.bytes = kept_.emplace_back(*text);
      } else {
        frame.fault = "the line is not valid in the encoding that the option encoding names";
      }
    }
    if (frame.fault.empty()) {
      if (is_blank(frame.bytes) || is_header(frame.bytes)) return;
      if (!is_above_header && adopt_other_header(frame.bytes)) return;
      if (is_above_header) {
        if (!is_like_row(frame.bytes)) return;
        frame.fault = "the line is above the header";
      } else if (!layout_) {
        frame.fault = kept_.emplace_back(columns_->why_unfit(frame.bytes));
      }
    }
    if (layout_) frame.context = contexts_.back();
    frames.push_back(frame);
  }

  [[nodiscard]] bool is_blank(std::string_view record) const {
    // 0x1A is how some programs for Windows end a file.
    return std::ranges::all_of(record, [&](char byte) {
      return byte == syntax_.delimiter || is_space(byte) || byte == '\x1A';
    });
  }

  [[nodiscard]] bool is_header(std::string_view record) {
    if (!layout_ || !record.ends_with(layout_->header)) return false;
    record.remove_suffix(layout_->header.size());
    if (!record.empty() && record != kByteOrderMark) return false;
    // In a single column, the same text again is more likely a value.
    return layout_->width > 1 || std::exchange(awaits_header_, false);
  }

  // Files that were joined need not have their columns in the same order.
  bool adopt_other_header(std::string_view record) {
    if (!layout_ || !layout_->is_by_name || (has_digit(record) && !has_digit(layout_->header)))
      return false;
    if (record.starts_with(kByteOrderMark)) record.remove_prefix(kByteOrderMark.size());
    std::vector<CsvField> fields;
    if (split_record(record, syntax_, fields) != nullptr) return false;
    CsvLayout layout{syntax_.delimiter, fields.size(), true, std::string(record)};
    const CsvColumns::Mapping mapping = columns_->map(layout);
    if (mapping.found < 2 || !mapping.fault.empty()) return false;
    adopt(std::move(layout));
    return true;
  }

  static bool has_digit(std::string_view text) {
    return std::ranges::any_of(text, [](char byte) { return byte >= '0' && byte <= '9'; });
  }

  [[nodiscard]] bool is_like_row(std::string_view record) const {
    std::vector<CsvField> fields;
    if (split_record(record, syntax_, fields) != nullptr || fields.size() != layout_->width)
      return false;
    if (fields.size() == 1) return columns_->options().header == CsvOptions::Header::kIfFound;
    return count_filled(fields) * 2 > fields.size() || has_numbers(fields);
  }

  std::shared_ptr<const CsvColumns> columns_;
  SizeLimit limit_;
  std::optional<Recoder> recoder_;
  CsvSyntax syntax_;
  std::optional<CsvLayout> layout_;
  std::deque<std::string> contexts_ = {""};  // of the layouts that this cut has met
  bool awaits_header_ = false;

  CsvScan scan_;
  bool is_skipping_ = false;
  std::deque<std::string> kept_;
};

}  // namespace

std::unique_ptr<Framer> csv_framer(const std::shared_ptr<const CsvColumns>& columns,
                                   const SizeLimit& limit, std::string_view saved) {
  return text_framer("1csv.", saved, [columns, limit](std::string_view state, bool is_unicode) {
    return std::make_unique<CsvFramer>(columns, limit, state, is_unicode);
  });
}

}  // namespace weir::format
