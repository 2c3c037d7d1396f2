#include "engine/code_sample.h"

#include <algorithm>

namespace weir::engine {

CodeSample::CodeSample(const Column& column, Selection rows, Arena& arena)
    : column_(column), rows_(rows), sample_(rows) {
  // Clearing an entry costs far less than hashing a row, but not nothing.
  constexpr std::size_t kMostEntriesPerRow = 16;
  if (column.codes == nullptr || column.dictionary.size() >= kMostEntriesPerRow * rows.size())
    return;

  constexpr Row kUnseen = ~Row{0};
  Row* first_rows = arena.filled(column.dictionary.size() + 1, kUnseen);
  Row* sample = arena.allocate<Row>(rows.size());
  std::size_t count = 0;
  // Whether a code is new cannot be predicted, so the loop does not branch on it.
  for (const Row row : rows) {
    Row& first = first_rows[code(row)];
    sample[count] = row;
    count += first == kUnseen ? 1 : 0;
    first = std::min(first, row);
  }
  first_rows_ = first_rows;
  sample_ = {sample, count};
}

}  // namespace weir::engine
