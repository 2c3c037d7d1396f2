#include "engine/kernels/comparison_functions.h"

#include <array>

#include "engine/selection.h"

namespace weir::engine {
namespace {

// A column that can be changed in place.
struct Draft {
  Word* values;
  std::uint8_t* nulls;

  Draft(const Call& call, const Argument& source)
      : values(call.arena.allocate<Word>(call.batch_rows)),
        nulls(call.arena.filled<std::uint8_t>(call.batch_rows, 0)) {
    for (const Row row : call.rows) take(source, row);
  }

  void take(const Argument& source, Row row) const {
    values[row] = source.value(row);
    nulls[row] = source.is_null(row) ? 1 : 0;
  }
};

class IsDistinct final : public Function {
 public:
  explicit IsDistinct(FunctionPtr equal) : equal_(std::move(equal)) {}

  Column apply(const Call& call) override {
    Word* values = call.arena.allocate<Word>(call.batch_rows);
    for (const Row row : call.rows) {
      values[row] = call.arguments[0].is_null(row) != call.arguments[1].is_null(row) ? 1 : 0;
    }
    const Selection complete = call.complete_rows();
    const Column equal = equal_->apply(call.only(complete));
    for (const Row row : complete) values[row] = equal.values[row] ^ 1U;
    if (equal.nulls == nullptr) return {values};

    // A user's operator may be null for values that are not, and then so is the result.
    auto* nulls = call.arena.filled<std::uint8_t>(call.batch_rows, 0);
    for (const Row row : complete) nulls[row] = equal.nulls[row];
    return {values, nulls};
  }

 private:
  FunctionPtr equal_;
};

class NullIf final : public Function {
 public:
  explicit NullIf(FunctionPtr equal) : equal_(std::move(equal)) {}

  Column apply(const Call& call) override {
    Column result = call.column(0);
    const Selection equal = equal_->select(call.only(call.complete_rows()));
    if (equal.empty()) return result;
    auto* nulls = call.arena.filled<std::uint8_t>(call.batch_rows, 0);
    if (result.nulls != nullptr) std::copy_n(result.nulls, call.batch_rows, nulls);
    for (const Row row : equal) nulls[row] = 1;
    result.nulls = nulls;
    return result;
  }

 private:
  FunctionPtr equal_;
};

class Extreme final : public Function {
 public:
  explicit Extreme(FunctionPtr beats) : beats_(std::move(beats)) {}

  Column apply(const Call& call) override {
    const Draft best(call, call.arguments.front());
    bool nullable = call.arguments.front().column.nulls != nullptr;
    for (const Argument& rival : call.arguments.subspan(1)) {
      const Column so_far{best.values, nullable ? best.nulls : nullptr};
      const std::array pair{rival, Argument{so_far}};
      for (const Row row : beats_->select({pair, call.batch_rows, call.rows, call.arena})) {
        best.take(rival, row);
      }
      if (!nullable) continue;
      for (const Row row : call.rows) {
        if (best.nulls[row] != 0) best.take(rival, row);
      }
      nullable = rival.column.nulls != nullptr;
    }
    return {best.values, nullable ? best.nulls : nullptr};
  }

 private:
  FunctionPtr beats_;
};

template <typename Item>
class Membership final : public Function {
 public:
  explicit Membership(InList<Item> list) : list_(std::move(list)) {
    std::sort(list_.items.begin(), list_.items.end());
  }

  Column apply(const Call& call) override {
    const Column column = call.column(0);
    Word* values = call.arena.allocate<Word>(call.batch_rows);
    // What is not found might be the list's null, so only a match has a known outcome.
    auto* nulls = list_.has_null ? call.arena.filled<std::uint8_t>(call.batch_rows, 1) : nullptr;
    for (const Row row : call.complete_rows()) {
      const bool found = contains(column.values[row]);
      values[row] = found != list_.negated ? 1 : 0;
      if (nulls != nullptr) nulls[row] = found ? 0 : 1;
    }
    return {values, nulls != nullptr ? nulls : column.nulls};
  }

  Selection select(const Call& call) override {
    if (list_.negated && list_.has_null) return {};
    const Word* values = call.column(0).values;
    return keep_rows(call.complete_rows(), call.arena,
                     [&](Row row) { return contains(values[row]) != list_.negated; });
  }

 private:
  [[nodiscard]] bool contains(Word value) const {
    if constexpr (std::is_same_v<Item, Word>) {
      return search(value);
    } else {
      return search(payload(value));
    }
  }

  // A binary search whose steps do not depend on the key, so there is no branch to mispredict.
  template <typename Key>
  [[nodiscard]] bool search(Key key) const {
    if (list_.items.empty()) return false;
    const Item* first = list_.items.data();
    for (std::size_t count = list_.items.size(); count > 1; count -= count / 2) {
      first += first[count / 2] <= key ? count / 2 : 0;
    }
    return *first == key;
  }

  InList<Item> list_;
};

}  // namespace

FunctionPtr make_is_distinct(FunctionPtr equal) {
  return std::make_unique<IsDistinct>(std::move(equal));
}

FunctionPtr make_null_if(FunctionPtr equal) { return std::make_unique<NullIf>(std::move(equal)); }

FunctionPtr make_extreme(FunctionPtr beats) { return std::make_unique<Extreme>(std::move(beats)); }

FunctionPtr make_in_list(InList<Word> list) {
  return std::make_unique<Membership<Word>>(std::move(list));
}

FunctionPtr make_in_list(InList<std::string> list) {
  return std::make_unique<Membership<std::string>>(std::move(list));
}

}  // namespace weir::engine
