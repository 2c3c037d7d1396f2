// The life of a shared view (catalog/frame.h): it comes when a frame is first opened with its
// arguments, follows the frame's grants and owner, and goes at the commit that drops its last user.
#pragma once

#include "ddl/command.h"
#include "ddl/frame_arguments.h"

namespace weir::ddl {

// Finds or makes it, and keeps it from being dropped. The caller has become the frame's owner.
Oid share_view(const catalog::Frame& frame, const FrameArguments& arguments);

// For a command that acts on a running query: the name itself, unless it is of an opened view.
// Refuses that to all but the frame's owner.
RangeVar* name_of_query(RangeVar* name);

// Passes a frame's grants and owner on to its shared views; and after any command, those of the
// frames that it has changed.
void tend_frame(Oid frame);
void tend_frames(const Command& command);

// Called just before the server drops or replaces a rule, which may be that of an opened view.
void note_dropped_reader(Oid rule);

// Those of one frame that nothing reads, as after a dump that left out a temporary view.
void note_unused_shared_views(Oid frame);

// Of those that were noted.
void drop_unused_shared_views();

}  // namespace weir::ddl
