// Sorts values with different bytes into classes of equal ones, such as 1.0 and 1.00, by asking the
// server. The values are those of a ByteInterner, and a class goes by the id of its first member.
#pragma once

#include <memory_resource>
#include <set>
#include <vector>

#include "engine/arena.h"
#include "engine/byte_interner.h"
#include "engine/hash_index.h"
#include "pg/key_type.h"

namespace weir::pg {

// Its methods throw; after that it must be discarded.
class EqualValues {
 public:
  // `comparison` is kHashed or kOrdered, and `values` outlives this object.
  EqualValues(const KeyComparison& comparison, const engine::ByteInterner& values,
              std::pmr::memory_resource* memory);
  EqualValues(const EqualValues&) = delete;
  EqualValues& operator=(const EqualValues&) = delete;
  ~EqualValues() = default;

  // Classifies the values that the interner has gained since the last call.
  void catch_up(engine::Arena& arena);

  [[nodiscard]] engine::GroupId class_of(engine::Word id) const { return classes_[id]; }

  // Sets classes[row] to the class of values[row], which need not be in the interner, or to
  // kNoGroup.
  void find(const engine::Word* values, engine::Selection rows, engine::Word* classes,
            engine::Arena& arena);

 private:
  class Calls;

  // Orders the ids in ordered_, and values that are looked for among them.
  struct Less {
    using is_transparent = void;
    struct Value {
      Datum datum;
    };
    bool operator()(engine::GroupId left, engine::GroupId right) const;
    bool operator()(engine::GroupId left, Value right) const;
    bool operator()(Value left, engine::GroupId right) const;

    const EqualValues* owner;
  };

  engine::GroupId classify(engine::GroupId id);
  engine::GroupId find_value(Datum value);
  [[nodiscard]] engine::GroupId find_hashed(Datum value, std::uint64_t hash) const;

  KeyComparison comparison_;
  const engine::ByteInterner& values_;
  std::pmr::vector<engine::GroupId> classes_;  // by id

  // One of these holds the classes.
  engine::HashIndex hashed_;
  std::pmr::set<engine::GroupId, Less> ordered_;

  Calls* calls_ = nullptr;  // only during catch_up() and find()
};

}  // namespace weir::pg
