// Computes one aggregate of a continuous view over several of its groups, in a reader's backend.
//
// What a group contributes is a *part*: its partial state if states can be merged, and otherwise
// what it takes to find its inputs. "Parts" are any number of them, each after its length.
#pragma once

#include <string>
#include <string_view>

#include "pg/aggregates.h"
#include "runtime/groups/stored_inputs.h"

namespace weir::runtime {

// A value of the type weir_data._call.
struct CallId {
  Oid view = InvalidOid;
  int32 number = 0;  // in plan::top_grouping()
};

// `what` completes "weir.combine() cannot take ...". Raises.
[[noreturn]] void refuse_combine(const char* what, const char* hint);

// The number of the aggregate that an output is. Refuses one that cannot be combined. Raises.
int combinable_call(const plan::Plan& plan, int output);

// The aggregate's functions run as the view's owner, under the view's settings. An object serves
// one statement, and reads tables under the active snapshot.
class Combiner {
 public:
  explicit Combiner(CallId id);

  [[nodiscard]] const pg::ValueType& type() const { return context_.plan->columns[call_->column]; }
  [[nodiscard]] bool merges() const { return merged_ != nullptr; }

  // What these give is good until the next call. condense() makes one part of many, if merges().
  std::string_view parts_of(std::string_view group_state);
  std::string_view condense(std::string_view parts);
  NullableDatum finish(std::string_view parts);

  // Unless merges(): passes on the call's inputs.
  void read_inputs(std::string_view parts, const TreeParts::Take& take);

 private:
  template <typename Body>
  void as_owner(Body body);

  void prepare();
  void merge(std::string_view parts);
  void merge_tree(std::string_view root);
  void save_merged();
  NullableDatum replay(std::string_view parts);

  int number_;
  Context context_;
  const plan::AggregateCall* call_ = nullptr;
  Oid owner_ = InvalidOid;
  List* settings_ = NIL;
  engine::Arena arena_;
  std::string parts_;

  std::unique_ptr<engine::Aggregate> merged_;    // with one group
  std::unique_ptr<pg::AggregateReplay> replay_;  // or else this
  std::unique_ptr<StoredInputs> inputs_;         // unless a group's row has all that is needed
  std::vector<std::string> fallbacks_;
  engine::Expressions arguments_;
  engine::Expressions direct_arguments_;
};

}  // namespace weir::runtime
