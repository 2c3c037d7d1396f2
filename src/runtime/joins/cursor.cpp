#include "runtime/joins/cursor.h"

#include <algorithm>

#include "pg/compat.h"
#include "pg/nodes.h"
#include "runtime/faults.h"

extern "C" {
#include "utils/queryenvironment.h"
}

namespace weir::runtime {
namespace {

// Wide rows make short batches.
constexpr std::size_t kFetchBytes = std::size_t{8} << 20U;

Tuplestorestate* store_events(const Cursor::Input& input) {
  const pg::Array<int>& columns = input.query.columns;
  Tuplestorestate* store = tuplestore_begin_heap(false, false, work_mem);
  auto* values = static_cast<Datum*>(palloc(sizeof(Datum) * (columns.size() + 1)));
  auto* nulls = static_cast<bool*>(palloc0(sizeof(bool) * (columns.size() + 1)));
  for (const engine::Row row : input.rows) {
    values[0] = Int32GetDatum(static_cast<int32>(row));
    for (int i = 0; i < columns.size(); ++i) {
      const engine::Column& column = input.batch.columns[columns[i]];
      values[i + 1] = column.values[row];
      nulls[i + 1] = column.is_null(row);
    }
    tuplestore_putvalues(store, input.query.batch_descriptor, values, nulls);
  }
  return store;
}

QueryEnvironment* environment_with(Tuplestorestate* events, TupleDesc descriptor) {
  auto* relation = pg::make<EphemeralNamedRelationData>();
  relation->md.name = pstrdup(plan::kBatchRelation);
  relation->md.tupdesc = descriptor;
  relation->md.enrtype = ENR_NAMED_TUPLESTORE;
  relation->reldata = events;
  QueryEnvironment* environment = create_queryEnv();
  register_ENR(environment, relation);
  return environment;
}

// A foreign server passes on errors of every class. Unless one is plainly about a value, it is the
// table that cannot be read, and no event is to blame.
template <typename Body>
void call_executor(MemoryContext memory, const PlannedStmt& statement, Body body) {
  try {
    pg::call_in(memory, body);
  } catch (const pg::Error& error) {
    const int category = ERRCODE_TO_CATEGORY(error.sqlstate());
    const bool of_value =
        category == ERRCODE_CARDINALITY_VIOLATION || category == ERRCODE_PLPGSQL_ERROR ||
        (category == ERRCODE_DATA_EXCEPTION && error.sqlstate() != ERRCODE_BAD_COPY_FILE_FORMAT);
    if (of_value || !is_fault_of_data(error) ||
        std::ranges::count(pg::each<RangeTblEntry>(statement.rtable), RELKIND_FOREIGN_TABLE,
                           &RangeTblEntry::relkind) == 0) {
      throw;
    }
    ErrorData data = error.data();
    data.sqlerrcode = ERRCODE_FDW_ERROR;
    throw pg::Error(data);
  }
}

}  // namespace

struct Cursor::Receiver {
  DestReceiver base;
  pg::Array<pg::ValueType> types;
  MemoryContext scratch;

  // Of the batch being fetched.
  engine::Arena* arena;
  engine::Word** values;
  std::uint8_t** nulls;
  engine::Row rows;
  std::size_t bytes;

  static bool receive(TupleTableSlot* slot, DestReceiver* self) {
    Receiver& to = *reinterpret_cast<Receiver*>(self);
    slot_getallattrs(slot);
    MemoryContext outer = MemoryContextSwitchTo(to.scratch);
    for (int i = 0; i < to.types.size(); ++i) {
      const bool is_null = slot->tts_isnull[i];
      const engine::Word value = is_null ? 0 : pg::entry([&] {
        return pg::import_value(to.types[i], slot->tts_values[i], *to.arena);
      });
      to.values[i][to.rows] = value;
      to.nulls[i][to.rows] = is_null ? 1 : 0;
      if (!is_null && to.types[i].length == -1) to.bytes += engine::payload(value).size();
    }
    MemoryContextSwitchTo(outer);
    MemoryContextReset(to.scratch);
    ++to.rows;
    return to.bytes < kFetchBytes;
  }
};

plan::PlannedSelect prepare(const Query* query, double events, Context& context) {
  const pg::OwnedContext planning("pg_weir planning");
  plan::PlannedSelect planned =
      pg::call_in(planning.get(), [&] { return plan::plan_select(query, events); });
  planned.statement =
      pg::call_in(context.memory.get(), [&] { return pg::copy(planned.statement); });
  context.dependencies.add(*planned.statement);
  return planned;
}

Cursor::Cursor(PlannedStmt* statement, const Input* input) {
  memory_ = pg::call([] {
    return AllocSetContextCreate(CurTransactionContext, "pg_weir cursor", ALLOCSET_DEFAULT_SIZES);
  });
  call_executor(memory_, *statement, [&] {
    receiver_ = pg::make<Receiver>();
    receiver_->base = *None_Receiver;
    receiver_->base.receiveSlot = Receiver::receive;
    receiver_->scratch = AllocSetContextCreate(memory_, "pg_weir row", ALLOCSET_SMALL_SIZES);
    QueryEnvironment* environment = nullptr;
    if (input != nullptr) {
      events_ = store_events(*input);
      environment = environment_with(events_, input->query.batch_descriptor);
    }
    query_ = CreateQueryDesc(statement, "", GetActiveSnapshot(), InvalidSnapshot, &receiver_->base,
                             nullptr, environment, 0);
    ExecutorStart(query_, 0);
    for (int i = 0; i < query_->tupDesc->natts; ++i) {
      receiver_->types.push_back(pg::value_type(TupleDescAttr(query_->tupDesc, i)->atttypid));
    }
  });
}

engine::Batch Cursor::fetch(engine::Arena& arena, std::size_t most) {
  if (query_ == nullptr) return {};
  Receiver& to = *receiver_;
  const auto count = static_cast<std::size_t>(to.types.size());
  const std::span columns(arena.allocate<engine::Column>(count), count);
  to.arena = &arena;
  to.values = arena.allocate<engine::Word*>(count);
  to.nulls = arena.allocate<std::uint8_t*>(count);
  to.rows = 0;
  to.bytes = 0;
  for (std::size_t i = 0; i < count; ++i) {
    to.values[i] = arena.allocate<engine::Word>(most);
    to.nulls[i] = arena.allocate<std::uint8_t>(most);
    columns[i] = {to.values[i], to.nulls[i]};
  }
  call_executor(memory_, *query_->plannedstmt, [&] { pg::run_executor(query_, most); });
  const engine::Batch batch{to.rows, columns, engine::all_rows(to.rows)};
  if (to.rows < most && to.bytes < kFetchBytes) close();
  return batch;
}

void Cursor::close() {
  if (query_ == nullptr) return;
  pg::call([&] {
    ExecutorFinish(query_);
    ExecutorEnd(query_);
    FreeQueryDesc(query_);
    if (events_ != nullptr) tuplestore_end(events_);
    MemoryContextDelete(memory_);
  });
  query_ = nullptr;
}

PlannedStmt* BatchSelect::plan_for(std::size_t events) {
  std::size_t size = 0;
  std::size_t typical = 1;
  for (; size + 1 < plans_.size() && events > 4 * typical; ++size) typical *= 16;
  if (plans_[size] == nullptr) {
    plans_[size] = prepare(query_.query, static_cast<double>(typical), context_).statement;
  }
  return plans_[size];
}

engine::Selection BatchSelect::select(const engine::Batch& batch, engine::Selection rows,
                                      engine::Arena& arena) {
  auto* kept = arena.allocate<engine::Row>(rows.size());
  engine::Row* end = kept;
  const engine::Arena::Mark mark = arena.mark();
  each_part(rows, [&](engine::Selection part) {
    Cursor cursor = open(batch, part);
    for (engine::Batch found; (found = cursor.fetch(arena)).rows > 0;)
      end = std::copy_n(found.columns[0].values, found.rows, end);
    arena.rewind(mark);
  });
  std::sort(kept, end);
  return {kept, end};
}

Cursor BatchSelect::open(const engine::Batch& batch, engine::Selection rows) {
  const Cursor::Input input{query_, batch, rows};
  return Cursor(plan_for(rows.size()), &input);
}

}  // namespace weir::runtime
