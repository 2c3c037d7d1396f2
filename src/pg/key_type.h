// The type of a key column, and the cheapest way to tell whether two of its values are equal.
#pragma once

#include <cstdint>

#include "pg/value_type.h"

namespace weir::pg {

struct KeyType {
  ValueType value;
  Oid equality = InvalidOid;  // an operator of a hash or btree operator family
};

enum class KeyMethod : std::uint8_t {
  kWord,     // equal values are the same word
  kFloat4,   // they are the same word but for NaNs and the sign of zero
  kFloat8,   // likewise
  kBytes,    // they have the same bytes
  kHashed,   // only the operator can tell, and it has a hash function
  kOrdered,  // only its btree comparison function can tell
};

struct KeyComparison {
  KeyMethod method = KeyMethod::kWord;
  Oid collation = InvalidOid;
  Oid hash = InvalidOid;     // for kHashed
  Oid compare = InvalidOid;  // the operator's function for kHashed, the btree's for kOrdered

  [[nodiscard]] bool calls_server() const {
    return method == KeyMethod::kHashed || method == KeyMethod::kOrdered;
  }
};

// Raises.
KeyComparison choose_key_comparison(const KeyType& key);

// Whether keys of this type are told apart without calling the server. Raises.
inline bool is_vectorized_key(const KeyType& key) {
  return !choose_key_comparison(key).calls_server();
}

}  // namespace weir::pg
