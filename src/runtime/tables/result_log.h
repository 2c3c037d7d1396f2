// The changes to the rows that a view shows, written to the view's change log and to that of its
// result table (plan/source_states.h). table_writer.cpp, which makes all of them, reports them
// here.
#pragma once

#include "plan/layout.h"
#include "stream/change_writer.h"

namespace weir::runtime {

// It lives in the memory context that it was made in, and raises.
class ResultLog {
 public:
  // Null if nobody follows the view.
  static ResultLog* of_view(Oid view, const char* storage, const plan::Plan& plan,
                            const plan::Layout& layout);

  // Of any storage. The relation `columns` has those that are shown.
  static ResultLog* of(Oid log, Oid columns, const char* storage, const plan::Plan& plan,
                       const plan::Layout& layout);

  // The one that is Attached to the table, or null.
  static ResultLog* of_table(Oid table);

  // A row comes or leaves; or it is about to take the place of another.
  void note(TupleTableSlot* row, int diff);
  void note_update(TupleTableSlot* old_row, TupleTableSlot* row);

  [[nodiscard]] Oid table() const { return table_; }
  [[nodiscard]] bool is_shown(TupleTableSlot* row) const;
  [[nodiscard]] stream::ChangeWriter& writer() const { return writers_[0]; }  // the view's, if any
  [[nodiscard]] stream::ChangeWriter& writer_of(Oid log) const;

  // For as long as a program may write the table. Throws.
  class Attached {
   public:
    explicit Attached(ResultLog& log);
    Attached(const Attached&) = delete;
    Attached& operator=(const Attached&) = delete;
    ~Attached();

   private:
    ResultLog* log_;
  };

 private:
  ResultLog(Oid table, int hidden_column) : table_(table), hidden_column_(hidden_column) {}

  Oid table_;
  int hidden_column_;
  pg::Array<stream::ChangeWriter> writers_;
};

// Of a view that the caller has locked against steps; null if nobody follows it. Raises.
ResultLog* result_log_of(Oid view);

// All rows that such a view shows come or leave. Raises.
void log_all_rows(Oid view, int diff);

// One table is to take the other's place. The rows that only the first shows leave, and then those
// that only the second shows come. Throws.
void log_difference(ResultLog& before, ResultLog& after);

}  // namespace weir::runtime
