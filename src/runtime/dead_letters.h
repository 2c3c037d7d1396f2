// Events that a query could not take, and groups whose result could not be computed.
#pragma once

#include <functional>
#include <optional>
#include <span>

#include "runtime/operator.h"
#include "stream/event_batch.h"

namespace weir::runtime {

// weir.dead_letter_retention, in seconds.
extern int dead_letter_retention;

// Call these as the query's owner: making JSON may run a cast of a user's.
void record_event(const Context& context, stream::EventBatch& events, engine::Row row,
                  const pg::Error& error);
void record_late(const Context& context, stream::EventBatch& events, engine::Row row,
                 const char* message);
void record_group(const Context& context, const plan::TableLayout& table,
                  std::span<const engine::Column> keys, engine::Row row, const pg::Error& error);

// For a row that a window has held. Only those of its event's columns are left that the query has
// yet to read, so it cannot be retried.
void record_held_row(const Context& context, const engine::Batch& batch, engine::Row row,
                     const pg::Error& error);
void record_late_row(const Context& context, const engine::Batch& batch, engine::Row row,
                     const char* message);

// For a row of the plan's outputs, and its stored form; see runtime/transforms/rejected_rows.h.
void record_output(const Context& context, std::span<const engine::Column> columns, engine::Row row,
                   std::string_view stored, const pg::Error& error);

// For a stream's connector. The stream stands in for the query. Raises.
void record_letter(Oid stream, const char* reason, const char* message, NullableDatum event);

// Some of those that weir.retry() has marked. Each is then settled: deleted, or if it has failed
// again, left with a new message. These raise.
struct MarkedOutput {
  int64 id = 0;
  HeapTuple letter = nullptr;
  std::string_view stored;
};
pg::Array<MarkedOutput> marked_outputs(Oid query, int64 after_id);
void settle_output(const MarkedOutput& output, const char* failure);

// Whether weir.retry() has marked any of a query's letters. Raises.
bool has_retries(Oid query);

// Whether any letter holds an event of the stream. Raises.
bool has_letters_from(Oid stream);

// Deletes some of the marked letters after `last_id`, which it moves on, and fills `events` with
// theirs, which are of one stream. Returns false if there were none. Sets `any_group` if one was a
// group's, or is an output's, which it leaves.
bool take_retries(Oid query, std::optional<stream::EventBatch>& events, int64& last_id,
                  bool& any_group);

// Decides what becomes of each of a query's letters, under the active snapshot. Those that stay are
// `heir`'s from then on. Raises and throws.
struct Letter {
  Oid stream = InvalidOid;
  bool is_of_group = false;
  std::string_view event;  // a stored batch; empty if it cannot be retried
};
enum class LetterFate { kStays, kStaysWithoutRetry, kGoes };
void sort_letters(Oid query, Oid heir, const std::function<LetterFate(const Letter&)>& decide);

// How many this process has recorded, whether they were committed or not, and connectors have.
uint64 dead_letters_recorded();

// Deletes letters that are too old, and returns when the next will be. Raises.
std::optional<TimestampTz> expire_dead_letters();

}  // namespace weir::runtime
