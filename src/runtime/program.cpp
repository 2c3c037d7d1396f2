#include "runtime/program.h"

#include <algorithm>

#include "catalog/schema.h"
#include "catalog/settings.h"
#include "catalog/view.h"
#include "pg/identity.h"
#include "pg/nodes.h"
#include "plan/lookup.h"
#include "runtime/faults.h"
#include "runtime/sinks.h"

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

// The server's plan of the whole SELECT is never run. Starting it checks every privilege, and it
// knows all that the SELECT depends on. Raises.
PlannedStmt* check_privileges(const Query* query) {
  PlannedStmt* statement = plan::plan_select(query).statement;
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
  pg::call_in(context_.memory.get(), [&] {
    const catalog::ViewOptions options = catalog::view_options(view);
    definition = catalog::definition_of(view);
    context_.storage = options.storage;
    owner_ = catalog::owner_of(definition);
    settings_ = catalog::settings_for(options.settings, owner_);
    tables_ = list_delete_oid(catalog::storage_of(view), definition);
  });
  context_.dependencies.add(definition);
  as_owner([&] {
    const pg::OwnedContext checking("pg_weir privileges");
    context_.dependencies.add(*pg::call_in(
        checking.get(), [&] { return check_privileges(catalog::query_of_view(definition)); }));
    pg::call_in(context_.memory.get(), [&] {
      context_.plan = plan::make_plan(catalog::query_of_view(definition));
      context_.layout = plan::make_layout(*context_.plan);
    });
    auto sink =
        context_.plan->grouping != nullptr ? make_group_sink(context_) : make_append_sink(context_);
    sink_ = sink.get();
    operators_ = make_stages(context_.plan->stages, *sink, context_);
    operators_.push_back(std::move(sink));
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

void Program::begin_step(bool careful) {
  context_.careful = careful;
  sink_->changed = false;
  for (const auto& each : operators_) each->begin_step();
}

void Program::seed() {
  as_owner([&] { sink_->seed(arena()); });
}

void Program::retry_groups() {
  as_owner([&] { sink_->retry_groups(arena()); });
}

void Program::process(stream::EventBatch& events, const OnFault& on_fault) {
  const bool careful = context_.careful;
  // A batch that cannot be decoded is the fault of no one event.
  for (const plan::ScanColumn& wanted : context_.plan->scan) events.column(wanted.attribute);

  as_owner([&] {
    if (careful) sink_->flush(arena());
    const engine::Arena::Mark mark = arena().mark();
    const auto attempt = [&](engine::Selection rows) {
      arena().rewind(mark);
      sink_->touched = false;
      const engine::Batch batch{events.rows(), blank_columns(*context_.plan, arena()), rows};
      for (const plan::ScanColumn& wanted : context_.plan->scan) {
        batch.columns[wanted.column] = events.column(wanted.attribute);
      }
      operators_.front()->push(batch, arena());
      if (careful) sink_->flush(arena());
    };
    const auto recover = [&](const pg::Error& error) {
      if (!sink_->touched) return;
      if (!careful) throw error;
      sink_->discard();
    };
    isolate_faults(engine::all_rows(events.rows()), context_.workspace, attempt, recover, on_fault);
  });
}

bool Program::end_step() {
  as_owner([&] { sink_->flush(arena()); });
  context_.workspace.reset();
  return sink_->changed;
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
