// What framers share: the limit of size, their saved form, and the start of a text file.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "format/framer.h"
#include "format/settings.h"

namespace weir::format {

// Holds frames to max_message_size. A framer reports a larger message as soon as it knows, and then
// passes over the rest of it, of which it keeps nothing.
class SizeLimit {
 public:
  explicit SizeLimit(const Settings& settings);

  [[nodiscard]] std::size_t bytes() const { return bytes_; }
  [[nodiscard]] const std::string& fault() const { return fault_; }

  // If it is too large, it has a fault and only its start.
  [[nodiscard]] Frame frame(std::string_view run, std::size_t start, std::size_t end) const {
    if (end - start <= bytes_) return {.bytes = run.substr(start, end - start), .start = start};
    return {.bytes = run.substr(start, std::min(bytes_, kKept)), .fault = fault_, .start = start};
  }

 private:
  static constexpr std::size_t kKept = std::size_t{64} << 10U;

  std::size_t bytes_;
  std::string fault_;
};

// A framer's saved form: numbers, and then any bytes in hexadecimal.
std::string save_state(std::initializer_list<std::uint64_t> numbers, std::string_view bytes = {});

// What follows the version. Throws BadSetting if `saved` begins with another.
std::string_view without_version(std::string_view saved, std::string_view version);

// Gives zeros and no bytes if `saved` is empty.
class SavedState {
 public:
  explicit SavedState(std::string_view saved) : rest_(saved) {}

  std::uint64_t number();
  [[nodiscard]] std::string bytes() const;
  [[nodiscard]] std::string_view rest() const { return rest_; }

 private:
  std::string_view rest_;
};

// Whether a message begins with a byte order mark, or as UTF-16 or a compressed file does.
bool needs_text_framer(std::string_view message);

// `is_unicode` says that the file has shown itself to be, whatever an option says.
using MakeFramer = std::function<std::unique_ptr<Framer>(std::string_view saved, bool is_unicode)>;

// Stands before a framer of text, which then sees no byte order mark, and UTF-16 as UTF-8. A file
// that is plainly not text is one fault. `version` is a literal, which stands for both saved forms.
std::unique_ptr<Framer> text_framer(std::string_view version, std::string_view saved,
                                    MakeFramer make);

}  // namespace weir::format
