#include "format/json_framer.h"

#include <algorithm>
#include <utility>

#include "format/text.h"

namespace weir::format {
namespace {

bool opens(char byte) { return byte == '{' || byte == '['; }
bool closes(char byte) { return byte == '}' || byte == ']'; }

bool is_special_in_string(char byte) {
  return byte == '"' || byte == '\\' || byte == '\n' || byte == '\r';
}

constexpr char kRecordSeparator = '\x1E';  // of RFC 7464

}  // namespace

JsonFramer::JsonFramer(Rules rules, std::string_view saved) : rules_(std::move(rules)) {
  SavedState state(saved);
  before_ = state_ = {.mode = static_cast<Mode>(state.number()),
                      .margin = state.number(),
                      .is_skipped = state.number() != 0,
                      .has_lines = state.number() != 0,
                      .indent = state.number(),
                      .depth = state.number(),
                      .objects = state.number(),
                      .last = static_cast<char>(state.number())};
}

std::string JsonFramer::saved() const {
  const State& state = before_;
  if (state.mode == Mode::kBetween) return save_state({0, state.margin});
  return save_state({static_cast<std::uint64_t>(state.mode), state.margin, state.is_skipped,
                     state.has_lines, state.indent, state.depth, state.objects,
                     static_cast<unsigned char>(state.last)});
}

std::size_t JsonFramer::cut(std::string_view bytes, bool is_last, std::vector<Frame>& frames) {
  bytes_ = bytes;
  frames_ = &frames;
  start_ = 0;
  for (;;) {
    if (state_.mode == Mode::kBetween && state_.margin == 0 && rules_.trusts_lines) take_lines();
    if (place_ < bytes.size()) {
      step();
      if (place_ - start_ > rules_.limit.bytes()) check_size();
    } else if (!is_last || state_.mode == Mode::kBetween) {
      break;
    } else if (suspect_) {
      give_up();
    } else {
      finish(place_, 0);
    }
  }
  if (state_.mode == Mode::kBetween || state_.is_skipped) {
    start_ = place_;
    before_ = state_;
  }
  place_ -= start_;
  return start_;
}

// No document has a } and then a { with only a line break between them.
void JsonFramer::take_lines() {
  while (place_ < bytes_.size() && bytes_[place_] == '{') {
    const std::size_t newline = bytes_.find('\n', place_);
    if (newline >= bytes_.size() - 1 || bytes_[newline + 1] != '{') return;
    const std::size_t end = bytes_[newline - 1] == '\r' ? newline - 1 : newline;
    if (bytes_[end - 1] != '}' || end - place_ > rules_.limit.bytes()) return;
    frames_->push_back(rules_.limit.frame(bytes_, place_, end));
    start_ = place_ = newline + 1;
  }
}

void JsonFramer::step() {
  const char byte = bytes_[place_++];
  const std::uint64_t margin = state_.margin;
  const bool ends_line = byte == '\n' || byte == '\r';
  state_.margin = ends_line ? 0 : is_space(byte) && margin != kInLine ? margin + 1 : kInLine;

  switch (state_.mode) {
    case Mode::kBetween:
      begin(byte, margin);
      break;
    case Mode::kDocument:
      state_.has_lines |= ends_line;
      if (!is_space(byte)) step_in_document(byte, margin);
      break;
    case Mode::kString:
    case Mode::kEscape:
      if (ends_line) {
        give_up();
      } else if (state_.mode == Mode::kEscape) {
        state_.mode = Mode::kString;
      } else if (byte == '"' || byte == '\\') {
        state_.mode = byte == '"' ? Mode::kDocument : Mode::kEscape;
      } else {
        place_ = std::find_if(bytes_.begin() + place_, bytes_.end(), is_special_in_string) -
                 bytes_.begin();
      }
      break;
    case Mode::kBadLine:
      if (ends_line) finish(place_, 0);
      break;
    case Mode::kBadBlock:
      if (margin > state_.indent) break;
      if (opens(byte)) finish(place_ - 1, margin);
      if (closes(byte)) state_.mode = Mode::kBadLine;
      break;
  }
}

// The comma and the bracket are what is left of an array that has been split.
void JsonFramer::begin(char byte, std::uint64_t margin) {
  start_ = place_ - 1;
  if (is_space(byte) || byte == ',' || byte == ']' || byte == kRecordSeparator) return;
  before_ = {.margin = margin};
  state_.mode = opens(byte) ? Mode::kDocument : Mode::kBadLine;
  state_.indent = margin == kInLine ? 0 : margin;
  state_.depth = 1;
  state_.objects = byte == '{' ? 1 : 0;
  state_.last = byte;
}

void JsonFramer::step_in_document(char byte, std::uint64_t margin) {
  if (opens(byte)) {
    open(byte, margin);
    return;
  }
  state_.last = byte;
  if (suspect_ && suspect_->depth == state_.depth && (byte == ',' || closes(byte))) {
    suspect_.reset();
  }
  if (byte == '"') state_.mode = Mode::kString;
  if (closes(byte)) close();
}

void JsonFramer::open(char byte, std::uint64_t margin) {
  if (margin <= state_.indent) {
    const bool is_in_array = (state_.objects & 1U) == 0;
    const char last = state_.last;
    const bool is_value = last == ':' || last == '[' || (last == ',' && is_in_array);
    if (!is_value) return suspect_ ? give_up() : finish(place_ - 1, margin);
    if (!state_.is_skipped) suspect_ = {place_ - 1 - start_, margin, state_.depth};
  }
  ++state_.depth;
  state_.objects = state_.objects << 1U | (byte == '{' ? 1U : 0U);
  state_.last = byte;
}

void JsonFramer::close() {
  state_.objects >>= 1U;
  if (--state_.depth > 0) return;

  // Whatever else follows on the line shows that a bracket came too soon.
  const std::size_t next = bytes_.find_first_not_of(" \t,", place_);
  if (next != std::string_view::npos && !is_space(bytes_[next]) && !opens(bytes_[next]) &&
      bytes_[next] != ']' && bytes_[next] != kRecordSeparator) {
    state_.mode = state_.has_lines ? Mode::kBadBlock : Mode::kBadLine;
    return;
  }
  finish(place_, kInLine);
}

void JsonFramer::give_up() {
  if (suspect_) {
    finish(start_ + suspect_->offset, suspect_->margin);
  } else if (state_.has_lines) {
    state_.mode = Mode::kBadBlock;
  } else {
    finish(place_, 0);
  }
}

// Ends the frame, and goes on from there.
void JsonFramer::finish(std::size_t end, std::uint64_t margin) {
  if (!state_.is_skipped) {
    const std::size_t size = trimmed(bytes_.substr(start_, end - start_)).size();
    frames_->push_back(rules_.limit.frame(bytes_, start_, start_ + size));
  }
  state_ = {.margin = margin};
  suspect_.reset();
  start_ = place_ = end;
}

void JsonFramer::check_size() {
  if (state_.is_skipped || state_.mode == Mode::kBetween) return;
  const std::string_view document = bytes_.substr(start_, place_ - start_);
  if (rules_.splits_arrays && document[0] == '[' && trimmed(document.substr(1)).starts_with('{')) {
    state_ = {.margin = kInLine};
    start_ = place_ = start_ + 1;
  } else {
    frames_->push_back(rules_.limit.frame(bytes_, start_, place_));
    state_.is_skipped = true;
  }
  suspect_.reset();
}

}  // namespace weir::format
