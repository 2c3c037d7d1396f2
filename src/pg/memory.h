// Memory contexts, for C++.
#pragma once

#include <cstddef>
#include <span>
#include <type_traits>

#include "pg/error.h"

namespace weir::pg {

// A context that lives as long as this object, whatever becomes of the transaction. Its destructor
// is the one place where a destructor calls the server: deleting a context cannot fail.
class OwnedContext {
 public:
  // `name` must be a string literal.
  explicit OwnedContext(const char* name)
      : context_(call([&] {
          return AllocSetContextCreateInternal(TopMemoryContext, name, ALLOCSET_START_SMALL_SIZES);
        })) {}
  OwnedContext(const OwnedContext&) = delete;
  OwnedContext& operator=(const OwnedContext&) = delete;
  ~OwnedContext() { MemoryContextDelete(context_); }

  [[nodiscard]] MemoryContext get() const { return context_; }
  [[nodiscard]] std::size_t bytes() const { return MemoryContextMemAllocated(context_, true); }
  void reset() { MemoryContextReset(context_); }

 private:
  MemoryContext context_;
};

// Makes a context the current one while it lives.
class InContext {
 public:
  explicit InContext(MemoryContext context) : previous_(MemoryContextSwitchTo(context)) {}
  InContext(const InContext&) = delete;
  InContext& operator=(const InContext&) = delete;
  ~InContext() { CurrentMemoryContext = previous_; }

 private:
  MemoryContext previous_;
};

// pg::call() with `context` as the current memory context.
template <typename Body>
auto call_in(MemoryContext context, Body body) {
  const InContext inside(context);
  return call(body);
}

// Ties an object's life to a memory context, for state that the server holds for us and abandons on
// an error. Throws.
template <typename T>
T* owned_by(MemoryContext context, std::unique_ptr<T> object) {
  auto* callback = static_cast<MemoryContextCallback*>(
      call([&] { return MemoryContextAlloc(context, sizeof(MemoryContextCallback)); }));
  callback->func = [](void* argument) { delete static_cast<T*>(argument); };
  callback->arg = object.get();
  MemoryContextRegisterResetCallback(context, callback);
  return object.release();
}

// A new T in the current memory context. Raises.
template <typename T>
T* make(const T& value = {}) {
  static_assert(std::is_trivially_destructible_v<T> && alignof(T) <= MAXIMUM_ALIGNOF);
  return new (palloc(sizeof(T))) T(value);
}

// A growing array in the memory context that was current at its first push_back(). It has no
// destructor, so code that raises can use it. Copies share their elements, as with a List.
template <typename T>
class Array {
  static_assert(std::is_trivially_copyable_v<T>);

 public:
  // Raises.
  T& push_back(T value) {
    static_assert(alignof(T) <= MAXIMUM_ALIGNOF);
    if (size_ == capacity_) {
      capacity_ = capacity_ == 0 ? 4 : 2 * capacity_;
      const std::size_t bytes = sizeof(T[1]) * capacity_;
      data_ = static_cast<T*>(data_ == nullptr ? palloc(bytes) : repalloc_huge(data_, bytes));
    }
    return *new (data_ + size_++) T(value);
  }

  void pop_back() { --size_; }

  [[nodiscard]] int size() const { return size_; }
  [[nodiscard]] bool empty() const { return size_ == 0; }
  [[nodiscard]] T* begin() const { return data_; }
  [[nodiscard]] T* end() const { return data_ + size_; }
  [[nodiscard]] T& back() const { return data_[size_ - 1]; }
  T& operator[](std::ptrdiff_t index) const { return data_[index]; }
  [[nodiscard]] std::span<T> span() const { return {begin(), end()}; }

 private:
  T* data_ = nullptr;
  int size_ = 0;
  int capacity_ = 0;
};

}  // namespace weir::pg
