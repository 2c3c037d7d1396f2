// Integers in network order, as binary COPY has them.
#pragma once

#include <boost/endian/conversion.hpp>

#include "engine/no_postgres.h"

namespace weir::engine {

template <typename Integer>
Integer big_endian(const char* bytes) {
  return boost::endian::endian_load<Integer, sizeof(Integer), boost::endian::order::big>(
      reinterpret_cast<const unsigned char*>(bytes));
}

}  // namespace weir::engine
