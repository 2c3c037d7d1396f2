// Control nodes against a row-at-a-time model: their values, and which rows each child is given.
#include <array>
#include <set>
#include <utility>

#include "engine/kernels/comparison_functions.h"
#include "engine/kernels/conditional_expressions.h"
#include "engine/kernels/kernel.h"
#include "engine/kernels/logic_expressions.h"
#include "engine/kernels/once_per_value.h"
#include "expression_fixture.h"

namespace weir::engine {
namespace {

using ExpressionTest = ExpressionFixture;

constexpr Value kFalse = 0;
constexpr Value kTrue = 1;

Value boolean(bool truth) { return truth ? kTrue : kFalse; }

Value junction(Value decisive, std::initializer_list<Value> terms) {
  if (std::ranges::count(terms, decisive) > 0) return decisive;
  if (std::ranges::count(terms, Value{}) > 0) return {};
  return boolean(decisive == kFalse);
}

FunctionPtr integers(Operation comparison) {
  return make_kernel_function(
      *find_kernel({comparison, Scalar::kInt64, Scalar::kInt64, Scalar::kInt16}), nullptr);
}

TEST_F(ExpressionTest, AndAndOrGoOnPastANullButNotPastADecision) {
  for (int round = 0; round < kRounds; ++round) {
    load_random(3, 2);
    const Value decisive = boolean(round % 2 == 0);
    Rows seen;
    const ExpressionPtr node = (decisive == kTrue ? make_or : make_and)(
        expressions(make_column(0), make_column(1), spy(2, seen)));
    const auto model = [&](Row row) {
      return junction(decisive, {data[0][row], data[1][row], data[2][row]});
    };
    const Rows undecided =
        rows_where([&](Row row) { return data[0][row] != decisive && data[1][row] != decisive; });
    expect_values(*node, model);
    EXPECT_EQ(std::exchange(seen, {}), undecided);
    expect_selection(*node, model);
    EXPECT_EQ(seen, undecided);
  }
}

TEST_F(ExpressionTest, AFilterStopsAtANull) {
  for (int round = 0; round < kRounds; ++round) {
    load_random(2, 2);
    Rows seen;
    expect_selection(*make_filter(expressions(make_column(0), spy(1, seen))), [&](Row row) {
      return junction(kFalse, {data[0][row], data[1][row]});
    });
    EXPECT_EQ(seen, rows_where([&](Row row) { return data[0][row] == kTrue; }));
  }
}

TEST_F(ExpressionTest, NotAndTests) {
  for (int round = 0; round < kRounds; ++round) {
    load_random(1, 2);
    const Values& in = data[0];
    expect_booleans(*make_not(make_column(0)),
                    [&](Row row) { return in[row] ? boolean(in[row] == kFalse) : Value{}; });
    for (const bool negated : {false, true}) {
      expect_booleans(*make_null_test(make_column(0), negated),
                      [&](Row row) { return boolean(in[row].has_value() == negated); });
      for (const bool truth : {false, true}) {
        expect_booleans(*make_truth_test(make_column(0), truth, negated),
                        [&](Row row) { return boolean((in[row] == boolean(truth)) != negated); });
      }
    }
  }
}

TEST_F(ExpressionTest, CaseEvaluatesOnlyWhatARowReaches) {
  for (int round = 0; round < kRounds; ++round) {
    load_random(4, 2);
    std::array<Rows, 3> seen;
    std::vector<CaseBranch> branches;
    branches.push_back({make_column(0), make_constant(7)});
    branches.push_back({spy(1, seen[0]), spy(2, seen[1])});
    const auto first = [&](Row row) { return data[0][row] == kTrue; };
    const auto second = [&](Row row) { return !first(row) && data[1][row] == kTrue; };
    expect_values(*make_case(nullptr, std::move(branches), spy(3, seen[2])),
                  [&](Row row) { return first(row) ? 7 : data[second(row) ? 2 : 3][row]; });
    EXPECT_EQ(seen[0], rows_where(std::not_fn(first)));
    EXPECT_EQ(seen[1], rows_where(second));
    EXPECT_EQ(seen[2], rows_where([&](Row row) { return !first(row) && !second(row); }));
  }
}

// CASE operand WHEN first THEN 1 WHEN second THEN 2 END
ExpressionPtr simple_case(ExpressionPtr operand, ExpressionPtr first, ExpressionPtr second) {
  std::vector<CaseBranch> branches;
  for (ExpressionPtr& value : expressions(std::move(first), std::move(second))) {
    branches.push_back(
        {make_call(integers(Operation::kEqual), expressions(make_case_operand(), std::move(value))),
         make_constant(branches.size() + 1)});
  }
  return make_case(std::move(operand), std::move(branches), make_null());
}

TEST_F(ExpressionTest, NestedCasesEachKeepTheirOperand) {
  const auto model = [](Value operand, Value first, Value second) -> Value {
    if (operand && operand == first) return 1;
    return operand && operand == second ? 2 : Value{};
  };
  for (int round = 0; round < kRounds; ++round) {
    load_random(2, 3);
    Rows seen;
    ExpressionPtr inner = simple_case(make_column(1), make_constant(0), make_constant(1));
    expect_values(*simple_case(spy(0, seen), std::move(inner), make_constant(0)),
                  [&](Row row) { return model(data[0][row], model(data[1][row], 0, 1), 0); });
    EXPECT_EQ(seen, rows);
  }
}

TEST_F(ExpressionTest, CoalesceStopsAtTheFirstValue) {
  for (int round = 0; round < kRounds; ++round) {
    load_random(3, 100);
    Rows seen;
    expect_values(*make_coalesce(expressions(make_column(0), make_column(1), spy(2, seen))),
                  [&](Row row) {
                    return data[data[0][row] ? 0 : data[1][row] ? 1 : 2][row];
                  });
    EXPECT_EQ(seen, rows_where([&](Row row) { return !data[0][row] && !data[1][row]; }));
  }
}

TEST_F(ExpressionTest, DistinctAndNullIfNeverCompareANull) {
  for (int round = 0; round < kRounds; ++round) {
    load_random(2, 3);
    const Values& a = data[0];
    const Values& b = data[1];
    Rows seen;
    const auto call = [&](FunctionPtr (*make)(FunctionPtr)) {
      const auto equal = [](const Values& in) { return boolean(in[0].value() == in[1].value()); };
      return make_call(make(std::make_unique<SpyFunction>(seen, equal)),
                       expressions(make_column(0), make_column(1)));
    };
    expect_booleans(*call(make_is_distinct), [&](Row row) { return boolean(a[row] != b[row]); });
    expect_values(*call(make_null_if),
                  [&](Row row) { return a[row] == b[row] ? Value{} : a[row]; });
  }
}

TEST_F(ExpressionTest, GreatestPassesOverNulls) {
  for (int round = 0; round < kRounds; ++round) {
    load_random(3, 9);
    const Value last = round % 2 == 0 ? 4 : Value{};
    const ExpressionPtr node = make_call(make_extreme(integers(Operation::kGreater)),
                                         expressions(make_column(0), make_column(1), make_column(2),
                                                     last ? make_constant(*last) : make_null()));
    expect_values(*node, [&](Row row) {
      return std::max({data[0][row], data[1][row], data[2][row], last});
    });
  }
}

TEST_F(ExpressionTest, InListIsAnOrOfEqualities) {
  for (int round = 0; round < kRounds; ++round) {
    load_random(1, 20);
    InList<Word> list{std::vector<Word>(random() % 12), round % 2 == 0, round % 4 < 2};
    for (Word& item : list.items) item = random() % 20;
    expect_booleans(*make_call(make_in_list(list), expressions(make_column(0))), [&](Row row) {
      if (!data[0][row]) return Value{};
      if (std::ranges::count(list.items, *data[0][row]) > 0) return boolean(!list.negated);
      return list.has_null ? Value{} : boolean(list.negated);
    });
  }
}

TEST_F(ExpressionTest, AFunctionOfADictionaryIsComputedOncePerUsedEntry) {
  constexpr std::array<Word, 6> kDictionary{0, 1, 2, 3, 4, 5};
  for (int round = 0; round < kRounds; ++round) {
    load_random(1, 5 + (round % 2));
    std::vector<std::uint16_t> codes;
    for (const Value& value : data[0]) codes.push_back(value.value_or(0xFFFF));
    columns[0].codes = codes.data();
    columns[0].dictionary = kDictionary;

    // Not strict, and null for one value.
    const auto function = [](const Values& in) {
      return in[0] == in[1] ? Value{} : in[0].value_or(1) % 2;
    };
    Rows seen;
    const ExpressionPtr node =
        make_call(once_per_value(std::make_unique<SpyFunction>(seen, function)),
                  expressions(make_column(0), make_constant(3)));
    const auto model = [&](Row row) { return function({data[0][row], 3}); };
    std::set<Value> values;
    const Rows needed = rows_where([&](Row row) {
      return values.insert(data[0][row]).second || rows.size() <= kDictionary.size();
    });
    expect_values(*node, model);
    EXPECT_EQ(std::exchange(seen, {}), needed);
    expect_selection(*node, model);
    EXPECT_EQ(seen, needed);
  }
}

TEST_F(ExpressionTest, AFunctionOfConstantsIsComputedOnceAndOnlyIfARowNeedsIt) {
  load({Values(10)});
  Rows seen;
  const auto next = [](const Values& in) { return *in[0] + 1; };
  const ExpressionPtr node = make_call(once_per_value(std::make_unique<SpyFunction>(seen, next)),
                                       expressions(make_constant(3)));
  for (const Rows& selection : {Rows{}, Rows{2, 5, 9}}) {
    rows = selection;
    expect_values(*node, [](Row) { return 4; });
  }
  EXPECT_EQ(seen, Rows{2});
}

}  // namespace
}  // namespace weir::engine
