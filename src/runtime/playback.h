// Gives a program what a merged reader delivers. It needs no worker: a command can do so too,
// between the program's begin_step() and end_step().
#pragma once

#include <functional>
#include <span>

#include "runtime/program.h"
#include "stream/merged_reader.h"

namespace weir::runtime {

// Adds what the program needs of a reader.
void add_wants(stream::Wants& wants, const Program& program);

// An event that fails is left out, and passed to `on_fault`. The current memory context should be
// one that is reset afterwards.
using OnEventFault = std::function<void(stream::EventBatch&, engine::Row, const pg::Error&)>;
void play(Program& program, std::span<const stream::Delivery> deliveries,
          const OnEventFault& on_fault);

}  // namespace weir::runtime
