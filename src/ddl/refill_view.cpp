#include "ddl/refill_view.h"

#include <algorithm>

#include "catalog/change_log.h"
#include "catalog/options.h"
#include "catalog/schema.h"
#include "catalog/settings.h"
#include "ddl/change_logs.h"
#include "ddl/collation.h"
#include "pg/nodes.h"
#include "pg/transaction.h"
#include "plan/inputs.h"
#include "plan/meaning.h"
#include "runtime/initial_load.h"
#include "runtime/rebuild.h"
#include "runtime/tables/result_log.h"
#include "stream/stop_query.h"

extern "C" {
#include "access/xact.h"
#include "parser/parsetree.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"
}

namespace weir::ddl {
namespace {

using Policy = runtime::OldLetters::Policy;

Node* meaning_of_ttl_column(Oid definition, const catalog::ViewOptions& options) {
  if (options.ttl_column == nullptr) return nullptr;
  Query* query = catalog::query_of_view(definition);
  const AttrNumber column = get_attnum(definition, options.ttl_column);
  return plan::meaning_of(get_tle_by_resno(query->targetList, column)->expr, query);
}

const plan::Inheritance* find_inheritance(const NewQuery& query) {
  if (!have_same_settings(query)) {
    return pg::make(plan::Inheritance{});
  }
  const bool same_ttl_column = equal(
      meaning_of_ttl_column(catalog::definition_of(query.view), catalog::view_options(query.view)),
      meaning_of_ttl_column(query.definition, query.options));
  return plan::find_inheritance(
      *plan::outline_of(query.view),
      *plan::outline_of(catalog::query_of_view(query.definition), query.options), same_ttl_column);
}

const char* describe_loss(const ReplayStart& start) {
  if (const Oid followed = catalog::source_of_log(start.lacking); OidIsValid(followed)) {
    return psprintf("The new query needs " INT64_FORMAT
                    " changes of %s that have been read, and those are not retained.",
                    start.missing, catalog::qualified_name(followed));
  }
  return psprintf("Stream %s no longer retains " INT64_FORMAT
                  " of the events that the new query needs.",
                  catalog::qualified_name(start.lacking), start.missing);
}

void check_loss(const NewQuery& query, const ReplayStart& start,
                const plan::Inheritance& inheritance, MayLose may_lose) {
  const char* view = get_rel_name(query.view);
  if (inheritance.is_complete()) return;
  if (inheritance.obstacle != nullptr && may_lose != MayLose::kAggregates) {
    ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
            errmsg("cannot replace continuous view \"%s\" without losing the history of the "
                   "aggregates that stay",
                   view),
            errdetail("%s %s", describe_loss(start), inheritance.obstacle),
            errhint("To rebuild all of it from what is retained, set both allow_partial = true and "
                    "start = 'earliest'."));
  }
  const bool inherits = !inheritance.bequests.empty();
  const char* outcome =
      !inherits ? "the view holds only what is retained"
      : inheritance.takes_all_state
          ? "the aggregates that stay keep their state, and new ones begin now"
          : "the aggregates that stay keep their state, and the rest covers what is retained";
  if (may_lose == MayLose::kNothing) {
    ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
            errmsg("cannot rebuild continuous view \"%s\" from the events that are retained", view),
            errdetail("%s", describe_loss(start)),
            errhint("Set allow_partial = true to replace it anyway. Then %s.", outcome));
  }
  ereport(NOTICE, errmsg("continuous view \"%s\" is rebuilt in part: %s", view, outcome),
          errdetail("%s", describe_loss(start)));
}

// With all of its state, the query also has the old one's positions.
void take_positions(const NewQuery& query, std::span<catalog::Position> positions) {
  const pg::Array<catalog::Position> old = catalog::read_positions(query.view);
  for (catalog::Position& position : positions) {
    const catalog::Position* found =
        std::ranges::find(old, position.stream, &catalog::Position::stream);
    if (found == old.end()) elog(ERROR, "a query's positions are in other streams than it reads");
    position = *found;
  }
}

struct Course {
  ReplayStart start;
  const plan::Inheritance* inheritance = nullptr;  // null unless there are bequests
  const char* old_storage = nullptr;
  Policy policy = Policy::kReplace;
  bool plays_past = true;
  bool catches_up = true;
};

// Throws.
void run(const NewQuery& query, const Course& course) {
  const plan::Inheritance* inheritance = course.inheritance;
  const bool starts_empty = inheritance == nullptr || !inheritance->takes_all_state;
  // The rows of a view are all loaded again, and get new letters.
  std::vector<Oid> streams;
  for (const plan::Input* input : query.plan->inputs) {
    if (!starts_empty || input->kind != plan::Input::Kind::kContents)
      streams.push_back(pg::call([&] { return plan::stream_of(*input); }));
  }
  runtime::OldLetters letters(query.view, course.policy, streams);
  runtime::Rebuild rebuild(query.definition, query.stored_options, course.start.positions.span());
  rebuild.set_past(&letters, inheritance);
  if (starts_empty) {
    rebuild.step([&](runtime::Program& program) {
      program.seed();
      runtime::load_contents(program, query.options.pause_on_error);
    });
  }

  // Most of the way, the old query can go on running.
  if (course.plays_past && course.policy == Policy::kReplace) rebuild.catch_up_with(query.view);
  pg::call([&] { stream::stop_query(query.view); });
  if (course.plays_past) rebuild.catch_up_with(query.view);
  letters.settle(query.definition);
  rebuild.set_past(nullptr, nullptr);
  if (inheritance != nullptr) {
    rebuild.step([&](runtime::Program& program) {
      runtime::inherit_groups(program, *inheritance, course.old_storage);
    });
  }
  if (course.catches_up) rebuild.catch_up();

  const std::function<runtime::LetterFate(const runtime::Letter&)> keep = [](const auto&) {
    return runtime::LetterFate::kStays;
  };
  pg::call([&] {
    pg::renew_snapshot();
    runtime::sort_letters(query.definition, query.view, keep);
    catalog::forget_positions(query.view);
    pg::renew_snapshot();
    catalog::write_positions(rebuild.positions());
  });
}

}  // namespace

bool have_same_settings(const NewQuery& query) {
  if (is_of_other_collation(query.view)) return false;
  const auto of_values = [&](const char* captured) {
    return catalog::with_option(catalog::settings_for(captured, catalog::owner_of(query.view)),
                                "search_path", nullptr);
  };
  return equal(of_values(catalog::view_options(query.view).settings),
               of_values(query.options.settings)) ||
         !plan::may_read_settings(catalog::query_of_view(catalog::definition_of(query.view)));
}

void refill_view(const NewQuery& query, StartAt at, MayLose may_lose, bool is_paused) {
  follow_inputs(*query.plan);
  Course course{.start = find_replay_start(query.view, *query.plan, query.options, at),
                .old_storage = catalog::view_options(query.view).storage,
                .plays_past = at != StartAt::kLatest,
                // It is for the worker to pause at an event that fails.
                .catches_up = !is_paused && !query.options.pause_on_error};
  if (course.start.skips_read_events) course.policy = Policy::kMerge;
  if (OidIsValid(course.start.lacking)) {
    const plan::Inheritance* inheritance = find_inheritance(query);
    check_loss(query, course.start, *inheritance, may_lose);
    if (inheritance->bequests.empty()) {
      // It has been given no more than this.
      for (catalog::Position& position : course.start.positions) position.events_in = 0;
    } else {
      course.inheritance = inheritance;
      course.policy = Policy::kKeep;
      course.plays_past = !inheritance->takes_all_state && !inheritance->is_complete();
    }
  }
  if (course.policy != Policy::kReplace) stream::stop_query(query.view);

  pg::push_latest_snapshot();
  const pg::Array<catalog::Position> old_positions = catalog::read_positions(query.view);
  // What it inherits lacks the events that were shed.
  for (catalog::Position& position : course.start.positions) {
    const auto* old = std::ranges::find(old_positions, position.stream, &catalog::Position::stream);
    if (course.inheritance != nullptr && old != old_positions.end())
      position.events_shed = old->events_shed;
  }
  if (course.inheritance != nullptr && !course.plays_past) {
    take_positions(query, course.start.positions.span());
    if (course.inheritance->takes_all_state)
      runtime::inherit_tables(*course.inheritance, course.old_storage, query.options.storage);
  }
  pg::entry([&] { run(query, course); });
  PopActiveSnapshot();
  CommandCounterIncrement();
  for (const catalog::Position& position : old_positions) release_change_log(position.stream);
}

void tell_followers(const NewQuery& query) {
  const Oid log = catalog::change_log_of(query.view);
  if (!OidIsValid(log)) return;
  widen_change_log(log, query.definition);
  runtime::ResultLog* before = runtime::result_log_of(query.view);
  runtime::ResultLog* after = runtime::ResultLog::of(log, query.definition, query.options.storage,
                                                     *query.plan, *plan::make_layout(*query.plan));
  pg::entry([&] { runtime::log_difference(*before, *after); });
}

}  // namespace weir::ddl
