// Computes the terms and the conditions of MATCH_RECOGNIZE (plan/pattern_call.h) for a match, whole
// or partial. That goes a row at a time, since what one row is decides which is asked about next.
#pragma once

#include "engine/patterns/held_rows.h"
#include "pg/aggregates.h"
#include "pg/expression_compiler.h"
#include "runtime/patterns/pattern_program.h"

namespace weir::runtime {

class PatternValues {
 public:
  // Where terms are computed.
  struct Place {
    const engine::Trail& running;  // up to the row in hand
    const engine::Trail& whole;
    engine::Position own_row = 0;
    std::optional<int64> match_number;  // none for a row that is in no match
  };

  // One partition's rows, of which those from `end` on are not to be read.
  struct Rows {
    engine::HeldRows* held = nullptr;
    engine::NodeStore* store = nullptr;
    engine::Position end = 0;
    std::uint64_t serial = 0;  // no other rows have had the same at these positions
  };

  // `inputs` are the types in the rows' images. It allocates in the current memory context.
  PatternValues(const plan::PatternCall& call, const PatternProgram& program,
                std::vector<pg::ValueType> inputs, pg::Workspace& workspace,
                std::vector<std::string>& fallbacks);

  void use(const Rows& rows) { rows_ = rows; }

  // Values are good until this is called.
  void rewind() { arena_.reset(); }

  NullableDatum input(engine::Position row, int number) {
    return unpack(rows_.held->at(row, rows_.store), number);
  }
  NullableDatum unpack(std::string_view image, int number);

  // Whether the condition of the last row's variable, or a result, reads a row beyond the end.
  [[nodiscard]] bool condition_reads_ahead(const engine::Trail& trail) const {
    const std::vector<const Term*>& ahead = conditions_[trail.last.variable].ahead;
    return !ahead.empty() && reads_ahead(ahead, trail);
  }
  [[nodiscard]] bool results_read_ahead(const engine::Trail& match) const {
    return reads_ahead(results_ahead_, match);
  }

  bool holds(const Place& place);
  std::span<const NullableDatum> results(const Place& place);

 private:
  // An expression over the columns of one row, each of which is fetched when it is needed.
  struct RowExpression {
    std::vector<int> reads;
    engine::ExpressionPtr compiled;  // null if it is just its one column
  };

  struct Aggregation {
    Aggref* call = nullptr;
    std::vector<RowExpression> arguments;
    std::vector<RowExpression> direct;
    std::optional<RowExpression> filter;
    std::unique_ptr<pg::AggregateReplay> replay;  // if its state cannot be kept
    std::unique_ptr<engine::Aggregate> state;
    engine::Layout layout;
    std::optional<std::string> value;  // the last that was replayed
    std::vector<engine::Run> folded;   // into the state, earliest first
    std::pair<std::uint64_t, std::optional<int64>> folded_for;
  };

  struct Term {
    const plan::PatternTerm* plan = nullptr;
    engine::Variables variables;
    RowExpression value;
    std::unique_ptr<Aggregation> aggregation;
  };

  struct Condition {
    std::optional<RowExpression> test;  // over terms
    std::vector<const Term*> ahead;
  };

  RowExpression compile(Expr* expression, const pg::CompileContext& context);
  std::vector<Term> compile(const pg::Array<plan::PatternTerm>& terms,
                            const pg::CompileContext& context);

  template <typename Fetch>
  NullableDatum evaluate(const RowExpression& expression, Fetch fetch);
  NullableDatum at_row(const RowExpression& expression, engine::Position row, const Place& place);

  // Negative if there is none.
  [[nodiscard]] static engine::Position row_of(const Term& term, const engine::Trail& trail);
  [[nodiscard]] bool reads_ahead(const std::vector<const Term*>& terms,
                                 const engine::Trail& trail) const;
  NullableDatum value_of(const Term& term, const Place& place);
  NullableDatum aggregate(const Term& term, const Place& place);
  void fold(Aggregation& aggregation, engine::Position row, const Place& place);
  engine::Column column_of(NullableDatum value);

  const PatternProgram& program_;
  pg::Workspace& workspace_;
  std::vector<pg::ValueType> types_;
  std::vector<engine::Layout> layouts_;
  std::vector<Term> terms_;
  std::vector<Condition> conditions_;  // by variable
  std::vector<Term> results_;
  std::vector<const Term*> results_ahead_;
  std::vector<NullableDatum> values_;
  std::vector<engine::Run> runs_;

  Rows rows_;
  engine::Arena arena_;
};

}  // namespace weir::runtime
