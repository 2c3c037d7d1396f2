// Cuts text into JSON documents, on lines of their own or not, by counting brackets.
//
// A broken document must not take the next ones with it. If it breaks on its first line, that line
// is the frame. Otherwise the frame goes on to a line that begins with a bracket and is indented no
// further than the first. Whether a frame is valid is for the decoder to say.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "format/framing.h"

namespace weir::format {

class JsonFramer final : public Framer {
 public:
  struct Rules {
    SizeLimit limit;
    bool splits_arrays = false;  // an array of objects that is too large is cut into them
    bool trusts_lines = false;   // a frame may be a line with several documents, which is quicker
  };

  JsonFramer(Rules rules, std::string_view saved);

  std::size_t cut(std::string_view bytes, bool is_last, std::vector<Frame>& frames) override;
  [[nodiscard]] std::string saved() const override;

 private:
  enum class Mode : std::uint8_t { kBetween, kDocument, kString, kEscape, kBadLine, kBadBlock };
  static constexpr std::uint64_t kInLine = UINT32_MAX;

  struct State {
    Mode mode = Mode::kBetween;
    std::uint64_t margin = 0;  // the spaces that are all of this line so far, or kInLine

    // Of the document.
    bool is_skipped = false;  // it has been reported as too large
    bool has_lines = false;
    std::uint64_t indent = 0;
    std::uint64_t depth = 0;
    std::uint64_t objects = 0;  // a bit for each open bracket, the innermost lowest
    char last = 0;              // that is not a space
  };

  // A line in the document that may turn out to be the next document.
  struct Suspect {
    std::size_t offset = 0;  // from start_
    std::uint64_t margin = 0;
    std::uint64_t depth = 0;
  };

  void take_lines();
  void step();
  void begin(char byte, std::uint64_t margin);
  void step_in_document(char byte, std::uint64_t margin);
  void open(char byte, std::uint64_t margin);
  void close();
  void give_up();
  void finish(std::size_t end, std::uint64_t margin);
  void check_size();

  Rules rules_;
  State state_;
  State before_;  // the state at start_
  std::optional<Suspect> suspect_;

  std::string_view bytes_;
  std::vector<Frame>* frames_ = nullptr;
  std::size_t start_ = 0;  // of the document
  std::size_t place_ = 0;
};

}  // namespace weir::format
