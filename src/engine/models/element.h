// A PMML document as a tree that remembers what has been read of it. Whatever the compiler has not
// asked for by the end is refused by name, so nothing that we lack can be ignored by oversight.
#pragma once

#include <deque>
#include <functional>
#include <initializer_list>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "engine/arena.h"
#include "engine/models/model_error.h"

namespace weir::engine::models {

inline constexpr std::size_t kMaxDocumentBytes = std::size_t{64} << 20U;
inline constexpr std::size_t kMaxDocumentDepth = 512;
inline constexpr std::size_t kMaxDocumentNodes = 4'000'000;  // elements and attributes

// From UTF-8 to the encoding of the rows, which has ASCII in it. Empty if they are the same.
using Recode = std::function<std::string(std::string_view)>;

class Element {
 public:
  using Names = std::initializer_list<std::string_view>;
  template <typename T>
  using Choices = std::initializer_list<std::pair<std::string_view, T>>;

  [[nodiscard]] std::string_view name() const { return name_; }
  [[nodiscard]] std::string_view text() const { return text_; }

  // Attributes. Those without a default are required.
  [[nodiscard]] std::optional<std::string_view> find(std::string_view attribute) const;
  [[nodiscard]] std::string_view string(std::string_view attribute) const;
  [[nodiscard]] std::optional<double> find_number(std::string_view attribute) const;
  [[nodiscard]] double number(std::string_view attribute) const;
  [[nodiscard]] double number(std::string_view attribute, double otherwise) const;
  [[nodiscard]] double count(std::string_view attribute) const;  // finite, and not negative
  [[nodiscard]] bool flag(std::string_view attribute, bool otherwise) const;

  template <typename T>
  T choice(std::string_view attribute, Choices<T> choices, const char* otherwise = nullptr) const {
    const std::string_view value =
        otherwise == nullptr ? string(attribute) : find(attribute).value_or(otherwise);
    for (const auto& [spelling, meaning] : choices) {
      if (spelling == value) return meaning;
    }
    refuse_value(attribute);
  }

  // Refuses any other value.
  void allow_only(std::string_view attribute, std::string_view value) const;

  [[nodiscard]] const Element* find_child(std::string_view name) const;
  [[nodiscard]] const Element& child(std::string_view name) const;
  [[nodiscard]] std::vector<const Element*> children(std::string_view name) const;

  // The first child that has not been read, and all of them. `what` is for the error if none is
  // left.
  [[nodiscard]] const Element& next_child(const char* what) const;
  [[nodiscard]] std::vector<const Element*> other_children() const;

  // The items of an Array.
  [[nodiscard]] std::vector<std::string> items() const;
  [[nodiscard]] std::vector<double> numbers() const;

  // For what describes a model, and has no bearing on its scores.
  void skip_attributes(Names names) const;
  void skip_children(Names names) const;

  [[noreturn]] void malformed(const std::string& problem) const;
  [[noreturn]] void past_limit(const std::string& problem) const;
  [[noreturn]] void refuse() const;
  [[noreturn]] void refuse(const std::string& what) const;
  [[noreturn]] void refuse_value(std::string_view attribute) const;

  // Refuses the first element or attribute, here or below, that has been neither read nor skipped.
  void check_all_read() const;

 private:
  friend class TreeBuilder;

  enum class Use : std::uint8_t { kUnread, kRead, kSkipped };
  struct Attribute {
    std::string_view name;
    std::string_view value;
    mutable bool is_read = false;
  };

  [[noreturn]] void fail(ModelError::Kind kind, const std::string& message) const;

  std::string_view name_;
  std::string_view text_;
  std::vector<Attribute> attributes_;
  std::vector<const Element*> children_;
  const Element* parent_ = nullptr;
  std::uint32_t line_ = 0;
  mutable Use use_ = Use::kUnread;
};

class Document {
 public:
  // Throws ModelError, or what `recode` throws.
  Document(std::string_view utf8, const Recode& recode);

  [[nodiscard]] const Element& root() const { return elements_.front(); }

 private:
  Arena strings_;
  std::deque<Element> elements_;
};

}  // namespace weir::engine::models
