#include "engine/kernels/text_casts.h"

#include "engine/kernels/numeric_casts.h"

namespace weir::engine {
namespace {

std::optional<ScaledInteger> parse(std::string_view text) {
  constexpr std::size_t kLongest = 19;  // so many digits fit in a word
  const bool negative = text.starts_with('-');
  if (negative) text.remove_prefix(1);
  if (text.empty() || text.size() > kLongest) return std::nullopt;
  Word units = 0;
  int scale = 0;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text[i] >= '0' && text[i] <= '9') {
      units = units * 10 + static_cast<Word>(text[i] - '0');
    } else if (text[i] == '.' && scale == 0 && i + 1 < text.size()) {
      scale = static_cast<int>(text.size() - 1 - i);
    } else {
      return std::nullopt;
    }
  }
  if (negative && units == 0) return std::nullopt;  // a double keeps that sign
  return ScaledInteger{negative ? -Int128{units} : Int128{units}, scale};
}

}  // namespace

UnaryKernel text_cast_kernel(Scalar type) {
  return [type](const UnaryCall& call) {
    call.answer([&](Word text) {
      const std::optional<ScaledInteger> number = parse(payload(text));
      if (!number || (is_integer(type) && number->scale > 0)) return Answer::declined();
      if (type == Scalar::kNumeric) return Answer{to_numeric(*number, call.arena)};
      return Answer::of(cast_scaled(*number, type));
    });
  };
}

}  // namespace weir::engine
