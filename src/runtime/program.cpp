#include "runtime/program.h"

#include <algorithm>
#include <set>

#include "catalog/change_log.h"
#include "catalog/schema.h"
#include "catalog/settings.h"
#include "catalog/view.h"
#include "pg/compat.h"
#include "pg/identity.h"
#include "pg/nodes.h"
#include "plan/changes.h"
#include "plan/lookup.h"
#include "plan/shedding.h"
#include "runtime/dead_letters.h"
#include "runtime/feed.h"
#include "runtime/operators.h"
#include "runtime/privileges.h"
#include "runtime/steps/common_work.h"
#include "runtime/steps/shed_by.h"
#include "runtime/transforms/transform_sink.h"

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

// Operators remember where rows are, and which indexes to scan. This changes when TRUNCATE, VACUUM
// FULL, REINDEX CONCURRENTLY or the like has made that wrong, and not with a table's statistics.
std::vector<Oid> files_and_indexes(const List* tables) {
  std::vector<Oid> parts;
  pg::call([&] {
    for (int i = 0; i < list_length(tables); ++i) {
      Relation table = table_open(list_nth_oid(tables, i), AccessShareLock);
      parts.push_back(pg::file_of(table));
      List* indexes = RelationGetIndexList(table);
      for (int j = 0; j < list_length(indexes); ++j) {
        if (get_index_isvalid(list_nth_oid(indexes, j))) parts.push_back(list_nth_oid(indexes, j));
      }
      list_free(indexes);
      table_close(table, NoLock);
    }
  });
  return parts;
}

}  // namespace

template <typename Body>
void Program::as_owner(Body body) {
  struct Rewind {
    engine::Arena::Mark mark = arena().mark();
    ~Rewind() { arena().rewind(mark); }
  } const rewind;
  if (is_owner_) return body();
  const pg::SavedIdentity saved = pg::call([&] { return pg::become(owner_, settings_); });
  is_owner_ = true;
  try {
    body();
  } catch (...) {
    is_owner_ = false;
    throw;
  }
  is_owner_ = false;
  pg::call([&] { pg::restore(saved); });
}

void Program::stay_owner(const std::function<void()>& calls) { as_owner(calls); }

Program::Program(Oid view) : Program(view, NIL) {}

Program::Program(Oid view, const List* stored_options) {
  context_.view = view;
  Oid definition = InvalidOid;
  catalog::ViewOptions options;
  pg::call_in(context_.memory.get(), [&] {
    options = stored_options == NIL ? catalog::view_options(view)
                                    : catalog::read_view_options(stored_options);
    if (stored_options == NIL) stored_options = catalog::stored_view_options(view).ours;
    definition =
        catalog::internal_relation(catalog::storage_relation_name(options.storage, "query"));
    context_.storage = options.storage;
    owner_ = catalog::owner_of(definition);
    settings_ = catalog::settings_for(options.settings, owner_);
    tables_ = list_delete_oid(catalog::storage_of(view), definition);
  });
  context_.identity = std::to_string(owner_);
  context_.identity = common_name(settings_, context_);
  files_and_indexes_ = files_and_indexes(tables_);
  context_.dependencies.add(definition);
  as_owner([&] {
    pg::call_in(context_.memory.get(), [&] {
      context_.plan = plan::make_plan(catalog::query_of_view(definition), options);
      context_.layout = plan::make_layout(*context_.plan);
    });
    const pg::OwnedContext checking("pg_weir privileges");
    context_.dependencies.add(
        *pg::call_in(checking.get(), [&] { return check_privileges(definition, *context_.plan); }));
    context_.clocks.set_streams(*context_.plan);
    prepare_to_shed(stored_options);
    auto result = options.is_transform ? std::make_unique<TransformSink>(definition, context_)
                  : context_.plan->grouping != nullptr
                      ? make_aggregation(*context_.plan->grouping, nullptr, context_)
                      : make_row_sink(context_);
    transform_ = dynamic_cast<TransformSink*>(result.get());
    passes_punctuations_ = transform_ != nullptr && transform_->inserter().is_of_stream();
    operators_ = make_stages(context_.plan->stages, *result, context_);
    result->follow(context_.plan->timeline);
    operators_.push_back(std::move(result));
    for (const Oid stream : streams())
      forks_.push_back(std::make_unique<Fork>(stream, operators_, context_));
    for (const OperatorPtr& each : operators_) {
      auto* scan = dynamic_cast<Scan*>(each.get());
      if (scan != nullptr && scan->reads_contents())
        row_forks_.push_back(std::make_unique<Fork>(*scan, operators_, context_));
    }
  });
  ResultLog* log = pg::call_in(context_.memory.get(), [&] {
    return ResultLog::of_view(view, options.storage, *context_.plan, *context_.layout);
  });
  if (log != nullptr) result_log_.emplace(*log);
}

Program::~Program() = default;

void Program::prepare_to_shed(const List* options) {
  catalog::LoadOptions load;
  const List* streams = pg::call_in(context_.memory.get(), [&]() -> List* {
    load = catalog::load_options(options);
    if (!load.sheds()) return NIL;
    plan::check_may_shed(*context_.plan, load);
    return plan::sheddable_streams(*context_.plan);
  });
  for (int i = 0; i < list_length(streams); ++i) {
    const Oid stream = list_nth_oid(streams, i);
    shed_by_[stream] = load.shed_by == nullptr
                           ? nullptr
                           : std::make_unique<ShedBy>(load.shed_by, stream, context_);
  }
}

std::vector<pg::RelationLock> Program::locks() const {
  std::vector<pg::RelationLock> locks;
  locks.reserve(list_length(tables_) + context_.dependencies.relations().size());
  for (int i = 0; i < list_length(tables_); ++i)
    locks.push_back({list_nth_oid(tables_, i), RowExclusiveLock});
  for (const Oid relation : context_.dependencies.relations())
    locks.push_back({relation, AccessShareLock});
  if (transform_ != nullptr) transform_->inserter().add_locks(locks);
  return locks;
}

bool Program::is_out_of_date() {
  return context_.dependencies.have_changed() || files_and_indexes(tables_) != files_and_indexes_ ||
         (transform_ != nullptr && transform_->inserter().is_out_of_date());
}

bool Program::caches_target() const {
  return transform_ != nullptr && transform_->inserter().has_cache();
}

void Program::begin_step(std::span<const catalog::Position> positions, bool careful,
                         bool pause_on_error) {
  for (const catalog::Position& position : positions)
    context_.clocks.set(position.stream, position.time);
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

void Program::each_operator(const std::function<void(Operator&, engine::Arena&)>& visit) {
  as_owner([&] {
    for (const auto& each : operators_) visit(*each, arena());
  });
}

void Program::process(stream::EventBatch& events, engine::Row first, engine::Row count,
                      const OnFault& on_fault, engine::Selection only, double weight) {
  Fork& fork = **std::ranges::find(forks_, events.stream(), &Fork::stream);
  const engine::Row size = fork.goes_singly() ? 1 : count;
  as_owner([&] {
    const engine::Arena::Mark mark = arena().mark();
    process_rows(events, first, count, on_fault);
    for (engine::Row row = first; !fork.scans().empty() && row < first + count; row += size) {
      if (size < count && !only.empty() && !std::ranges::binary_search(only, row - first)) continue;
      process_run(fork, events, row, size, on_fault, size == count ? only : engine::Selection{},
                  weight);
      arena().rewind(mark);
    }
    if (std::ranges::none_of(operators_, &Operator::is_full)) return;
    for (const auto& each : operators_) each->advance(each->now(), arena());
  });
}

void Program::load(stream::EventBatch& rows, const OnFault& on_fault) {
  as_owner([&] { process_rows(rows, 0, rows.rows(), on_fault); });
}

// A row that fails as it leaves has failed as it came.
void Program::process_rows(stream::EventBatch& changes, engine::Row first, engine::Row count,
                           const OnFault& on_fault) {
  std::set<engine::Row> failed;
  const engine::Arena::Mark mark = arena().mark();
  for (const auto& fork : row_forks_) {
    if (fork->stream() != changes.stream()) continue;
    process_run(*fork, changes, first, count, [&](engine::Row row, const pg::Error& error) {
      const bool comes = DatumGetInt32(changes.column(catalog::kDiffColumn).values[row]) > 0;
      if (comes && failed.insert(row).second) on_fault(row, error);
    });
    arena().rewind(mark);
  }
}

void Program::process_run(Fork& fork, stream::EventBatch& events, engine::Row first,
                          engine::Row count, const OnFault& on_fault, engine::Selection only,
                          double weight) {
  // A batch that cannot be decoded is the fault of no one event.
  const engine::Batch batch{
      count, context_.errands.begin_run(*context_.plan, events, first, count, arena()),
      only.empty() ? engine::all_rows(count) : only};
  for (const Scan* scan : fork.scans()) scan->read(events, first, batch, weight, arena());
  if (uses_time()) advance(fork.stream(), events.time_after(first + count));

  context_.late.clear();
  feed(fork, batch, context_, arena(), [&](engine::Row row, const pg::Error& error) {
    if (!context_.late.empty()) context_.late[first + row] = nullptr;
    on_fault(first + row, error);
  });
  for (engine::Row row = first; !context_.late.empty() && row < first + count; ++row) {
    if (context_.late[row] != nullptr) record_late(context_, events, row, context_.late[row]);
  }
}

void Program::punctuate(Oid stream, int64 time) {
  if (uses_time()) advance(stream, {time, time});
  if (!passes_punctuations_) return;
  as_owner([&] {
    bool has_alarm = false;
    for (const auto& each : operators_) {
      each->advance(each->now(), arena());
      each->flush(arena());
      has_alarm = has_alarm || each->alarm() != engine::Alarm{};
    }
    transform_->punctuate(stream, time, has_alarm);
  });
}

bool Program::end_step() {
  as_owner([&] {
    context_.clocks.clear_alarms();
    for (const auto& each : operators_) {
      each->advance(each->now(), arena());
      each->flush(arena());
      context_.clocks.add_alarm(each->timeline(), each->alarm());
    }
  });
  context_.workspace.reset();
  return context_.changed;
}

std::size_t Program::cached_bytes() const {
  std::size_t bytes = 0;
  for (const auto& each : operators_) bytes += each->cached_bytes();
  return bytes;
}

std::size_t Program::own_bytes() const {
  constexpr std::size_t kOperatorBytes = 2048;
  constexpr std::size_t kWorkspaceBytes = 16384;
  return context_.memory.bytes() + kWorkspaceBytes + kOperatorBytes * operators_.size();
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
