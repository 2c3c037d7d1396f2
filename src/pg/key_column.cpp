#include "pg/key_column.h"

#include <bit>
#include <cmath>
#include <limits>
#include <optional>

#include "engine/byte_interner.h"
#include "engine/code_sample.h"
#include "pg/equal_values.h"
#include "pg/error.h"

namespace weir::pg {

using engine::Arena;
using engine::Column;
using engine::Row;
using engine::Selection;
using engine::Word;

namespace {

// An array that can be indexed by any of the rows.
Word* words_for(Selection rows, Arena& arena) {
  return arena.allocate<Word>(rows.empty() ? 0 : rows.back() + 1);
}

template <typename Keep>
Selection filter(Selection rows, Arena& arena, Keep keep) {
  Row* kept = arena.allocate<Row>(rows.size());
  std::size_t count = 0;
  for (const Row row : rows) {
    kept[count] = row;
    count += keep(row) ? 1 : 0;
  }
  return {kept, count};
}

// The rows that are not null. The others get a word of zero, so that it can be copied like any
// other.
Selection without_nulls(const Column& column, Selection rows, Word* words, Arena& arena) {
  if (column.nulls == nullptr) return rows;
  for (const Row row : rows) words[row] = 0;
  return filter(rows, arena, [&](Row row) { return column.nulls[row] == 0; });
}

template <typename Float, typename Bits>
const Word* fold_floats(const Word* values, Selection rows, Arena& arena) {
  Word* folded = words_for(rows, arena);
  for (const Row row : rows) {
    auto value = std::bit_cast<Float>(static_cast<Bits>(values[row]));
    if (std::isnan(value)) value = std::numeric_limits<Float>::quiet_NaN();
    folded[row] = value == 0 ? 0 : std::bit_cast<Bits>(value);
  }
  return folded;
}

}  // namespace

struct KeyColumn::Interned {
  Interned(engine::Layout layout, std::pmr::memory_resource* memory) : values(layout, memory) {}

  engine::ByteInterner values;
  std::optional<EqualValues> equal;  // unless equality is that of the bytes
};

KeyColumn::KeyColumn(const KeyType& type, std::pmr::memory_resource* memory)
    : first_words_(memory) {
  const KeyComparison comparison = call([&] { return choose_key_comparison(type); });
  method_ = comparison.method;
  if (method_ == KeyMethod::kBytes || comparison.calls_server()) {
    interned_ = std::make_unique<Interned>(type.value.layout(), memory);
    if (comparison.calls_server()) interned_->equal.emplace(comparison, interned_->values, memory);
  }
}

KeyColumn::KeyColumn(KeyColumn&& other) noexcept = default;
KeyColumn::~KeyColumn() = default;

const Word* KeyColumn::fold(const Word* values, Selection rows, Arena& arena) const {
  if (method_ == KeyMethod::kFloat4) return fold_floats<float, std::uint32_t>(values, rows, arena);
  if (method_ == KeyMethod::kFloat8) return fold_floats<double, std::uint64_t>(values, rows, arena);
  return values;
}

KeyColumn::Words KeyColumn::insert(const Column& column, Selection rows, Arena& arena) {
  if (!interned_) return {column.values, fold(column.values, rows, arena)};

  const engine::CodeSample sample(column, rows, arena);
  Word* ids = words_for(rows, arena);
  interned_->values.insert(column.values, without_nulls(column, sample.rows(), ids, arena), ids,
                           arena);
  sample.spread(ids);
  if (!interned_->equal) return {ids, ids};

  EqualValues& equal = *interned_->equal;
  equal.catch_up(arena);
  Word* classes = words_for(rows, arena);
  for (const Row row : rows) classes[row] = column.is_null(row) ? 0 : equal.class_of(ids[row]);
  return {ids, classes};
}

const Word* KeyColumn::find(const Column& column, Selection rows, Arena& arena) {
  if (!interned_) return fold(column.values, rows, arena);

  const engine::CodeSample sample(column, rows, arena);
  Word* words = words_for(rows, arena);
  const Selection present = without_nulls(column, sample.rows(), words, arena);
  interned_->values.find(column.values, present, words, arena);
  if (interned_->equal) {
    EqualValues& equal = *interned_->equal;
    const Selection unseen =
        filter(present, arena, [&](Row row) { return words[row] == engine::kNoGroup; });
    for (const Row row : present) {
      if (words[row] != engine::kNoGroup) words[row] = equal.class_of(words[row]);
    }
    equal.find(column.values, unseen, words, arena);
  }
  sample.spread(words);
  return words;
}

void KeyColumn::begin_groups(const Word* exact, Selection firsts) {
  if (!is_lossy()) return;
  for (const Row row : firsts) first_words_.push_back(exact[row]);
}

Column KeyColumn::values(const Column& canonical, std::span<const engine::GroupId> groups,
                         Arena& arena) const {
  if (method_ == KeyMethod::kWord) return canonical;
  Word* values = arena.filled<Word>(groups.size(), 0);
  for (Row i = 0; i < groups.size(); ++i) {
    if (canonical.is_null(i)) continue;
    const Word exact = is_lossy() ? first_words_[groups[i]] : canonical.values[i];
    values[i] = interned_ ? interned_->values.value(exact, arena) : exact;
  }
  return {.values = values, .nulls = canonical.nulls};
}

}  // namespace weir::pg
