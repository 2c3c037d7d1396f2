#include "engine/batch.h"

#include <array>
#include <numeric>

namespace weir::engine {

Selection all_rows(Row count) {
  static constexpr auto kRows = [] {
    std::array<Row, kBatchRows> rows{};
    std::iota(rows.begin(), rows.end(), Row{0});
    return rows;
  }();
  return {kRows.data(), count};
}

}  // namespace weir::engine
