// The names that a part of a document can use while it is compiled, and what all parts share.
// Nothing here outlasts the compilation, but for the steps and what they hold.
#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <unordered_map>
#include <vector>

#include "engine/models/element.h"
#include "engine/models/values.h"

namespace weir::engine::models {

// Fills some slots, for the given rows.
using Step = std::function<void(Sheet&, Selection)>;

struct Interval {
  double low;
  double high;
  bool has_low;  // whether the bound itself is inside
  bool has_high;

  explicit Interval(const Element& element);
  [[nodiscard]] bool contains(double value) const {
    return (has_low ? value >= low : value > low) && (has_high ? value <= high : value < high);
  }
};

// What the data dictionary says of a field's values.
struct Domain {
  bool is_ordinal = false;
  std::vector<double> listed;  // the valid values, in their order
  ValueSet valid;
  ValueSet invalid;
  ValueSet missing;
  std::vector<Interval> intervals;
};

struct Symbol {
  Slot slot = 0;
  DataType type = DataType::kDouble;
  std::shared_ptr<const Domain> domain = nullptr;  // of a field of the data dictionary
};

struct Field {
  std::string name;
  DataType type;
  Slot slot;
};

DataType data_type_of(const Element& element, std::optional<DataType> otherwise = std::nullopt);

class Compilation;

class Scope {
 public:
  Scope(Compilation& compilation, Scope* outer) : compilation_(compilation), outer_(outer) {}

  [[nodiscard]] Compilation& compilation() const { return compilation_; }
  Scope& nested();

  void define(const Element& definition, std::string_view name, Symbol symbol);

  // Takes note of the DerivedFields in an element, if there is one. Each is compiled when it is
  // first used, so one that nothing uses costs nothing and can raise no error.
  void declare_derived(const Element* transformations);

  // The field that an attribute names.
  Symbol field(const Element& user, std::string_view attribute = "field");
  Slot numeric_field(const Element& user, std::string_view attribute = "field");

  void add_step(Step step) { steps_.push_back(std::move(step)); }

  // What computes the fields of this scope. Call it once nothing more can ask for one.
  Step take_steps();

  // Compiles the DerivedFields that are left, only for their errors.
  void check_unused();

 private:
  std::optional<Symbol> find_own(std::string_view name);

  Compilation& compilation_;
  Scope* outer_;
  std::unordered_map<std::string_view, Symbol> symbols_;
  std::unordered_map<std::string_view, const Element*> derived_;  // null while being compiled
  std::vector<std::string_view> derived_order_;
  std::vector<Step> steps_;
};

class Compilation {
 public:
  Compilation(const Element& dictionary, Strings& strings);

  Scope& new_scope(Scope* outer) { return scopes_.emplace_back(*this, outer); }
  Slot new_slot() { return slots_++; }
  [[nodiscard]] Slot slots() const { return slots_; }
  Strings& strings() { return strings_; }

  // A field of the data dictionary, without a slot.
  [[nodiscard]] bool has_data_field(std::string_view name) const { return fields_.contains(name); }
  Symbol data_field(const Element& user, std::string_view name);

  double literal(const Element& element, std::string_view text, DataType type);

  // The literal in an attribute, or a missing value if there is no such attribute.
  double optional_literal(const Element& element, std::string_view attribute, DataType type);

  // Counts numbers that the model keeps and the document does not spell out one by one.
  void keep_numbers(const Element& element, std::size_t count);

  // Counts numbers for each row that scoring may need beside the slots.
  void widen(std::size_t numbers) { width_ += numbers; }
  [[nodiscard]] std::size_t width() const { return width_ + slots_; }

  // Bounds the recursion through models, expressions, and the fields that those use.
  class Level {
   public:
    Level(Compilation& compilation, const Element& element);
    Level(const Level&) = delete;
    Level& operator=(const Level&) = delete;
    ~Level() { --depth_; }

   private:
    int& depth_;
  };

  // Ends the compilation.
  void check_unused();
  [[nodiscard]] bool is_checking_unused() const { return is_checking_unused_; }

  std::vector<Field> inputs;

 private:
  struct DataField {
    const Element* element;
    std::optional<Symbol> symbol = std::nullopt;
  };

  Strings& strings_;
  const Element& dictionary_;
  std::unordered_map<std::string_view, DataField> fields_;
  std::deque<Scope> scopes_;
  Slot slots_ = 0;
  std::size_t width_ = 0;
  std::size_t kept_ = 0;
  int depth_ = 0;
  bool is_checking_unused_ = false;
};

}  // namespace weir::engine::models
