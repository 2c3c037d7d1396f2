#include "engine/copy/byte_search.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <vector>

namespace weir::engine {
namespace {

TEST(ByteSearch, BothMethodsFindWhatALoopFinds) {
  const ByteSearch::Wanted wanted{',', '\0', '\x80', '\xFF', '\xFF'};
  std::mt19937 random(1);
  for (const std::size_t size : {0, 1, 63, 64, 65, 1023, 1024, 1025, 2048, 5000}) {
    for (const unsigned rarity : {1, 3, 2000}) {
      std::vector<char> text(size);
      for (char& byte : text) byte = random() % rarity == 0 ? static_cast<char>(random()) : 'a';
      if (size > 0) text.back() = ',';
      for (const auto method : {ByteSearch::Method::kFastest, ByteSearch::Method::kPortable}) {
        ByteSearch search({text.data(), size}, wanted, method);
        for (std::size_t place = 0; place < size; ++place) {
          if (std::ranges::count(wanted, text[place]) == 0) continue;
          ASSERT_EQ(search.next(), place);
        }
        EXPECT_EQ(search.next(), size);
        EXPECT_EQ(search.next(), size);
      }
    }
  }
}

}  // namespace
}  // namespace weir::engine
