#include "engine/models/predicate.h"

#include <algorithm>

namespace weir::engine::models {

Predicate::Predicate(const Element& element, Scope& scope) {
  const Compilation::Level level(scope.compilation(), element);
  const std::string_view name = element.name();
  if (name == "True" || name == "False") {
    test_ = name == "True" ? Test::kAlways : Test::kNever;
  } else if (name == "SimplePredicate") {
    compile_simple(element, scope);
  } else if (name == "SimpleSetPredicate") {
    test_ = element.choice<Test>("booleanOperator",
                                 {{"isIn", Test::kIsIn}, {"isNotIn", Test::kIsNotIn}});
    const Symbol field = scope.field(element);
    slot_ = field.slot;
    set_ = std::make_shared<ValueSet>();
    for (const std::string& item : element.next_child("an Array").items())
      set_->insert(key_of(scope.compilation().literal(element, item, field.type)));
  } else if (name == "CompoundPredicate") {
    test_ = element.choice<Test>("booleanOperator", {{"and", Test::kAnd},
                                                     {"or", Test::kOr},
                                                     {"xor", Test::kXor},
                                                     {"surrogate", Test::kSurrogate}});
    for (const Element* part : element.other_children()) parts_.emplace_back(*part, scope);
    if (parts_.empty()) element.malformed("lacks a predicate");
  } else {
    element.refuse();
  }
}

void Predicate::compile_simple(const Element& element, Scope& scope) {
  const Symbol field = scope.field(element);
  slot_ = field.slot;
  const std::string_view operation = element.string("operator");
  if (operation == "isMissing" || operation == "isNotMissing") {
    test_ = operation == "isMissing" ? Test::kIsMissing : Test::kIsPresent;
    element.skip_attributes({"value"});
    return;
  }
  test_ = Test::kCompare;
  outcomes_ = element.choice<std::uint8_t>("operator", {{"equal", kEqual},
                                                        {"notEqual", kLess | kGreater},
                                                        {"lessThan", kLess},
                                                        {"lessOrEqual", kLess | kEqual},
                                                        {"greaterThan", kGreater},
                                                        {"greaterOrEqual", kGreater | kEqual}});
  value_ = scope.compilation().literal(element, element.string("value"), field.type);
  if (is_missing(value_)) element.malformed("compares with NaN");
  if (holds_for(true, false) == holds_for(false, true)) return;

  // An ordinal field is in the order in which its values are listed.
  if (field.domain == nullptr || !field.domain->is_ordinal || field.domain->listed.empty()) {
    if (field.type == DataType::kString) element.refuse("an order of strings that are not ordinal");
    return;
  }
  const std::vector<double>& listed = field.domain->listed;
  scope.compilation().keep_numbers(element, listed.size());
  if (field.type != DataType::kString && std::ranges::is_sorted(listed)) return;
  const auto place = std::ranges::find(listed, value_);
  if (place == listed.end()) element.malformed("has a value that its ordinal field does not list");
  test_ = Test::kIsIn;
  set_ = std::make_shared<ValueSet>();
  for (auto each = listed.begin(); each != listed.end(); ++each) {
    if (holds_for(each < place, place < each)) set_->insert(key_of(*each));
  }
}

Truth Predicate::test_other(const Sheet& sheet, Row row) const {
  if (test_ == Test::kNever) return Truth::kFalse;
  if (!parts_.empty()) return test_parts(sheet, row);
  const double value = sheet[slot_][row];
  if (set_ == nullptr) return truth(is_missing(value) == (test_ == Test::kIsMissing));
  if (is_missing(value)) return Truth::kUnknown;
  return truth(set_->contains(key_of(value)) == (test_ == Test::kIsIn));
}

Truth Predicate::test_parts(const Sheet& sheet, Row row) const {
  bool has_unknown = false;
  bool is_odd = false;
  for (const Predicate& part : parts_) {
    const Truth outcome = part.test(sheet, row);
    if (outcome == Truth::kUnknown) {
      has_unknown = true;
    } else if (test_ == Test::kSurrogate ||
               test_ == (outcome == Truth::kTrue ? Test::kOr : Test::kAnd)) {
      return outcome;
    } else if (outcome == Truth::kTrue) {
      is_odd = !is_odd;
    }
  }
  if (has_unknown) return Truth::kUnknown;
  return truth(test_ == Test::kXor ? is_odd : test_ == Test::kAnd);
}

}  // namespace weir::engine::models
