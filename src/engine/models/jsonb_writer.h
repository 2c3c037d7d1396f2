// Writes objects in the stored form of jsonb, which engine/kernels/jsonb_kernels.cpp describes.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "engine/arena.h"
#include "engine/batch.h"

namespace weir::engine::models {

// The order in which an object has its keys.
inline bool is_earlier_key(std::string_view left, std::string_view right) {
  return left.size() != right.size() ? left.size() < right.size() : left < right;
}

class JsonbWriter {
 public:
  // The keys are distinct and in order. A value for each must follow, and then end_object().
  void begin_object(std::span<const std::string_view> keys);
  void end_object();

  void null();
  void boolean(bool value);
  void text(std::string_view value);
  // A finite one, with the fewest digits that read back as it.
  void number(double value);

  // The outermost object, once it has ended. Leaves the writer empty.
  Word take(Arena& arena);

 private:
  struct Object {
    std::size_t next_entry;
    std::size_t first_entry;
    std::size_t data;        // where the first child begins
    std::size_t last_child;  // where the latest ends
  };

  void align();
  void end_child(std::uint32_t type);

  std::string bytes_;
  std::vector<Object> open_;
};

}  // namespace weir::engine::models
