// Loading the library: its settings, shared memory, hooks and launcher.

#include <climits>

#include "connector/option_values.h"
#include "ddl/command.h"
#include "ddl/native_syntax.h"
#include "runtime/connectors/crews.h"
#include "runtime/dead_letters.h"
#include "runtime/operator.h"
#include "runtime/patterns/pattern_search.h"
#include "runtime/steps/policy.h"
#include "runtime/workers/crew.h"
#include "runtime/workers/launcher.h"
#include "runtime/workers/loans.h"
#include "runtime/workers/split.h"
#include "runtime/workers/watchdog.h"
#include "stream/backlog.h"
#include "stream/chunks.h"
#include "stream/clients.h"
#include "stream/followers.h"
#include "stream/posts.h"
#include "stream/signals.h"

extern "C" {
#include "utils/guc.h"

PG_MODULE_MAGIC;

PGDLLEXPORT void _PG_init() {  // NOLINT(bugprone-reserved-identifier,readability-identifier-naming)
  // Without its hooks and workers the library could only do harm, so this says how to preload it.
  if (!process_shared_preload_libraries_in_progress) weir::stream::signals();

  DefineCustomIntVariable(
      "weir.state_memory", "Memory that a worker may use to cache groups and joined tables.",
      "What does not fit is read from its table when needed.", &weir::runtime::state_memory,
      128 * 1024, 64, MAX_KILOBYTES, PGC_SIGHUP, GUC_UNIT_KB, nullptr, nullptr, nullptr);
  DefineCustomIntVariable("weir.dead_letter_retention", "How long dead letters are kept.", nullptr,
                          &weir::runtime::dead_letter_retention, 7 * SECS_PER_DAY, 0, INT_MAX,
                          PGC_SIGHUP, GUC_UNIT_S, nullptr, nullptr, nullptr);
  DefineCustomIntVariable("weir.batch_timeout",
                          "How long a query may spend on one batch of events before it fails.",
                          "0 means without limit.", &weir::runtime::batch_timeout, 0, 0, INT_MAX,
                          PGC_SIGHUP, GUC_UNIT_MS, nullptr, nullptr, nullptr);
  DefineCustomIntVariable("weir.backlog_timeout",
                          "How long a writer waits at a stream's max_backlog before it fails.",
                          nullptr, &weir::stream::backlog_timeout, 10 * 1000, 0, INT_MAX,
                          PGC_USERSET, GUC_UNIT_MS, nullptr, nullptr, nullptr);
  DefineCustomIntVariable(
      "weir.max_client_lag",
      "How far a subscription or a SELECT STREAM may fall behind and still hold back retention.",
      "-1 means without limit.", &weir::stream::max_client_lag, 4 * 1024 * 1024, -1, MAX_KILOBYTES,
      PGC_SIGHUP, GUC_UNIT_KB, nullptr, nullptr, nullptr);
  DefineCustomIntVariable(
      "weir.max_workers",
      "How many workers the cluster may have. With too few, databases take turns.",
      "-1 means half of max_worker_processes.", &weir::runtime::max_workers, -1, -1, INT_MAX,
      PGC_SIGHUP, 0, nullptr, nullptr, nullptr);
  DefineCustomBoolVariable("weir.lend_always", "Lends queries however light they are, for tests.",
                           nullptr, &weir::runtime::lend_always, false, PGC_SIGHUP,
                           GUC_NO_SHOW_ALL | GUC_NOT_IN_SAMPLE, nullptr, nullptr, nullptr);
  DefineCustomIntVariable("weir.workers_per_database",
                          "How many workers may share the queries of one database.", nullptr,
                          &weir::runtime::workers_per_database, 2, 1, 64, PGC_SIGHUP, 0, nullptr,
                          nullptr, nullptr);
  DefineCustomEnumVariable("weir.scheduler", "Which of the queries that are behind goes next.",
                           nullptr, &weir::runtime::scheduler, 0, weir::runtime::scheduler_names(),
                           PGC_SIGHUP, 0, nullptr, nullptr, nullptr);
  DefineCustomBoolVariable("weir.split_always", "Gives every batch to an assistant, for tests.",
                           nullptr, &weir::runtime::split_always, false, PGC_SIGHUP,
                           GUC_NO_SHOW_ALL | GUC_NOT_IN_SAMPLE, nullptr, nullptr, nullptr);
  DefineCustomIntVariable("weir.max_partial_matches",
                          "How many partial matches a pattern may have in one partition.", nullptr,
                          &weir::runtime::max_partial_matches, 10'000, 1, 100'000'000, PGC_USERSET,
                          0, nullptr, nullptr, nullptr);
  DefineCustomIntVariable(
      "weir.max_connector_workers", "How many workers the cluster may have for connectors.",
      "One can run many streams, but only those of one database.",
      &weir::runtime::max_connector_workers, 2, 0, 32, PGC_SIGHUP, 0, nullptr, nullptr, nullptr);
  DefineCustomStringVariable("weir.connector_role",
                             "The role whose members may define servers that reach the network.",
                             "Superusers always may.", &weir::connector::connector_role, "",
                             PGC_SUSET, GUC_IS_NAME, nullptr, nullptr, nullptr);
  weir::ddl::install_native_syntax();
  MarkGUCPrefixReserved("weir");

  weir::stream::request_signals();
  weir::stream::request_followers();
  weir::stream::request_posts();
  weir::stream::install_chunks_hook();
  weir::ddl::install_hooks();
  weir::runtime::register_launcher();
}
}
