// The second pass of planning. It goes through the stages of the first, from the stream up, knowing
// at each point what the rows there are like, and lists the stages that will run.
//
// A window from which rows leave is planned in two parts. What decides membership stays in the
// window's place. What stores the rows waits until the last moment, just below the grouping or the
// outputs, so that it stores what each event added: after tables have been looked up and
// expressions computed. Leaving then takes back exactly that, and cannot fail.
#pragma once

#include "plan/columns.h"
#include "plan/window.h"

namespace weir::plan {

class Flow;

// The part of a window that waits.
class PendingWindow {
 public:
  // Whether a stage that reads these columns has to come after it.
  [[nodiscard]] virtual bool is_needed_for(const Bitmapset* /*columns*/) const { return false; }

  // Adds its stages below a consumer.
  enum class Consumer { kGrouping, kOutputs, kOther };
  virtual void settle(Flow& flow, Consumer consumer, Grouping* grouping) = 0;

 protected:
  ~PendingWindow() = default;
};

// A column that tells when a row's window closes.
struct Bound {
  int column = 0;
  int closes = 0;                         // the column of that watermark
  const FixedWindows* windows = nullptr;  // null for the end of a session
  bool is_end = false;
};

// A row of an interval join has the times of all its events. Waiting by one of them makes it later
// than the timeline's lag says by the others.
struct Skew {
  int64 spread = 0;  // how far apart a row's times can be
  int64 extra_lag = 0;
  Bitmapset* punctual = nullptr;  // the times that need none
};

class Flow {
 public:
  static void run(Plan& plan, const catalog::ViewOptions& options);

  // For merges.h: a flow for one side; taking a branch's stages; and starting from a side's end.
  // The window that events meet is as it stands, even if the query is under emit = 'final'.
  [[nodiscard]] Flow* branch(bool is_met = false) const;
  void take_all(const pg::Array<Stage>& listed);
  void inherit(const Flow& side);

  // Adds all stages that are still owed, below a consumer of these values that is no grouping. It
  // may replace them by columns.
  void hand_over(const pg::Array<Expr**>& values);
  [[nodiscard]] const pg::Array<Expr**>& consumed() const { return consumed_; }

  Plan& plan;
  const catalog::ViewOptions& options;

  void add(Stage stage);

  // As compute(), for an expression that is not yet in a stage. A row that leaves has the value
  // that it came with; see memory.h.
  int value_of(Expr* expression);

  // Refuses `what` unless each row is still an event, or comes of one, and none can leave.
  void need_events(const char* what) const;

  // The same, and also unless the column is the time that the stream's clock follows.
  void need_clock(int time, const char* what);

  // Adds the stages that drop late events, and pass on the others in the order of their times once
  // the watermark has reached them.
  void put_in_order(int time, const char* what);

  // Its two halves.
  void admit_in_time(int time, const char* what);
  void wait_in_order(int time);

  void use_time(engine::Horizon::Of of);
  int event_column(AttrNumber attribute);

  // Adds a Late, unless rows are past being late: for the watermark once they have been held, and
  // for the clock once they have been grouped.
  void drop_late(int value, engine::Horizon horizon, const char* message);

  void defer(PendingWindow* window, const char* name);

  // Adds stages that compute all that the grouping, or if it is null the consumer, takes from a
  // row, except what depends on the given columns.
  void compute_inputs(Grouping* grouping, const Bitmapset* except = nullptr);

  // Does as much of that as it can before the rows wait in put_in_order(), where an error is still
  // the event's.
  void compute_inputs_before_waiting(Grouping* grouping);

  // After a grouping, a top-N or the like, whose rows are no longer events, and so far cannot
  // leave.
  void start_anew(const pg::Array<Bound>& kept);

  // From here on rows can leave. Returns a new column, for the next stage to fill with their IDs.
  int start_retracting();

  // From here on they leave by value.
  void retract_by_value();

  int add_table(const StateTable& table);
  int add_node_table();  // see runtime/groups/node_table.h
  int add_queue() { return plan.queues++; }
  int add_partitioning(const List* keys, int deadlines, const char* role);

  [[nodiscard]] const Bound* bound_of(int column) const;
  [[nodiscard]] int id_column() const { return id_; }
  [[nodiscard]] bool retracts() const { return retracts_; }
  [[nodiscard]] bool has_grouped() const { return has_grouped_; }
  [[nodiscard]] bool feeds_result() const { return feeds_result_; }
  [[nodiscard]] int head_place() const { return head_place_; }

  // Whether each row has been passed on, for good, when the watermark reaches this column.
  [[nodiscard]] bool releases_rows_by(int column) const;
  [[nodiscard]] bool has_held() const { return has_held_; }
  [[nodiscard]] bool has_waited_for_windows() const { return has_waited_for_windows_; }
  [[nodiscard]] bool is_last(const Grouping* grouping) const { return grouping == result_; }

  Timeline timeline;
  Skew skew;
  bool has_window = false;
  pg::Array<Bound> bounds;

  // For emit = 'final'. A window sets the first if it has itself made sure that no group of the
  // next grouping changes once it is shown. The second is the column by which rows are to wait, if
  // no grouping comes.
  bool has_final_groups = false;
  int closes = -1;

  // The column of a session's end so far, if each group of the next grouping is a whole session.
  int session_end = -1;

  // Set by a stage that may hold a row although the watermark has passed its time.
  bool has_lost_time = false;

 private:
  Flow(Plan& plan, const catalog::ViewOptions& options) : plan(plan), options(options) {}

  [[nodiscard]] bool needs_pending(const Stage& stage) const;
  void take(const Stage& stage);
  void settle(PendingWindow::Consumer consumer, Grouping* grouping = nullptr);
  void group(Grouping& grouping);
  void output();
  void wait_for_windows();
  void allow_for_skew();
  void check_has_window() const;
  void fix_inputs(Grouping* grouping);

  Grouping* result_ = nullptr;
  Grouping* expiring_ = nullptr;  // the one that a ttl applies to
  PendingWindow* pending_ = nullptr;
  const char* pending_name_ = nullptr;
  int id_ = -1;
  bool retracts_ = false;
  Stage head_;
  int head_place_ = 0;
  pg::Array<Expr**> consumed_;
  bool feeds_result_ = false;
  bool has_events_ = true;
  bool has_grouped_ = false;
  int order_stage_ = 0;  // the Delay of the last put_in_order()
  bool has_held_ = false;
  bool has_waited_for_windows_ = false;
};

}  // namespace weir::plan
