#include "engine/column_buffer.h"

#include "engine/short_text.h"

namespace weir::engine {

std::size_t ColumnBuffer::append_words(std::span<const Word> words) {
  words_.insert(words_.end(), words.begin(), words.end());
  if (layout_.kind == Layout::Kind::kWord) return 0;

  const Layout layout = layout_;
  const std::size_t start = heap_.size();
  std::size_t end = start;
  for (const Word& word : words) end += value_bytes(layout, word).size();
  heap_.resize(end);
  char* const heap = heap_.data();
  end = start;
  for (Word& word : std::span(words_).last(words.size())) {
    const std::string_view bytes = value_bytes(layout, word);
    copy_bytes(bytes, heap + end);
    word = end += bytes.size();
  }
  return end - start;
}

}  // namespace weir::engine
