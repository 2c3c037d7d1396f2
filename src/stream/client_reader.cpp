#include "stream/client_reader.h"

#include <algorithm>

#include "catalog/schema.h"
#include "pg/compat.h"
#include "pg/transaction.h"
#include "stream/backlog.h"
#include "stream/log_reader.h"
#include "stream/signals.h"

extern "C" {
#include "access/xlog.h"
#include "catalog/objectaddress.h"
#include "storage/lmgr.h"
#include "storage/proc.h"
#include "utils/lsyscache.h"
#include "utils/rls.h"
}

namespace weir::stream {
namespace {

// Visits those of the rows that belong to no commit in `left_out`. Throws.
bool visit_pieces(LogReader& reader, EventBatch& batch, engine::Row first, engine::Row end,
                  const VisitEvents& visit, std::span<const int64> left_out) {
  if (left_out.empty()) return visit(batch, first, end);
  std::vector<Piece> pieces;
  reader.take_pieces(pieces);
  bool goes_on = true;
  for (const Piece& piece : pieces) {
    const engine::Row stop = std::min(piece.end, end);
    if (stop <= first) continue;
    if (!std::ranges::binary_search(left_out, piece.place.second))
      goes_on = visit(batch, first, stop) && goes_on;
    first = stop;
  }
  return goes_on;
}

// Returns where it stopped. Throws.
int64 visit_range(Oid stream, const catalog::Segments& segments, int64 next, int64 end,
                  const VisitEvents& visit, std::span<const int64> left_out) {
  EventBatch batch(stream);
  LogReader reader(segments, next, end, GetActiveSnapshot());
  for (bool goes_on = true; goes_on && next < end;) {
    pg::check_for_interrupts();
    if (!reader.next(batch)) throw engine::CorruptData("the log ends before its head");
    const int64 start = reader.position() - batch.rows();
    const int64 stop = std::min(reader.position(), end);
    goes_on = visit_pieces(reader, batch, static_cast<engine::Row>(next - start),
                           static_cast<engine::Row>(stop - start), visit, left_out);
    next = stop;
  }
  return next;
}

}  // namespace

void check_may_follow(const char* what) {
  if (RecoveryInProgress()) {
    ereport(ERROR, errcode(ERRCODE_READ_ONLY_SQL_TRANSACTION),
            errmsg("%s cannot be used on a standby", what), errhint("Connect to the primary."));
  }
  if (is_worker()) {
    ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
            errmsg("%s cannot be used by a continuous query", what),
            errhint("Name the stream in the query's FROM."));
  }
}

void check_may_read_all(Oid relation) {
  // A regclass can be given as a number.
  if (const Oid schema = get_rel_namespace(relation);
      OidIsValid(schema) && !pg::may_use_schema(schema))
    aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_SCHEMA, get_namespace_name(schema));
  if (pg_class_aclcheck(relation, GetUserId(), ACL_SELECT) != ACLCHECK_OK &&
      pg_attribute_aclcheck_all(relation, GetUserId(), ACL_SELECT, ACLMASK_ALL) != ACLCHECK_OK) {
    aclcheck_error(ACLCHECK_NO_PRIV, get_relkind_objtype(get_rel_relkind(relation)),
                   get_rel_name(relation));
  }
  if (check_enable_rls(relation, InvalidOid, true) == RLS_ENABLED) {
    ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
            errmsg("cannot follow \"%s\", because row-level security applies to it",
                   get_rel_name(relation)),
            errhint("Use a role that its policies do not apply to."));
  }
}

int64 next_event_of(Oid stream) {
  int64 next = 0;
  pg::without_keeping_locks([&] { next = settled_head(stream).events; });
  return next;
}

void settle_up_to(Oid stream, int64 end) {
  if (pg::with_latest_snapshot([&] { return catalog::read_head(stream); }).events < end)
    next_event_of(stream);
}

Cut cut_of(Oid stream) {
  Cut cut;
  pg::call([&] {
    pg::without_keeping_locks([&] {
      pg::push_latest_snapshot();
      cut.next_event = catalog::read_head(stream).events;
      each_unplaced(catalog::stream_segments(catalog::stream_options(stream)), catalog::read_tick(),
                    PG_INT64_MAX, GetActiveSnapshot(),
                    [&](const Commit& commit) { cut.earlier_commits.push_back(commit.number); });
      PopActiveSnapshot();
    });
  });
  std::ranges::sort(cut.earlier_commits);
  return cut;
}

std::optional<int64> read_events(Oid stream, int64 next, int64 limit, const VisitEvents& visit,
                                 std::span<const int64> left_out) {
  bool is_retained = true;
  pg::call([&] {
    pg::without_keeping_locks([&] {
      // A segment that is truncated is empty under any snapshot, so the locks come first.
      const catalog::Segments segments = catalog::stream_segments(catalog::stream_options(stream));
      for (const catalog::Segment segment : segments)
        LockRelationOid(segment.table, AccessShareLock);
      pg::push_latest_snapshot();
      is_retained = next >= catalog::read_tail(stream).events;
      const int64 end = std::min(catalog::read_head(stream).events, next + limit);
      if (is_retained && next < end)
        next = pg::entry([&] { return visit_range(stream, segments, next, end, visit, left_out); });
      PopActiveSnapshot();
    });
  });
  return is_retained ? std::optional(next) : std::nullopt;
}

}  // namespace weir::stream
