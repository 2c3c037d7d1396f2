#include "runtime/program.h"

#include <algorithm>
#include <numeric>

#include "catalog/schema.h"
#include "catalog/settings.h"
#include "catalog/view.h"
#include "pg/compat.h"
#include "pg/identity.h"
#include "pg/nodes.h"
#include "plan/lookup.h"
#include "runtime/dead_letters.h"
#include "runtime/feed.h"
#include "runtime/operators.h"

extern "C" {
#include "utils/lsyscache.h"
}

namespace weir::runtime {
namespace {

// One query at a time is at work, so they share their scratch memory.
engine::Arena& arena() {
  static engine::Arena shared;
  return shared;
}

// A timer may have taken a query a little past the time that the log gives its next events.
engine::Column at_least(engine::Column times, engine::Row rows, int64 least, engine::Arena& arena) {
  if (rows == 0 || static_cast<int64>(times.values[0]) >= least) return times;
  auto* raised = arena.allocate<engine::Word>(rows);
  for (engine::Row row = 0; row < rows; ++row)
    raised[row] = std::max(static_cast<int64>(times.values[row]), least);
  return {raised};
}

engine::Column scan(stream::EventBatch& events, AttrNumber attribute, engine::Time before,
                    engine::Arena& arena) {
  if (attribute > 0) return events.column(attribute);
  if (attribute == plan::kArrival) return events.arrivals();
  if (attribute == plan::kClock)
    return at_least(events.clocks(), events.rows(), before.clock, arena);
  if (attribute == plan::kWatermark)
    return at_least(events.watermarks(), events.rows(), before.watermark, arena);
  auto* rows = arena.allocate<engine::Word>(events.rows());
  std::iota(rows, rows + events.rows(), 0);
  return {rows};
}

// The server's plan of the whole SELECT is never run. Starting it checks every privilege, and it
// knows all that the SELECT depends on. Raises.
PlannedStmt* check_privileges(const Query* query, const plan::Plan& plan) {
  PlannedStmt* statement = plan::plan_select(query).statement;
  // A window may read the event time without naming it.
  for (const plan::ScanColumn& column : plan.scan) {
    if (column.attribute > 0) pg::require_select(statement, plan.stream, column.attribute);
  }
  QueryDesc* run = CreateQueryDesc(statement, "", GetActiveSnapshot(), InvalidSnapshot,
                                   None_Receiver, nullptr, nullptr, 0);
  ExecutorStart(run, EXEC_FLAG_EXPLAIN_ONLY);
  ExecutorEnd(run);
  FreeQueryDesc(run);
  return statement;
}

}  // namespace

template <typename Body>
void Program::as_owner(Body body) {
  const pg::SavedIdentity saved = pg::call([&] { return pg::become(owner_, settings_); });
  struct Rewind {
    engine::Arena::Mark mark = arena().mark();
    ~Rewind() { arena().rewind(mark); }
  } const rewind;
  body();
  pg::call([&] { pg::restore(saved); });
}

Program::Program(Oid view) {
  context_.view = view;
  Oid definition = InvalidOid;
  catalog::ViewOptions options;
  pg::call_in(context_.memory.get(), [&] {
    options = catalog::view_options(view);
    definition = catalog::definition_of(view);
    context_.storage = options.storage;
    owner_ = catalog::owner_of(definition);
    settings_ = catalog::settings_for(options.settings, owner_);
    tables_ = list_delete_oid(catalog::storage_of(view), definition);
  });
  context_.dependencies.add(definition);
  as_owner([&] {
    pg::call_in(context_.memory.get(), [&] {
      context_.plan = plan::make_plan(catalog::query_of_view(definition), options);
      context_.layout = plan::make_layout(*context_.plan);
    });
    const pg::OwnedContext checking("pg_weir privileges");
    context_.dependencies.add(*pg::call_in(checking.get(), [&] {
      return check_privileges(catalog::query_of_view(definition), *context_.plan);
    }));
    auto result = context_.plan->grouping != nullptr
                      ? make_aggregation(*context_.plan->grouping, nullptr, context_)
                      : make_row_sink(context_);
    operators_ = make_stages(context_.plan->stages, *result, context_);
    operators_.push_back(std::move(result));
  });
}

std::vector<pg::RelationLock> Program::locks() const {
  std::vector<pg::RelationLock> locks;
  locks.reserve(list_length(tables_) + context_.dependencies.relations().size());
  for (int i = 0; i < list_length(tables_); ++i)
    locks.push_back({list_nth_oid(tables_, i), RowExclusiveLock});
  for (const Oid relation : context_.dependencies.relations())
    locks.push_back({relation, AccessShareLock});
  return locks;
}

void Program::begin_step(engine::Time time, bool careful, bool pause_on_error) {
  context_.time = time;
  context_.careful = careful;
  context_.pause_on_error = pause_on_error;
  context_.held_error.reset();
  context_.changed = false;
  for (const auto& each : operators_) each->begin_step();
}

void Program::seed() {
  as_owner([&] {
    for (const auto& each : operators_) each->seed(arena());
  });
}

void Program::retry_groups() {
  as_owner([&] {
    for (const auto& each : operators_) each->retry_groups(arena());
  });
}

void Program::process(stream::EventBatch& events, const OnFault& on_fault) {
  const engine::Time before = context_.time;
  if (uses_time()) advance(events.time_after());
  as_owner([&] {
    // A batch that cannot be decoded is the fault of no one event.
    const engine::Batch batch{events.rows(), blank_columns(*context_.plan, arena()),
                              engine::all_rows(events.rows())};
    for (const plan::ScanColumn& wanted : context_.plan->scan)
      batch.columns[wanted.column] = scan(events, wanted.attribute, before, arena());

    context_.late.clear();
    feed(*operators_.front(), batch, context_, arena(),
         [&](engine::Row row, const pg::Error& error) {
           if (!context_.late.empty()) context_.late[row] = nullptr;
           on_fault(row, error);
         });
    for (engine::Row row = 0; row < context_.late.size(); ++row) {
      if (context_.late[row] != nullptr) record_late(context_, events, row, context_.late[row]);
    }
    if (std::ranges::none_of(operators_, &Operator::is_full)) return;
    for (const auto& each : operators_) each->advance(context_.time, arena());
  });
}

bool Program::end_step() {
  as_owner([&] {
    alarm_ = {};
    for (const auto& each : operators_) {
      each->advance(context_.time, arena());
      each->flush(arena());
      alarm_ = alarm_.earliest(each->alarm());
    }
  });
  // Until time has begun no horizon passes anything, and an alarm would ring in vain for ever.
  alarm_.clock = std::max(alarm_.clock, engine::kDawn + 1);
  alarm_.watermark = std::max(alarm_.watermark, engine::kDawn + 1);
  context_.workspace.reset();
  return context_.changed;
}

std::size_t Program::cached_bytes() const {
  std::size_t bytes = 0;
  for (const auto& each : operators_) bytes += each->cached_bytes();
  return bytes;
}

void Program::release_largest_cache() {
  Operator& largest = **std::ranges::max_element(operators_, {}, &Operator::cached_bytes);
  as_owner([&] { largest.release_cache(arena()); });
}

std::vector<Description> Program::describe() const {
  std::vector<Description> lines;
  for (const auto& each : operators_) each->describe(lines);
  return lines;
}

}  // namespace weir::runtime
