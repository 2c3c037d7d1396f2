// Each kernel against a naive model, on edge values and random ones, in every shape of call.
#include "engine/kernels/kernel.h"

#include <array>
#include <cfloat>
#include <cmath>
#include <map>

#include "engine/scaled_integer.h"
#include "engine/value_bytes.h"
#include "expression_fixture.h"

namespace weir::engine {
namespace {

using enum Operation;
using enum Scalar;

constexpr std::array kIntegers{kInt16, kInt32, kInt64};
constexpr std::array kFloats{kFloat, kDouble};
constexpr std::array kNumbers{kInt16, kInt32, kInt64, kFloat, kDouble};
constexpr std::array kComparisons{kEqual,       kNotEqual, kLess,
                                  kLessOrEqual, kGreater,  kGreaterOrEqual};

// What the stand-in for the server's function returns, and so a model for a row to be declined.
constexpr Word kDeclined = 0xDEC11DEDDEC11DED;

int bits_of(Scalar type) { return 16 << static_cast<int>(type); }
Int128 integer(Word word) { return static_cast<std::int64_t>(word); }

Word checked(Int128 value, Scalar type) {
  const Int128 bound = Int128{1} << (bits_of(type) - 1);
  return value >= -bound && value < bound ? static_cast<Word>(value) : kDeclined;
}

Word wrapped(Word value, Scalar type) {
  const int spare = 64 - bits_of(type);
  return static_cast<std::int64_t>(value << spare) >> spare;
}

double real(Word word, Scalar type) {
  if (type == kDouble) return std::bit_cast<double>(word);
  return std::bit_cast<float>(static_cast<std::uint32_t>(word));
}

template <typename T>
Word real_word(T value, Scalar type) {
  if (type == kDouble) return std::bit_cast<Word>(static_cast<double>(value));
  return std::int64_t{std::bit_cast<std::int32_t>(static_cast<float>(value))};
}

// A double has over twice the digits of a float, so rounding twice does no harm.
Word checked_real(double value, Scalar type, bool may_be_zero) {
  const Word word = real_word(value, type);
  const double rounded = real(word, type);
  return std::isfinite(rounded) && (rounded != 0 || may_be_zero) ? word : kDeclined;
}

template <typename T>
Word compare(Operation operation, T a, T b) {
  const std::array outcomes{a == b, a != b, a<b, a <= b, a> b, a >= b};
  return outcomes.at(static_cast<std::size_t>(operation)) ? 1 : 0;
}

class KernelTest : public ExpressionFixture {
 protected:
  using Model = std::function<Word(Word, Word)>;

  std::vector<Word> samples(Scalar type) {
    std::vector<Word> words;
    if (is_integer(type)) {
      for (const int power : {0, 1, 4, 5, 6, 15, 31, 32, 63}) {
        for (const Word offset : {-1, 0, 1}) {
          words.push_back(wrapped((Word{1} << power) + offset, type));
          words.push_back(wrapped(0 - words.back(), type));
        }
      }
      for (int i = 0; i < 8; ++i) words.push_back(wrapped(random() >> (random() % 64), type));
      return words;
    }
    for (const double value : {0.0,
                               0.5,
                               1.0,
                               1.5,
                               2.5,
                               0.1,
                               32767.5,
                               32768.5,
                               0x1p31 - 0.5,
                               0x1p31,
                               0x1p63,
                               0x1p63 - 1024,
                               double{FLT_TRUE_MIN},
                               double{FLT_MIN},
                               double{FLT_MAX},
                               DBL_TRUE_MIN,
                               DBL_MIN,
                               DBL_MAX,
                               double{INFINITY},
                               double{NAN}}) {
      words.push_back(real_word(value, type));
      words.push_back(real_word(-value, type));
    }
    for (int i = 0; i < 8; ++i) {
      words.push_back(real_word(std::ldexp(static_cast<double>(random()), -8 * i), type));
    }
    return words;
  }

  void check(const Signature& signature, const Model& model) {
    check(signature, samples(signature.left), samples(signature.right), model);
  }

  void check(const Signature& signature, const std::vector<Word>& lefts,
             const std::vector<Word>& rights, const Model& model) {
    SCOPED_TRACE(testing::PrintToString(signature));
    for (const bool ragged : {false, true}) {
      std::vector<Values> pairs(2);
      for (const Word left : lefts) {
        for (const Word right : rights) {
          pairs[0].push_back(ragged && random() % 5 == 0 ? Value{} : left);
          pairs[1].push_back(ragged && random() % 5 == 0 ? Value{} : right);
        }
      }
      load(std::move(pairs));
      if (ragged) thin_out();
      check_call(signature, {}, {}, model);
      for (int i = 0; i < 3; ++i) {
        const Word left = lefts[random() % lefts.size()];
        const Word right = rights[random() % rights.size()];
        check_call(signature, left, {}, model);
        check_call(signature, {}, right, model);
        check_call(signature, left, right, model);
      }
    }
  }

  // An argument is the given constant, or else its column.
  void check_call(const Signature& signature, Value left, Value right, const Model& model) {
    const bool unary = signature.operation >= kNegate;
    Expressions arguments = expressions(left ? make_constant(*left) : make_column(0));
    if (!unary) arguments.push_back(right ? make_constant(*right) : make_column(1));
    Rows declined;
    auto exact = std::make_unique<SpyFunction>(declined, [](const Values&) { return kDeclined; });
    const ExpressionPtr call =
        make_call(make_kernel_function(find_kernel(signature).value(), std::move(exact)),
                  std::move(arguments));

    const auto expected = [&](Row row) -> Value {
      const Value a = left ? left : data[0][row];
      const Value b = unary ? a : right ? right : data[1][row];
      return a && b ? model(*a, *b) : Value{};
    };
    expect_values(*call, expected);
    EXPECT_EQ(declined, rows_where([&](Row row) { return expected(row) == kDeclined; }));
    if (signature.operation <= kGreaterOrEqual) expect_selection(*call, expected);
  }

  // The values are given in groups of equal ones, in ascending order.
  void check_order(Scalar type, std::span<const Operation> operations,
                   const std::vector<std::vector<Word>>& groups) {
    std::map<Word, std::size_t> rank;
    std::vector<Word> words;
    for (std::size_t i = 0; i < groups.size(); ++i) {
      for (const Word word : groups[i]) rank[words.emplace_back(word)] = i;
    }
    for (const Operation operation : operations) {
      check({operation, type, type, kInt16}, words, words,
            [&](Word a, Word b) { return compare(operation, rank.at(a), rank.at(b)); });
    }
  }

  Word bytes(std::string_view text) {
    return value_from_bytes({Layout::Kind::kVarlena}, text, constants);
  }

  // The same value with a one-byte header, which leaves its payload unaligned.
  Word packed(Word value) {
    const std::string_view text = payload(value);
    char* place = constants.allocate<char>(text.size() + 1);
    place[0] = static_cast<char>((2 * (text.size() + 1)) + 1);
    text.copy(place + 1, text.size());
    return to_word(place);
  }

  Word numeric(std::vector<std::uint16_t> words) {
    return bytes({reinterpret_cast<const char*>(words.data()), 2 * words.size()});
  }

  Arena constants;
};

TEST_F(KernelTest, IntegerArithmetic) {
  for (const Scalar left : kIntegers) {
    for (const Scalar right : kIntegers) {
      const Scalar type = std::max(left, right);
      const auto exactly = [&](Operation operation, auto function) {
        check({operation, left, right, type},
              [&](Word a, Word b) { return checked(function(integer(a), integer(b)), type); });
      };
      exactly(kAdd, std::plus{});
      exactly(kSubtract, std::minus{});
      exactly(kMultiply, std::multiplies{});
      exactly(kBitAnd, std::bit_and{});
      exactly(kBitOr, std::bit_or{});
      exactly(kBitXor, std::bit_xor{});
      const auto quotient = [&](Word a, Word b) {
        return b == 0 ? kDeclined : checked(integer(a) / integer(b), type);
      };
      check({kDivide, left, right, type}, quotient);
      check({kModulo, left, right, type}, [&](Word a, Word b) {
        return quotient(a, b) == kDeclined ? kDeclined : checked(integer(a) % integer(b), type);
      });
    }
  }
}

TEST_F(KernelTest, IntegerShiftsAndSigns) {
  for (const Scalar type : kIntegers) {
    const Word width = bits_of(type);
    check({kShiftLeft, type, kInt32, type},
          [&](Word a, Word b) { return b < width ? wrapped(a << b, type) : kDeclined; });
    check({kShiftRight, type, kInt32, type},
          [&](Word a, Word b) { return b < width ? checked(integer(a) >> b, type) : kDeclined; });
    check({kNegate, type, type, type}, [&](Word a, Word) { return checked(-integer(a), type); });
    check({kAbsolute, type, type, type},
          [&](Word a, Word) { return checked(std::max(integer(a), -integer(a)), type); });
    check({kBitNot, type, type, type},
          [&](Word a, Word) { return checked(-1 - integer(a), type); });
    check({kIsNonZero, type, type, kInt16}, [](Word a, Word) { return a != 0; });
  }
}

TEST_F(KernelTest, FloatArithmetic) {
  for (const Scalar left : kFloats) {
    for (const Scalar right : kFloats) {
      const Scalar type = std::max(left, right);
      const auto rounded = [&](Operation operation, auto function) {
        check({operation, left, right, type}, [&](Word a, Word b) {
          const double x = real(a, left);
          const double y = real(b, right);
          return checked_real(function(x, y), type, operation <= kSubtract || x == 0 || y == 0);
        });
      };
      rounded(kAdd, std::plus{});
      rounded(kSubtract, std::minus{});
      rounded(kMultiply, std::multiplies{});
      rounded(kDivide, std::divides{});
    }
    const Word sign = real_word(-0.0, left);
    check({kNegate, left, left, left}, [&](Word a, Word) { return a ^ sign; });
    check({kAbsolute, left, left, left}, [&](Word a, Word) { return a & ~sign; });
  }
}

TEST_F(KernelTest, Casts) {
  for (const Scalar from : kNumbers) {
    for (const Scalar to : kNumbers) {
      check({kCast, from, from, to}, [&](Word a, Word) {
        if (is_integer(from))
          return is_integer(to) ? checked(integer(a), to) : real_word(integer(a), to);
        const double x = real(a, from);
        if (is_float(to)) return to < from ? checked_real(x, to, x == 0) : real_word(x, to);
        return std::fabs(x) < 1e30 ? checked(static_cast<Int128>(std::nearbyint(x)), to)
                                   : kDeclined;
      });
    }
  }
}

TEST_F(KernelTest, NumberComparisons) {
  const auto key = [](double x) { return std::pair(std::isnan(x), std::isnan(x) ? 0 : x); };
  for (const Operation operation : kComparisons) {
    check({operation, kInt64, kInt32, kInt16},
          [&](Word a, Word b) { return compare(operation, integer(a), integer(b)); });
    for (const Scalar left : kFloats) {
      for (const Scalar right : kFloats) {
        check({operation, left, right, kInt16}, [&](Word a, Word b) {
          return compare(operation, key(real(a, left)), key(real(b, right)));
        });
      }
    }
  }
}

TEST_F(KernelTest, BytesAreEqualWhateverTheirHeaders) {
  std::vector<std::vector<Word>> groups;
  for (const std::string_view text : {"", "a", "a ", "ab", "b"}) {
    groups.push_back({bytes(text), packed(bytes(text))});
  }
  check_order(kBytes, std::array{kEqual, kNotEqual}, groups);
  EXPECT_FALSE(find_kernel({kLess, kBytes, kBytes, kInt16})) << "their order needs a collation";
}

TEST_F(KernelTest, NumericComparisons) {
  const Word huge = numeric({0x0000, 100, 1});  // 1e400, which needs the long header
  std::vector<std::vector<Word>> groups{{numeric({0xF000})}, {numeric({0x4000, 100, 1})}};
  for (const Int128 units : {-1000000001, -1000000000, -100000, -99999, -1, 0, 1, 10, 100000,
                             100001, 999900000, 1000000000}) {
    const Word value = to_numeric({units, 5}, constants);
    groups.push_back({value, packed(value), to_numeric({units * 1000, 8}, constants)});
    if (units == 0) groups.push_back({numeric({400, static_cast<std::uint16_t>(-100), 1})});
  }
  groups.insert(groups.end(),
                {{huge}, {numeric({0xD000})}, {numeric({0xC000}), numeric({0xC000})}});
  check_order(kNumeric, kComparisons, groups);
}

}  // namespace
}  // namespace weir::engine
