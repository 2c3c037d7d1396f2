// A hash that is the same for equal values on every machine and version of the server, which the
// server's own are not: XXH3 of a canonical form. Stored sketches depend on these forms.
//
// Types whose values have the same forms make a *family*, such as the integers and numeric. Its
// name is stored with a sketch, so that one is never asked about a value of another.
#pragma once

#include "pg/value_type.h"

namespace weir::pg {

class ValueHash {
 public:
  enum class Form : std::uint8_t {
    kWord,  // its eight bytes, sign-extended
    kFloat4,
    kFloat8,
    kBytes,
    kNumeric,
    kText,  // in UTF-8
    kPaddedText,
    kName,
    kEnum,
    kInterval,
    kJsonb,
    kArray,
    kRow,
    kRange,
    kMultirange,
    kLowerText,
    kOutput,  // what the type's output function gives
  };

  // Both refuse a type whose equal values cannot be told. They raise.
  static void check(const ValueType& type);
  explicit ValueHash(const ValueType& type);

  // The name, in the current memory context. The value shows an anonymous row's fields. Raises.
  [[nodiscard]] const char* family(Datum value) const;

  // By row. None of the rows is null. It resets `scratch`, and throws.
  const std::uint64_t* of(const engine::Column& column, engine::Selection rows,
                          MemoryContext scratch, engine::Arena& arena) const;

 private:
  ValueType type_;
  Form form_;
};

}  // namespace weir::pg
