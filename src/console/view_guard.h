// A link chooses which view its visitor reads, and reading a view can run its author's code with
// the reader's rights. What is here keeps that from happening, as far as a client can.
//
// The author can still add an index or a domain's constraint, or rename the view's schema, between
// the check and the read. No lock that a reader may take stops those.
#pragma once

#include <string>

#include "console/database.h"
#include "console/view_shape.h"

namespace weir::console {

// In a transaction, which keeps the view from being renamed or replaced. Makes the shape that of
// the view. Refuses anything but a continuous view or an opened frame, and one whose reading would
// call a function of a role that lacks some of this role's rights.
void hold_view(Connection& connection, const std::string& view, ViewShape& shape);

}  // namespace weir::console
