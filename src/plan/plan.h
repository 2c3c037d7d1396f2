// Planning: from a view's analyzed SELECT to operators and the tables that hold their state.
// Everything in this folder raises, and allocates in the current memory context.
//
// A plan is an immutable value; the runtime's operators own all state. It is never stored, but made
// again from the definition, so the same definition must always give the same tables.
//
//   input -> stages -> [grouping -> final stages] -> outputs
//
// In place of the input there may be a union or a join of other such branches; see branches.h.
//
// It is made in two passes. The first (level.h) follows the SELECT and lists its stages; the second
// (flow.h) works out what windows and time mean for them. A grouping below another is a stage.
//
// All operators share one numbering of columns, and expressions refer to them as described in
// pg/expression_compiler.h.
#pragma once

#include <variant>

#include "catalog/view.h"
#include "engine/time.h"
#include "pg/aggregates.h"
#include "pg/key_table.h"
#include "pg/memory.h"

namespace weir::plan {

// What an event has beside its stream's columns. See stream::EventBatch.
inline constexpr AttrNumber kArrival = -1;
inline constexpr AttrNumber kClock = -2;
inline constexpr AttrNumber kWatermark = -3;
inline constexpr AttrNumber kEventRow = -4;     // its place in the batch that was scanned
inline constexpr AttrNumber kLatestClock = -5;  // the greatest of all the query's streams
inline constexpr AttrNumber kDiff = -6;         // of a change
inline constexpr AttrNumber kOwnTime = -7;      // stands for the attribute that the clock follows

struct ScanColumn {
  AttrNumber attribute = 0;
  int column = 0;
};

// One mention of a relation in FROM. See inputs.h.
struct Input {
  enum class Kind {
    kStream,
    kChanges,   // of a table or a continuous view, as events
    kContents,  // of a continuous view: rows that come and leave
  };
  Kind kind = Kind::kStream;
  Oid relation = InvalidOid;
  int number = 0;
  pg::Array<ScanColumn> scan = {};
  int probes = 0;  // how many moving windows its events meet
};

// Whose time an operator follows; see runtime/clocks.h.
struct Timeline {
  int input = -1;  // if it has just one
  int64 lag = 0;   // its rows may be so far behind the watermark, and are not late
};

// A join of each event with a FROM item in which there is no stream.
struct Lookup {
  bool outer = false;
  bool anti = false;  // in a filter

  // A SELECT with the item as its FROM, and no targets yet. It, `conditions` and the expressions
  // below may hold both its Vars and references to the event's columns.
  Query* from = nullptr;
  List* conditions = NIL;

  struct Output {
    Expr* expression = nullptr;
    int column = 0;
  };
  pg::Array<Output> outputs;

  // The conditions again, sorted for a join with a hash table of the whole item. There are no keys
  // if that cannot be done.
  struct Key {
    Expr* of_event = nullptr;
    Expr* of_item = nullptr;
    pg::KeyType type;
  };
  pg::Array<Key> keys;
  List* item_conditions = NIL;
  Expr* residual = nullptr;  // over columns only
};

struct Filter {
  Expr* condition = nullptr;
  Lookup* lookup = nullptr;  // if it is a semi or anti join
};

struct Compute {
  Expr* value = nullptr;
  int column = 0;
};

struct Grouping;
struct Window;  // window.h; only in the first pass

// time_stages.h
struct TimeCheck;
struct Late;
struct FixedWindows;
struct HopPane;
struct Panes;
struct Delay;
struct Expiry;

struct Counting;  // partitioned_windows.h
struct Sessions;
struct PartitionRows;

struct Over;        // over.h
struct TopN;        // top_n.h
struct Pattern;     // pattern.h
struct Preferring;  // preferring.h

struct Recall;  // memory.h
struct Remember;
struct Repeat;  // set_operations.h

struct Side;  // branches.h
struct Union;
struct Join;

struct Stage {
  std::variant<Filter*, Compute*, Lookup*, Grouping*, Window*, TimeCheck*, Late*, FixedWindows*,
               HopPane*, Panes*, Delay*, Expiry*, Counting*, Sessions*, PartitionRows*, Over*,
               TopN*, Pattern*, Preferring*, Recall*, Remember*, Repeat*, Input*, Side*, Union*,
               Join*>
      what;

  // Columns. The first four kinds have expressions instead; see columns.h.
  Bitmapset* reads = nullptr;
  Bitmapset* fills = nullptr;

  // Whether it stores rows, to pass them on at another time. They then need `carried`: the columns
  // from before it that are read after it.
  bool holds = false;
  Bitmapset* carried = nullptr;

  Timeline timeline = {};

  template <typename T>
  [[nodiscard]] T* as() const {
    T* const* found = std::get_if<T*>(&what);
    return found == nullptr ? nullptr : *found;
  }
};

struct GroupKey {
  Expr* expression = nullptr;
  pg::KeyType type;
  int column = 0;
};

struct AggregateCall {
  // Null for a column that depends on the keys, of which a group keeps the latest value.
  Aggref* aggref = nullptr;
  pg::AggregateMethod method = pg::AggregateMethod::kKernel;
  Expr* filter = nullptr;

  // `inputs` are what may have to be stored, and so have no anonymous records: ROW(a, b) is the two
  // inputs a and b. `arguments` put them together again, and refer to input i as column i.
  List* inputs = NIL;
  List* arguments = NIL;
  List* direct_arguments = NIL;  // over the keys

  pg::Array<pg::KeyType> distinct = {};  // for each input, if the call says DISTINCT
  bool merges = false;                   // its one input is a saved state; see Panes
  int column = 0;
  int state_column = -1;    // for its saved state, if a grouping above merges that
  Node* written = nullptr;  // in its grouping's query; null if the planner added it
};

// The value of a GROUPING() call in each grouping set.
struct GroupingFunction {
  pg::Array<int32> by_set;
  int column = 0;
};

struct Output {
  const char* name = nullptr;  // null for one that only serves ORDER BY
  pg::ValueType type;
  Expr* expression = nullptr;
  int key = -1;  // the grouping key that it is, if any
};

// A time that a group has: the greatest or least of a column in its rows. Something happens to the
// group once the horizon has passed that.
struct Deadline {
  enum class Effect {
    kClose,   // it is hidden until then
    kRemove,  // but not before it has closed
    kKeep,    // it is not removed until then
  };
  Effect effect = Effect::kClose;
  int column = 0;
  engine::Horizon horizon;
  bool is_least = false;

  // Set if the time can move, so that a removed group can start again: the columns of each event's
  // kClock and kEventRow.
  int clock = -1;
  int event = -1;
};

inline constexpr const char* kOlderThanTtl = "its row was older than the view's ttl";

struct Grouping {
  int number = 0;  // among the plan's
  pg::Array<GroupKey> keys;
  pg::Array<Bitmapset*> sets;  // of indexes into `keys`; a plain GROUP BY is one set
  pg::Array<AggregateCall> aggregates;
  pg::Array<GroupingFunction> functions;
  pg::Array<Deadline> deadlines;
  bool has_sorted_input = false;  // a subquery below says ORDER BY, which is ignored

  // Whether rows can leave, and the column of their IDs. A row leaves with the ID that it came
  // with, and rows that share an ID leave together. Without IDs it leaves by value: with the bytes
  // that it came with.
  bool retracts = false;
  int id_column = -1;

  // Of one that is a stage: the columns that it passes on, and the one that it fills with IDs if it
  // ever takes them back.
  pg::Array<Output> outputs;
  int output_id_column = -1;

  Query* query = nullptr;  // whose GROUP BY or aggregates it is; null for a DISTINCT
};

// A table with a state for each partition of a window.
struct Partitioning {
  pg::Array<pg::KeyType> keys;
  int deadlines = 0;  // see TableLayout
};

// A table that belongs to one operator, in SQL.
struct StateTable {
  const char* columns = nullptr;
  pg::Array<const char*> indexes = {};  // what follows the table's name in CREATE INDEX
  const char* options = "";
};

// A term of the outermost ORDER BY, which is applied when the view is read.
struct Order {
  int output = 0;
  SortGroupClause* clause = nullptr;
};

struct Plan {
  pg::Array<Input*> inputs;
  pg::Array<pg::ValueType> columns;
  pg::Array<Stage> stages;
  Grouping* grouping = nullptr;
  pg::Array<Stage> final_stages;
  pg::Array<Output> outputs;
  pg::Array<Order> order;
  bool has_sorted_input = false;  // so far in the first pass; see Grouping

  // Without a grouping; as in Grouping.
  bool retracts = false;
  int id_column = -1;

  // If those rows also have a ttl: an output without a name, which has its time as a bigint.
  int ttl_output = -1;
  engine::Horizon ttl;

  Timeline timeline;  // of what follows the stages
  bool uses_time = false;
  bool uses_watermark = false;
  bool has_unbounded_join = false;

  // Whether an event must pass through all the branches that read its stream before the next one.
  bool keeps_order = false;

  int groupings = 0;
  int queues = 0;  // see runtime/windows/row_queue.h
  pg::Array<Partitioning> partitionings;
  pg::Array<StateTable> tables;
};

// Refuses, with SQLSTATE 0A000, a query that cannot be maintained. It may scribble on the query.
const Plan* make_plan(Query* query, const catalog::ViewOptions& options);

// The plan of an existing continuous view, to look at and not to run. Constants are not folded, so
// no code of a user's runs, and any role may call this.
const Plan* outline_of(Oid view);
const Plan* outline_of(Query* query, const catalog::ViewOptions& options);  // may scribble on it

// Whether a query reads a stream or a continuous view, directly or through plain views.
bool has_input(Query* query);

}  // namespace weir::plan
