// Some rows of a continuous view: a page of its table, or those that its chart draws.
#pragma once

#include <string>

#include "console/subject.h"
#include "console/view_shape.h"

namespace weir::console {

class ViewPage final : public Subject {
 public:
  explicit ViewPage(const Fields& fields);

  std::string read(Reader& reader) override;
  [[nodiscard]] bool is_stored() const override { return true; }

 private:
  std::string read_rows(Connection& connection, const std::string& view);
  void update_state(Connection& connection);

  Fields fields_;
  unsigned offset_;
  ViewShape shape_;
  std::string state_;  // of the view's query
  std::string lag_;    // in whole seconds, so that it seldom makes a message differ
  Clock::time_point state_due_;
};

}  // namespace weir::console
