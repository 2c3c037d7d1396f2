// All the rows that a browser has chosen of a view, as CSV. The server copies them at the start, so
// a slow download holds no lock and no snapshot.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "console/account.h"
#include "console/reader.h"

namespace weir::console {

class Download {
 public:
  Download(Account& account, const Fields& fields);

  [[nodiscard]] const std::string& name() const { return name_; }

  // Has only a row and a few kilobytes in memory at a time. `write` throws to end it early.
  void send(const std::function<void(std::string_view)>& write);

 private:
  void add_line(const Rows& row);

  Quota::Share share_;
  Reader reader_;
  std::string name_;
  std::string unsent_;
};

}  // namespace weir::console
