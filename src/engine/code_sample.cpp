#include "engine/code_sample.h"

#include <algorithm>

namespace weir::engine {

CodeSample::CodeSample(const Column& column, Selection rows, Arena& arena)
    : column_(column), rows_(rows), sample_(rows), arena_(arena) {
  // Clearing an entry costs far less than hashing a row, but not nothing.
  constexpr std::size_t kMostEntriesPerRow = 16;
  if (column.codes == nullptr || column.dictionary.size() >= kMostEntriesPerRow * rows.size())
    return;

  constexpr Row kUnseen = ~Row{0};
  const std::size_t codes = column.dictionary.size() + 1;
  Row* first_rows = arena.filled(codes, kUnseen);
  with_codes([&](auto code) {
    // Going backward, the last row to be stored is the first, and so nothing has to be compared.
    for (auto row = rows.rbegin(); row != rows.rend(); ++row) first_rows[code(*row)] = *row;

    // Codes are given in order of appearance, so those of a whole batch are in that order already.
    sample_ = keep_rows({first_rows, codes}, arena, [](Row row) { return row != kUnseen; });
    if (!std::ranges::is_sorted(sample_))
      sample_ = keep_rows(rows, arena, [&](Row row) { return first_rows[code(row)] == row; });
  });
}

}  // namespace weir::engine
