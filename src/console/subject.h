// Something that a browser can watch.
#pragma once

#include <memory>
#include <string>

#include "console/reader.h"

namespace weir::console {

// Of its JSON. No subject fetches much more than this before it is refused.
inline constexpr std::size_t kLargestSubject = 4 << 20;

class Subject {
 public:
  virtual ~Subject() = default;

  // As it is now, in one line of JSON.
  virtual std::string read(Reader& reader) = 0;

  // Whether it is stored, and so stays the same until some transaction commits.
  [[nodiscard]] virtual bool is_stored() const = 0;
};

// The field `subject` says which kind. web/src/api.ts has the fields and the JSON of each.
std::unique_ptr<Subject> make_subject(const Fields& fields);

}  // namespace weir::console
