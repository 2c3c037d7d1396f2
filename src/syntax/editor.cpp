#include "syntax/editor.h"

#include <algorithm>
#include <utility>

#include "syntax/error.h"

namespace weir::syntax {
namespace {

constexpr std::size_t kNowhere = std::string_view::npos;

std::ptrdiff_t token_count(std::string_view phrase) {
  return std::count(phrase.begin(), phrase.end(), ' ') + 1;
}

}  // namespace

Editor::Editor(std::string_view typed, Dialect dialect, std::size_t offset)
    : typed_(typed), before_(typed, dialect, offset), after_(before_), token_(after_.next()) {}

// A run of kept tokens is copied with its comments and line breaks, as one piece.
void Editor::keep() {
  if (at_end()) return;
  if (copied_to_ == kNowhere) {
    start_piece(true);
    copied_to_ = token_.offset;
  }
  out_.text += typed_.substr(copied_to_, token_.end() - copied_to_);
  copied_to_ = token_.end();
  advance();
}

void Editor::drop() {
  if (at_end()) return;
  copied_to_ = kNowhere;
  advance();
}

bool Editor::keep(std::string_view phrase) {
  if (!at(phrase)) return false;
  for (auto n = token_count(phrase); n > 0; --n) keep();
  return true;
}

bool Editor::drop(std::string_view phrase) {
  if (!at(phrase)) return false;
  for (auto n = token_count(phrase); n > 0; --n) drop();
  return true;
}

bool Editor::replace(std::string_view phrase, std::string_view sql) {
  if (!at(phrase)) return false;
  insert(sql);
  return drop(phrase);
}

void Editor::insert(std::string_view sql) {
  start_piece(false);
  out_.text += sql;
  copied_to_ = kNowhere;
}

void Editor::keep_item() {
  int depth = 0;
  do {
    if (token_.opens_group()) ++depth;
    if (token_.closes_group()) --depth;
    keep();
  } while (depth > 0 && !at_end());
}

void Editor::keep_literal() {
  const bool is_unicode = token_.text.starts_with("U&") || token_.text.starts_with("u&");
  keep();
  if (is_unicode && keep("uescape")) keep();
}

void Editor::keep_name() {
  if (!token_.is_name()) fail();
  keep_literal();
}

void Editor::keep_qualified_name() {
  do {
    keep_name();
  } while (keep("."));
}

void Editor::fail(const char* hint) const { fail_at(token_, hint); }

StockSql Editor::finish() && {
  while (!at_end()) keep();
  out_.positions.add(out_.text.size(), {token_.offset, false});
  return std::move(out_);
}

void Editor::advance() {
  before_ = after_;
  token_ = after_.next();
}

// The space keeps tokens that were apart from fusing, as e and 'x' would.
void Editor::start_piece(bool copied) {
  if (!out_.text.empty()) out_.text += ' ';
  out_.positions.add(out_.text.size(), {token_.offset, copied});
}

}  // namespace weir::syntax
