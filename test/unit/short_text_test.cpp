#include "engine/short_text.h"

#include <gtest/gtest.h>

#include <string>
#include <vector>

namespace weir::engine {
namespace {

TEST(ShortText, CopiesJustItsBytes) {
  const std::string letters = "abcdefghijklmnopqrst";
  for (std::size_t size = 0; size <= letters.size(); ++size) {
    std::string copy(size + 2, '-');
    copy_bytes(std::string_view(letters).substr(0, size), copy.data() + 1);
    EXPECT_EQ(copy, "-" + letters.substr(0, size) + "-");
  }
}

TEST(ShortText, ReadsDigitsAndNothingElse) {
  const std::string digits = "90817263544536271809";
  EXPECT_EQ(read_digits(""), kNotDigits);
  EXPECT_EQ(read_digits(digits), kNotDigits);
  for (std::size_t size = 1; size < digits.size(); ++size) {
    for (std::size_t place = 0; place < size; ++place) {
      std::vector<char> text(digits.data(), digits.data() + size);
      for (int byte = 0; byte < 256; ++byte) {
        text[place] = static_cast<char>(byte);
        const bool is_digit = byte >= '0' && byte <= '9';
        ASSERT_EQ(read_digits({text.data(), size}),
                  is_digit ? std::stoull(std::string(text.data(), size)) : kNotDigits);
      }
    }
  }
}

}  // namespace
}  // namespace weir::engine
