#include "runtime/joins/join_keys.h"

#include <cmath>

#include "engine/hashing.h"
#include "engine/selection.h"
#include "engine/value_bytes.h"
#include "plan/merges.h"

namespace weir::runtime {
namespace {

using engine::Row;
using engine::Word;
using pg::KeyMethod;

void mix_bytes(Word& hash, std::string_view bytes) {
  hash = XXH3_64bits_withSeed(bytes.data(), bytes.size(), hash);
}

void mix_word(Word& hash, Word word) { mix_bytes(hash, engine::value_bytes({}, word)); }

// All NaNs are equal, and so are both zeros.
Word plain_bits(double value) {
  return std::isnan(value) || value == 0 ? 0 : std::bit_cast<Word>(value);
}

}  // namespace

JoinKeys::JoinKeys(const plan::Join& join, const Context& context)
    : join_(join), is_exact_(pg::call([&] { return plan::is_exact_key(join); })) {
  for (const pg::KeyType& type : join.keys) {
    keys_.push_back(pg::call_in(context.memory.get(), [&] {
      const pg::KeyComparison comparison = pg::choose_key_comparison(type);
      Key key{type.value, comparison.method};
      // The server's hash of an enum, or of what holds one, is that of an OID.
      if (key.method == KeyMethod::kHashed && !type.value.stored_as_text)
        fmgr_info(comparison.hash, key.hash = pg::make<FmgrInfo>());
      return key;
    }));
  }
}

// A key that cannot be hashed is left out.
void JoinKeys::mix(const Key& key, const Word* values, engine::Selection rows, Word* hashes) {
  const auto ask_server = [&](auto mix_row) {
    const pg::OwnedContext garbage("pg_weir join keys");
    pg::call_in(garbage.get(), [&] { std::ranges::for_each(rows, mix_row); });
  };
  if (key.hash != nullptr) {
    ask_server([&](Row row) {
      const Datum hash = FunctionCall1Coll(key.hash, key.type.collation, values[row]);
      mix_word(hashes[row], DatumGetUInt32(hash));
    });
  } else if (key.method == KeyMethod::kWord && key.type.stored_as_text) {
    ask_server([&](Row row) {
      mix_bytes(hashes[row], engine::payload(pg::to_stored(key.type, values[row])));
    });
  } else if (key.method == KeyMethod::kWord || key.method == KeyMethod::kBytes) {
    const engine::Layout layout = key.type.layout();
    for (const Row row : rows) mix_bytes(hashes[row], engine::value_bytes(layout, values[row]));
  } else if (key.method == KeyMethod::kFloat4) {
    for (const Row row : rows) mix_word(hashes[row], plain_bits(DatumGetFloat4(values[row])));
  } else if (key.method == KeyMethod::kFloat8) {
    for (const Row row : rows) mix_word(hashes[row], plain_bits(DatumGetFloat8(values[row])));
  }
}

JoinKeys::Numbers JoinKeys::of(int side, const engine::Batch& batch, engine::Arena& arena) const {
  const auto column = [&](int key) { return batch.columns[join_.sides[side]->keys[key]]; };
  engine::Selection rows = batch.selection;
  for (int key = 0; key < join_.keys.size(); ++key) {
    if (!bms_is_member(key, join_.null_keys))
      rows = engine::non_null_rows(column(key), rows, arena);
  }
  if (is_exact_) return {rows, column(0).values};
  auto* hashes = arena.filled<Word>(batch.rows, 0);
  for (int key = 0; key < join_.keys.size(); ++key)
    mix(keys_[key], column(key).values, engine::non_null_rows(column(key), rows, arena), hashes);
  return {rows, hashes};
}

}  // namespace weir::runtime
